package policy

import (
	"cmp"
	"runtime"
	"slices"
	"strings"

	"github.com/errand/errand/run/workspace/secret"
)

// Env is the caller's variables, as NAME=VALUE.
type Env struct {
	All    []string
	Public []string // without the secrets that were not passed by name
	passed []string // names
}

func newEnv(options Options) Env {
	env := Env{All: options.Env, passed: options.Permissions.PassEnv}
	var others []string
	for _, variable := range env.All {
		name, value, _ := strings.Cut(variable, "=")
		switch {
		case slices.Contains(options.SecretNames, name):
			options.Masker.AddNamed(name, value)
		case secret.Variable(name, value):
			options.Masker.AddSetting(name, value)
		default:
			others = append(others, variable)
			continue
		}
		if slices.Contains(env.passed, name) || strings.HasPrefix(name, "GIT_CONFIG_") { // Git fails on a gap in the numbers of these.
			others = append(others, variable)
		}
	}
	// Now that all secrets are known, copies of them under harmless names can be found.
	for _, variable := range others {
		name, value, _ := strings.Cut(variable, "=")
		switch masked := options.Masker.Mask(value); {
		case masked == value || slices.Contains(env.passed, name):
			env.Public = append(env.Public, variable)
		case name == "PATH" || name == "HOME":
			env.Public = append(env.Public, variable) // Nothing runs without these, and output is masked anyway.
		case strings.HasPrefix(name, "GIT_CONFIG_"):
			env.Public = append(env.Public, name+"="+masked)
		}
	}
	return env
}

// Get returns a variable's value, even if that is a secret.
func (e Env) Get(name string) string { return Lookup(e.All, name) }

// Withheld returns the names of the variables that commands do not get.
func (e Env) Withheld() (names []string) {
	for _, variable := range e.All {
		if name, value, _ := strings.Cut(variable, "="); name != "" && value != "" && Lookup(e.Public, name) == "" {
			names = append(names, name)
		}
	}
	return names
}

func (e Env) home() string { return cmp.Or(e.Get("HOME"), e.Get("USERPROFILE")) }

// Minimal returns what a server needs to start and to reach its service, and the variables passed by name.
func (e Env) Minimal() []string {
	return slices.DeleteFunc(slices.Clone(e.Public), func(variable string) bool {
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

func sameName(a, b string) bool {
	return a == b || runtime.GOOS == "windows" && strings.EqualFold(a, b)
}

// Lookup returns the last value of a name among NAME=VALUE pairs.
func Lookup(env []string, name string) string {
	for _, variable := range slices.Backward(env) {
		if key, value, _ := strings.Cut(variable, "="); sameName(key, name) {
			return value
		}
	}
	return ""
}
