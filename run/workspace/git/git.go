// Package git runs git so that nothing in a repository's own settings can start a program.
package git

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"
)

// Command returns a git command for errand's own use in dir. It is not sandboxed, takes no optional locks, and has
// the repository's helper programs off. To add variables, append to its Env.
func Command(ctx context.Context, dir string, args ...string) *exec.Cmd {
	return command(ctx, dir, Harden(ctx, dir, args))
}

func command(ctx context.Context, dir string, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, Program(), args...)
	cmd.Dir, cmd.WaitDelay = dir, time.Second
	cmd.Env = append(slices.DeleteFunc(os.Environ(), Redirects), Env()...)
	return cmd
}

// Items splits the output of a command that was given -z.
func Items(output string) []string {
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 })
}

var programs sync.Map // by PATH

// Program returns where git was when first asked. The PATH may lead through the workspace, as it does in an active
// virtual environment, and a git that a command puts there must not be the one that errand runs.
func Program() string {
	search := os.Getenv("PATH")
	program, known := programs.Load(search)
	if !known {
		path, err := exec.LookPath("git")
		if err != nil {
			path = "/usr/bin/git" // fails when it is run, like any missing program
		}
		program, _ = programs.LoadOrStore(search, path)
	}
	return program.(string)
}

// Redirects reports whether a NAME=VALUE pair would point git away from the repository of its folder,
// as the variables that git gives to a hook do.
func Redirects(variable string) bool {
	switch name, _, _ := strings.Cut(variable, "="); name {
	case "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX":
		return true
	}
	return false
}

// Env returns the variables that go with Harden's arguments.
func Env() []string {
	return []string{"GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0", "GIT_NO_LAZY_FETCH=1", "GIT_EDITOR=false", "ERRAND_EMPTY="}
}

// Harden returns args with the options that turn off hooks, the file monitor, the pager, signing, external diffs,
// text conversion and the repository's filters. Filters from the user's own config, such as Git LFS, stay on.
func Harden(ctx context.Context, dir string, args []string) []string {
	hardened := []string{"--no-pager"}
	for _, setting := range []string{
		"core.fsmonitor=", "core.hooksPath=" + os.DevNull, "core.alternateRefsCommand=", "safe.directory=*",
		"gc.auto=0", "maintenance.auto=false", "commit.gpgSign=false", "log.showSignature=false",
		"gpg.program=false", "gpg.x509.program=false", "gpg.ssh.program=false",
		"diff.submodule=short", "status.submoduleSummary=false", "submodule.recurse=false",
	} {
		hardened = append(hardened, "-c", setting)
	}
	repo := Locate(dir)
	hardened = append(hardened, repo.helpersOff(ctx)...)
	at := 0 // of the subcommand
	for at < len(args) && strings.HasPrefix(args[at], "-") {
		if args[at] == "-c" || args[at] == "-C" {
			at++
		}
		at++
	}
	if at >= len(args) {
		return append(hardened, args...)
	}
	// A submodule has filters of its own, so git must not look into its files.
	var options []string
	switch args[at] {
	case "diff", "diff-index", "diff-files", "diff-tree", "log", "show":
		options = []string{"--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty"}
	case "status":
		options = []string{"--ignore-submodules=dirty"}
	case "add", "commit": // these cannot be told so
		for _, nested := range WithSubmodules(ctx, repo)[1:] {
			hardened = append(hardened, nested.helpersOff(ctx)...)
		}
	}
	return slices.Concat(hardened, args[:at+1], options, args[at+1:])
}

// helpersOff returns options against the helpers that the repository's config defines under names of its own choosing.
func (r Repository) helpersOff(ctx context.Context) (options []string) {
	for _, s := range r.Settings(ctx, "filter", "[hook") {
		// Unlike -c, --config-env takes a key that holds an equals sign.
		switch section := s.Key[:strings.LastIndexByte(s.Key, '.')+1]; {
		case s.Own && strings.HasPrefix(section, "filter."):
			options = append(options, "--config-env="+s.Key+"=ERRAND_EMPTY", "--config-env="+section+"required=ERRAND_EMPTY")
		case s.Own && strings.HasPrefix(section, "hook."):
			options = append(options, "--config-env="+section+"enabled=ERRAND_EMPTY")
		}
	}
	return options
}

// Setting is one entry of git's config.
type Setting struct {
	Key, Value string
	Own        bool // from the repository, not from the user or the system
}

// Settings lists the config that is in force. Starting git costs milliseconds, so it returns nothing
// unless the repository's own files mention one of the lower-case words or include other files.
func (r Repository) Settings(ctx context.Context, words ...string) []Setting {
	if r.Dir == "" {
		return nil
	}
	text := bytes.ToLower(append(readSmall(r.Common, "config"), readSmall(r.Dir, "config.worktree")...))
	if !slices.ContainsFunc(append(words, "include"), func(word string) bool { return bytes.Contains(text, []byte(word)) }) {
		return nil
	}
	// A config that git cannot list also stops the command that it was listed for.
	out, _ := command(ctx, r.Top, []string{"-c", "safe.directory=*", "config", "--list", "--show-scope", "-z"}).Output()
	var settings []Setting
	for fields := strings.Split(string(out), "\x00"); len(fields) >= 2; fields = fields[2:] {
		key, value, _ := strings.Cut(fields[1], "\n")
		settings = append(settings, Setting{key, value, fields[0] == "local" || fields[0] == "worktree"})
	}
	return settings
}

// askTimeout bounds a question to git, which a pipe in place of one of its files would hold up for ever.
const askTimeout = 2 * time.Minute

// ask runs git on the git folder dir, and returns what it printed. Its error holds what git said.
func ask(ctx context.Context, dir, input string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var out strings.Builder
	cmd := Command(ctx, dir, append([]string{"--git-dir=" + dir}, args...)...)
	cmd.Stdout = &out
	err := finish(cmd, strings.NewReader(input))
	return out.String(), err
}
