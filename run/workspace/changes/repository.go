package changes

import (
	"os"
	"path/filepath"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
)

// repository is a git repository as the run found it.
type repository struct {
	git.Repository
	index      git.Index
	indexStamp files.Stamp
	excludes   string     // info/exclude
	packs      []*os.File // held open, so that their content outlives a git gc or the removal of .git
	kept       *gitFolder // in a baseline for undo, which then needs no packs held open
}

func openRepository(at git.Repository) *repository {
	stamp, _ := files.Lstat(filepath.Join(at.Dir, "index"))
	return &repository{Repository: at, indexStamp: stamp, index: git.ReadIndex(at.Dir), excludes: readExcludes(at.Common)}
}

func readExcludes(common string) string {
	return git.ReadFile(filepath.Join(common, "info", "exclude"))
}

// relative returns the slash-separated way from dir down to path, if path is dir or lies below it.
func relative(dir, path string) (string, bool) {
	below, inside := files.Below(filepath.Clean(dir), path)
	return filepath.ToSlash(below), inside
}

// pathsBelow returns the set of those paths that lie below dir, from there.
func pathsBelow(dir string, paths []string) map[string]bool {
	set := map[string]bool{}
	for _, path := range paths {
		if below, ok := relative(dir, files.Real(path)); ok && path != "" {
			set[below] = true
		}
	}
	return set
}
