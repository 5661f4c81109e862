package workspace

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/errand/errand/run/workspace/secret"
)

// environment is the caller's variables, as NAME=VALUE.
type environment struct {
	all    []string
	public []string // without the secrets that were not passed by name
	passed []string // names
}

func newEnvironment(options Options) environment {
	env := environment{all: options.Env, passed: options.Permissions.PassEnv}
	var others []string
	for _, variable := range env.all {
		name, value, _ := strings.Cut(variable, "=")
		switch {
		case slices.Contains(options.SecretNames, name):
			options.Masker.AddNamed(name, value)
		case secret.Named(name) || secret.Shaped(value):
			options.Masker.AddSetting(name, value)
		default:
			others = append(others, variable)
			continue
		}
		if slices.Contains(env.passed, name) || strings.HasPrefix(name, "GIT_CONFIG_") { // git fails on a gap in these
			others = append(others, variable)
		}
	}
	// Now that all secrets are known, copies of them under harmless names can be found.
	for _, variable := range others {
		name, value, _ := strings.Cut(variable, "=")
		switch masked := options.Masker.Mask(value); {
		case masked == value || slices.Contains(env.passed, name):
			env.public = append(env.public, variable)
		case name == "PATH" || name == "HOME" || strings.HasPrefix(name, "GIT_CONFIG_"):
			env.public = append(env.public, name+"="+masked)
		}
	}
	return env
}

func (e environment) get(name string) string { return lookup(e.all, name) }

func (e environment) home() string { return cmp.Or(e.get("HOME"), e.get("USERPROFILE")) }

// minimal returns what a server needs to start and to reach its service, and the variables passed by name.
func (e environment) minimal() []string {
	return slices.DeleteFunc(slices.Clone(e.public), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		switch strings.ToUpper(name) {
		case "PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "TZ", "TMPDIR",
			"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS",
			"SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC", "PATHEXT", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP", "PROGRAMFILES":
			return false
		}
		return !slices.Contains(e.passed, name)
	})
}

// unattended keeps programs from waiting for a person.
var unattended = []string{
	"TERM=dumb", "NO_COLOR=1", "PAGER=cat", "GIT_PAGER=cat", "MANPAGER=cat", "EDITOR=false", "VISUAL=false", "GIT_EDITOR=true",
	"GIT_SEQUENCE_EDITOR=true", "GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "DEBIAN_FRONTEND=noninteractive",
}

func sameName(a, b string) bool {
	return a == b || runtime.GOOS == "windows" && strings.EqualFold(a, b)
}

func lookup(env []string, name string) string {
	for _, variable := range slices.Backward(env) {
		if key, value, _ := strings.Cut(variable, "="); sameName(key, name) {
			return value
		}
	}
	return ""
}

// merge joins lists of variables. The last value of a name wins.
func merge(lists ...[]string) []string {
	all := slices.Concat(lists...)
	merged, index := all[:0], make(map[string]int, len(all))
	for _, variable := range all {
		name, _, _ := strings.Cut(variable, "=")
		if at, seen := index[name]; seen {
			merged[at] = variable
		} else {
			index[name], merged = len(merged), append(merged, variable)
		}
	}
	return merged
}

// findProgram looks a program up on the PATH of env, which need not be this process's own.
// It skips relative entries, through which the checkout could stand in for git or the shell.
func findProgram(name, dir string, env []string) (string, error) {
	if filepath.IsAbs(name) {
		return name, nil
	}
	if filepath.Base(name) != name {
		return filepath.Join(dir, name), nil
	}
	for _, folder := range filepath.SplitList(cmp.Or(lookup(env, "PATH"), os.Getenv("PATH"), "/usr/local/bin:/usr/bin:/bin")) {
		if filepath.IsAbs(folder) {
			if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
				return path, nil
			}
		}
	}
	return "", fmt.Errorf("%s: %w", name, exec.ErrNotFound)
}
