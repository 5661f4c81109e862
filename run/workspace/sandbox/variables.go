package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/run/workspace/policy"
	"github.com/errand/errand/run/workspace/sandbox/supervisor"
)

// unattended keeps programs from waiting for a person.
var unattended = []string{
	"PAGER=cat", "GIT_PAGER=cat", "MANPAGER=cat", "EDITOR=false", "VISUAL=false", "GIT_EDITOR=true",
	"GIT_SEQUENCE_EDITOR=true", "GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "DEBIAN_FRONTEND=noninteractive",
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
	for _, folder := range filepath.SplitList(cmp.Or(policy.Lookup(env, "PATH"), os.Getenv("PATH"), "/usr/local/bin:/usr/bin:/bin")) {
		if filepath.IsAbs(folder) {
			if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
				return path, nil
			}
		}
	}
	return "", fmt.Errorf("%s: %w", name, exec.ErrNotFound)
}

// plainEnv returns the variables that commands get at every level.
func (b *Sandbox) plainEnv() []string {
	temp, _ := b.TempDir() // it exists once the sandbox does
	return slices.Concat(slices.DeleteFunc(slices.Clone(b.policy.Env.Public), git.Redirects), unattended, []string{"TMPDIR=" + temp})
}

// commandEnv returns the variables of a session's commands.
func (b *Sandbox) commandEnv(s *session, temp string) []string {
	env := b.plainEnv()
	if s.level == supervisor.None {
		return env
	}
	env = slices.Concat(b.withNetworkEnv(env), b.commandCacheEnv(s), b.javaEnv(s, temp))
	// A command cannot write git's config, so it gets defaults, at the lowest rank, for the two things that a fresh runner lacks.
	// For the same reason a new branch does not record its upstream.
	defaults, system := filepath.Join(temp, ".gitconfig"), cmp.Or(b.policy.Env.Get("GIT_CONFIG_SYSTEM"), "/etc/gitconfig")
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	text := "[user]\nname = " + AuthorName + "\nemail = " + AuthorEmail + "\n[safe]\ndirectory = *\n" +
		"[branch]\nautoSetupMerge = false\n[include]\npath = \"" + escape(system) + "\"\n"
	env = append(env, b.npmSettings(temp)...)
	if runtime.GOOS == "linux" && writeTemp(defaults, text) == nil {
		env = append(env, "GIT_CONFIG_SYSTEM="+defaults)
	}
	return env
}

// The author of commits where git knows none.
const (
	AuthorName  = "errand"
	AuthorEmail = "errand@localhost"
)

// npmSettings points npm at a copy of the user's .npmrc without its credentials. The file itself stays closed.
func (b *Sandbox) npmSettings(temp string) []string {
	original := files.Real(filepath.Join(b.policy.Home, ".npmrc"))
	if b.policy.Reopened(original, original) || b.policy.DeniedByFlag(original) != nil || !files.Exists(original) {
		return nil
	}
	var kept strings.Builder
	for line := range strings.Lines(b.policy.LearnSecrets(original)) {
		if name, _, _ := strings.Cut(line, "="); !strings.Contains(name, ":_") && !strings.HasPrefix(strings.TrimSpace(name), "_") {
			kept.WriteString(b.masker.Blank(line))
		}
	}
	copied := filepath.Join(temp, ".npmrc")
	if b.policy.Env.Get("NPM_CONFIG_USERCONFIG")+b.policy.Env.Get("npm_config_userconfig") != "" || writeTemp(copied, kept.String()) != nil {
		return nil
	}
	return []string{"npm_config_userconfig=" + copied}
}

// writeTemp does not follow a link out of the temp folder, where an earlier command may have left one.
func writeTemp(path, text string) error {
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer root.Close()
	return files.WriteIn(root, filepath.Base(path), []byte(text))
}
