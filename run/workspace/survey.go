package workspace

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/run/workspace/supervisor"
)

const (
	// maxSurveyed bounds the entries that a survey looks at, nearest to the top first.
	maxSurveyed = 1_000_000
	maxEnvFile  = 1 << 20
)

// survey is what the sandbox must know about the workspace, where mounts go on files and not on patterns.
type survey struct {
	top          stamp
	envFiles     map[string]stamp
	closed       paths            // .env files, and what --deny-path names
	repositories []git.Repository // nested ones, and the workspace's own
	bare         paths
	protected    paths
}

func (w *Workspace) survey() *survey {
	tree := w.walk(func() bool { return w.closed.Load() })
	if repo := w.repository(); repo.Dir != "" && repo.Top != w.dir {
		tree.repositories = append(tree.repositories, repo)
		entries, _ := os.ReadDir(repo.Top)
		w.noteEnvFiles(tree, repo.Top, entries)
	}
	tree.protected = slices.Clone(w.protected())
	for _, repo := range tree.repositories {
		tree.protected = append(tree.protected, repo.Controls()...)
		w.options.Masker.Add(repo.Secrets()...)
	}
	slices.Sort(tree.protected)
	tree.protected = slices.Compact(tree.protected)
	w.refresh(tree)
	return tree
}

// walk finds closed paths and repositories, until it is done or told to stop.
func (w *Workspace) walk(stop func() bool) *survey {
	tree := &survey{envFiles: map[string]stamp{}}
	tree.top, _ = stampOf(w.dir)
	queue, seen := paths{w.dir}, 0
	for ; len(queue) > 0 && seen < maxSurveyed && !stop(); queue = queue[1:] {
		dir := queue[0]
		entries := list(dir)
		seen += len(entries)
		w.noteEnvFiles(tree, dir, entries)
		for _, entry := range entries {
			switch name := entry.Name(); {
			case name == ".git":
				if repo := git.At(dir); repo.Dir != "" {
					tree.repositories = append(tree.repositories, repo)
				}
			case len(w.policy.denied) > 0 && w.policy.deniedByFlag(filepath.Join(dir, name)) != nil:
				tree.closed = append(tree.closed, filepath.Join(dir, name))
			case name == "HEAD" && (isDir(filepath.Join(dir, "objects")) || exists(filepath.Join(dir, "commondir"))):
				tree.bare = append(tree.bare, dir)
			case name == "node_modules" && len(w.policy.denied) == 0, dir == "/" && (name == "proc" || name == "sys"):
			case entry.IsDir():
				queue = append(queue, filepath.Join(dir, name))
			}
		}
	}
	w.partlySurveyed.Store(seen >= maxSurveyed)
	return tree
}

// list returns what can be read of a folder, unsorted.
func list(dir string) []fs.DirEntry {
	file, err := os.OpenFile(dir, os.O_RDONLY|onlyFolder, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	entries, _ := file.ReadDir(-1)
	return entries
}

func (w *Workspace) noteEnvFiles(tree *survey, dir string, entries []fs.DirEntry) {
	for _, entry := range entries {
		if entry.IsDir() || !isEnvFile(entry.Name()) {
			continue
		}
		named := filepath.Join(dir, entry.Name())
		path := resolve(named)
		if _, known := tree.envFiles[path]; known || isDir(path) || strings.HasPrefix(path, "/dev/") && !(paths{w.dir}).hold(path) {
			continue
		}
		tree.envFiles[path] = stamp{}
		if !w.policy.reopened(path, path) {
			tree.closed = append(tree.closed, path)
		}
	}
}

// refresh notices new .env files at the top of the workspace, and new values in known ones.
func (w *Workspace) refresh(tree *survey) {
	if now, _ := stampOf(w.dir); !now.same(tree.top) {
		tree.top = now
		w.noteEnvFiles(tree, w.dir, list(w.dir))
	}
	for path, before := range tree.envFiles {
		if now, _ := stampOf(path); !now.same(before) {
			tree.envFiles[path] = now
			w.learnEnvFile(path)
		}
	}
}

// learnEnvFile gives the masker the secrets in a .env file.
func (w *Workspace) learnEnvFile(path string) {
	path = resolve(path)
	if data, err := (place{filepath.Dir(path), filepath.Base(path)}).read(maxEnvFile); err == nil {
		w.options.Masker.AddEnvFile(data)
	}
}

// hiddenPaths returns errand's private paths, the user's credentials and what else is closed outside the workspace,
// without what is opened inside them.
func (w *Workspace) hiddenPaths(writable paths) (hidden paths) {
	opened := append(w.policy.opened(), writable...)
	var hide func(path string)
	hide = func(path string) {
		if !slices.ContainsFunc(opened, paths{path}.hold) {
			hidden = append(hidden, path)
		} else if !slices.Contains(opened, path) {
			for _, entry := range list(path) {
				hide(filepath.Join(path, entry.Name()))
			}
		}
	}
	for _, path := range slices.Concat(w.policy.private, w.policy.credentials(), w.policy.deniedOutside()) {
		hide(path)
	}
	return hidden
}

// covers returns what the sandbox must hide and protect for the next command.
func (w *Workspace) covers(s *session) (covers supervisor.Covers) {
	if s.level == supervisor.None || s.level == supervisor.Landlock {
		return covers
	}
	for _, repo := range s.tree.repositories {
		for _, dir := range slices.Compact(paths{repo.Common, repo.Dir}) {
			if s.writable.hold(dir) {
				covers.Pinned = append(covers.Pinned, dir)
			}
		}
	}
	// A file that is closed by its place would be open under another name if a folder above it were renamed.
	for _, path := range s.tree.closed {
		if w.policy.deniedByFlag(path) != nil && w.policy.deniedByFlag(filepath.Join(w.dir, "moved", filepath.Base(path))) == nil {
			for dir := filepath.Dir(path); len(dir) > len(w.dir) && s.writable.hold(dir); dir = filepath.Dir(dir) {
				covers.Pinned = append(covers.Pinned, dir)
			}
		}
	}
	slices.Sort(covers.Pinned) // parents first
	covers.Pinned = slices.Compact(covers.Pinned)
	for _, path := range slices.Concat(s.tree.protected, w.policy.settings) {
		if s.writable.hold(path) {
			covers.Protected = append(covers.Protected, path)
		}
	}
	patterns := map[string]string{} // by git folder
	hidden := w.hiddenPaths(s.writable)
	if s.level == supervisor.Namespaces { // a mount needs something to go on
		hidden = s.absent.drop(hidden)
	}
	for _, path := range append(hidden, s.tree.closed...) {
		var repo git.Repository
		for _, r := range s.tree.repositories {
			if len(r.Top) > len(repo.Top) && (paths{r.Top}).hold(path) {
				repo = r
			}
		}
		if repo.Dir == "" || w.policy.private.hold(path) && !exists(path) {
			covers.Hidden = append(covers.Hidden, path)
			continue
		}
		rel, _ := below(repo.Top, path)
		pattern := "/" + git.Pattern(filepath.ToSlash(rel))
		covers.Blanked, patterns[repo.Common] = append(covers.Blanked, path), patterns[repo.Common]+pattern+"\n"+pattern+"/**\n"
	}
	for dir, lines := range patterns {
		if info := filepath.Join(dir, "info"); !exists(info) {
			_ = os.Mkdir(info, 0o777) // where that is not allowed, neither is a commit
		}
		covers.Untouched = append(covers.Untouched, dir, lines)
	}
	return covers
}
