package spec

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/providers/auth"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/schemas"
)

// These files are in the user's config folder.
const (
	// UndoKeyName holds the key that encrypts undo data with a secret in it.
	UndoKeyName = "undo.key"
	// UndoName is the folder for baselines, and for undo data that is too large for the store.
	UndoName = "undo"
	// OutputsName is the folder that notes which files errand has written as its outputs.
	OutputsName = "outputs"
	// DiscardedName is the folder for what a revert displaced, and for changes that could not be applied.
	DiscardedName = "discarded"
	// LogName is errand's log.
	LogName = "errand.log"
)

// Confine returns the absolute form of a path that a task names, which need not exist yet.
// With links resolved, it must lie in the workspace dir, and not among git's or errand's own files.
func Confine(dir, key, path string) (string, error) {
	absolute := filepath.Clean(path)
	if !filepath.IsAbs(path) {
		absolute = filepath.Join(dir, path)
	}
	resolved, err := files.Resolve(absolute)
	relative, _ := filepath.Rel(dir, resolved)
	reserved := slices.ContainsFunc(strings.Split(strings.ToLower(filepath.ToSlash(relative)), "/"), func(name string) bool {
		return name == ".git" || name == "errand.yaml" || name == "errand.yml" || (name == ".errand" && key != "replay")
	})
	if err != nil || !filepath.IsLocal(relative) || reserved {
		return "", schemas.Setup("task_widens", "the task's %s names %q, which is not an ordinary path inside the workspace", key, path).
			Fix("use a path inside the workspace, or pass it as %s", FlagOf(key))
	}
	return resolved, nil
}

// RootOf returns the clone inside the workspace that holds dir, or else the workspace. A submodule is part of the repository around it.
func RootOf(workspace, dir string) string {
	isInner := func(top string) bool { return top != "" && top != workspace && files.Within(workspace, top) }
	for repo := git.Locate(dir); isInner(repo.Top); repo = git.Locate(filepath.Dir(repo.Top)) {
		if outer := git.Locate(filepath.Dir(repo.Top)); outer.Dir == "" || !files.Within(filepath.Join(outer.Dir, "modules"), repo.Dir) {
			return repo.Top
		}
	}
	return workspace
}

// StorePaths returns the files of the session store.
func (s Spec) StorePaths() []string {
	if s.DBPath == "" {
		return nil
	}
	return []string{s.DBPath, s.DBPath + "-wal", s.DBPath + "-shm", s.DBPath + "-journal"}
}

// PrivatePaths returns errand's own files and the held-out tests, which no tool may read and no copy of the workspace may hold.
func (s Spec) PrivatePaths() []string {
	paths := append(s.StorePaths(), s.Settings.EnvFile, s.Holdout)
	for _, name := range []string{
		config.StoreName, config.StoreName + "-wal", auth.StoreName, UndoKeyName, UndoName, DiscardedName, LogName, LogName + ".1",
	} {
		paths = append(paths, s.Settings.InConfigDir(name))
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return path == "" })
}
