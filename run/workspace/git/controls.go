package git

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
)

// Controls returns the paths, existing or not, that decide which programs git runs in the repository.
func (r Repository) Controls() []string {
	if r.Dir == "" {
		return nil
	}
	list := []string{filepath.Join(r.Common, "config"), filepath.Join(r.Common, "hooks")}
	if link := filepath.Join(r.Top, ".git"); link != r.Dir {
		list = append(list, link)
	}
	dirs := []string{r.Common}
	worktrees, _ := os.ReadDir(filepath.Join(r.Common, "worktrees"))
	for _, entry := range worktrees {
		dirs = append(dirs, filepath.Join(r.Common, "worktrees", entry.Name()))
	}
	for _, dir := range dirs {
		list = append(list, filepath.Join(dir, "commondir"), filepath.Join(dir, "config.worktree"))
	}
	return append(list, moduleControls(filepath.Join(r.Common, "modules"))...)
}

// moduleControls covers the git folders of submodules, whose names may have several parts.
func moduleControls(dir string) (list []string) {
	if readSmall(dir, "HEAD") != nil {
		list = []string{filepath.Join(dir, "config"), filepath.Join(dir, "hooks"), filepath.Join(dir, "commondir")}
		dir = filepath.Join(dir, "modules")
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			list = append(list, moduleControls(filepath.Join(dir, entry.Name()))...)
		}
	}
	return list
}

// Secrets returns the credentials in the repository's config: a CI checkout leaves its token there.
func (r Repository) Secrets() (values []string) {
	for line := range strings.Lines(string(readSmall(r.Common, "config"))) {
		words := strings.Fields(strings.ReplaceAll(line, `"`, ""))
		if strings.Contains(strings.ToLower(line), "authorization:") {
			values = append(values, words[len(words)-1])
		} else if _, address, isURL := strings.Cut(line, "://"); isURL {
			if user, _, named := strings.Cut(address, "@"); named && (strings.Contains(user, ":") || len(user) >= 32) {
				values = append(values, user[strings.IndexByte(user, ':')+1:])
			}
		}
	}
	return values
}

// WithSubmodules returns repos, followed by the repositories that their indexes point at, at any depth.
func WithSubmodules(ctx context.Context, repos ...Repository) []Repository {
	for i := 0; i < len(repos); i++ {
		for _, nested := range repos[i].submodules(ctx) {
			if !slices.ContainsFunc(repos, func(r Repository) bool { return r.Dir == nested.Dir }) {
				repos = append(repos, nested)
			}
		}
	}
	return repos
}

func (r Repository) submodules(ctx context.Context) (nested []Repository) {
	// An entry for a submodule has the mode 0160000, and a split index says "link". Most have neither, which saves starting git.
	index := readSmall(r.Dir, "index")
	if r.Dir == "" || !bytes.Contains(index, []byte{0, 0, 0xe0, 0}) && !bytes.Contains(index, []byte("link\x00")) {
		return nil
	}
	out, _ := Command(ctx, r.Top, "ls-files", "--stage", "-z").Output()
	for entry := range strings.SplitSeq(string(out), "\x00") {
		if _, path, _ := strings.Cut(entry, "\t"); strings.HasPrefix(entry, "160000 ") {
			if sub := At(follow(r.Top, path)); sub.Top != "" {
				nested = append(nested, sub)
			}
		}
	}
	return nested
}

// Disarm sets aside the hooks of a repository, and its config if that could name a program, under names that end in .untrusted.
// The harmless part of the config is kept. Only paths that may accepts are touched.
func (r Repository) Disarm(ctx context.Context, may func(path string) bool) (err error) {
	if r.Dir == "" || r.Common == "" {
		return nil
	}
	if hooks := filepath.Join(r.Common, "hooks"); may(hooks) {
		entries, _ := os.ReadDir(hooks)
		for _, entry := range entries {
			if !strings.HasSuffix(entry.Name(), ".sample") {
				err = setAside(hooks)
				break
			}
		}
	}
	for _, config := range []string{filepath.Join(r.Common, "config"), filepath.Join(r.Dir, "config.worktree")} {
		if _, missing := os.Lstat(config); missing == nil && may(config) {
			err = errors.Join(err, disarmConfig(ctx, config))
		}
	}
	return err
}

// listConfig returns the entries in the text of a config file. Each is a key, and a value on the next line.
func listConfig(ctx context.Context, text []byte) ([]string, error) {
	list := command(ctx, os.TempDir(), []string{"config", "--file", "-", "--list", "-z"})
	list.Stdin = bytes.NewReader(text)
	out, err := list.Output()
	return Items(string(out)), err
}

// HarmlessEdit reports whether two texts of a config file differ only in what work in another working tree leaves there:
// the settings of branches, new remotes and the like. None of them names a program, or sends a push elsewhere.
func HarmlessEdit(before, after []byte) bool {
	if bytes.Equal(before, after) {
		return true
	}
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	old, errOld := listConfig(ctx, before)
	now, errNow := listConfig(ctx, after)
	return errOld == nil && errNow == nil && !slices.ContainsFunc(slices.Concat(old, now), func(entry string) bool {
		key, value, _ := strings.Cut(entry, "\n")
		section, _, _ := strings.Cut(key, ".")
		name := key[strings.LastIndexByte(key, '.')+1:]
		switch {
		case slices.Contains(old, entry) && slices.Contains(now, entry):
			return false
		case slices.Contains([]string{"pull", "fetch", "rebase", "rerere", "gc", "maintenance", "advice", "color"}, section):
			return strings.HasSuffix(name, "hook") || name == "twohead" || name == "octopus" || name == "instructionformat"
		case section == "branch":
			return name == "mergeoptions" || (name == "remote" || name == "pushremote") && strings.ContainsAny(value, ":/")
		case section == "remote" && name == "url":
			has := func(other string) bool { return strings.HasPrefix(other, key+"\n") }
			return !harmless(section, name, value) || slices.ContainsFunc(old, has) && slices.ContainsFunc(now, has)
		}
		return section == "core" || section == "extensions" || !harmless(section, name, value)
	})
}

func disarmConfig(ctx context.Context, path string) error {
	text := readSmall(path, "")
	entries, err := listConfig(ctx, text)
	armed := err != nil || text == nil
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	var kept strings.Builder
	for _, entry := range entries {
		key, value, assigned := strings.Cut(entry, "\n")
		section, rest, valid := strings.Cut(key, ".")
		name := rest[strings.LastIndexByte(rest, '.')+1:]
		if !valid || !harmless(section, name, value) {
			armed = armed || valid
			continue
		}
		if name != rest {
			section += ` "` + escape(strings.TrimSuffix(rest, "."+name)) + `"`
		}
		if !assigned {
			value = "true"
		}
		kept.WriteString("[" + section + "]\n\t" + name + ` = "` + escape(value) + "\"\n")
	}
	if !armed {
		return nil
	}
	if err := setAside(path); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(kept.String()), 0o666)
}

func harmless(section, name, value string) bool {
	switch section + "." + name {
	case "core.repositoryformatversion", "core.filemode", "core.bare", "core.logallrefupdates", "core.ignorecase", "core.symlinks",
		"core.precomposeunicode", "core.autocrlf", "core.worktree", "extensions.objectformat", "extensions.refstorage",
		"user.name", "user.email", "commit.gpgsign", "init.defaultbranch",
		"remote.url", "remote.fetch", "branch.remote", "branch.merge", "submodule.url", "submodule.active":
		return !strings.Contains(value, "::") // which would name a transport helper
	}
	return false
}

func setAside(path string) error {
	aside := path + ".untrusted"
	// Whoever planted it may also have made its folder read-only.
	return errors.Join(os.Chmod(filepath.Dir(path), 0o755), files.RemoveAll(aside), os.Rename(path, aside))
}

// Pattern returns a pattern for .gitignore, .gitattributes or a glob pathspec that matches a slash-separated path.
func Pattern(path string) string {
	var pattern strings.Builder
	for i := range len(path) {
		switch c := path[i]; {
		case c <= ' ':
			pattern.WriteString("[[:space:][:cntrl:]]")
		case strings.IndexByte(`\*?[`, c) >= 0:
			pattern.Write([]byte{'\\', c})
		default:
			pattern.WriteByte(c)
		}
	}
	return pattern.String()
}

// CommitHooks returns the names of the hooks that a plain git commit in dir would run.
func CommitHooks(ctx context.Context, dir string) (names []string) {
	out, _ := command(ctx, dir, []string{"-c", "safe.directory=*", "rev-parse", "--git-path", "hooks"}).Output()
	for _, name := range []string{"pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"} {
		info, err := os.Stat(filepath.Join(files.Join(dir, strings.TrimSpace(string(out))), name))
		if len(out) > 0 && err == nil && info.Mode()&0o111 != 0 {
			names = append(names, name)
		}
	}
	return names
}
