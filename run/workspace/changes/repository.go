package changes

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/errand/errand/run/workspace/git"
)

// maxGitFileBytes bounds an index or another file of git's that is read whole.
const maxGitFileBytes = 1 << 30

// repository is a git repository as the run found it.
type repository struct {
	git.Repository
	index    index
	excludes string     // info/exclude
	packs    []*os.File // held open, so that their content outlives a git gc or the removal of .git
}

func openRepository(at git.Repository) *repository {
	return &repository{Repository: at, index: readIndex(at.Dir), excludes: readExcludes(at.Common)}
}

func readExcludes(common string) string { return readText(filepath.Join(common, "info", "exclude")) }

// enclosingRepository returns the repository that dir lies in, and the way down from its top, with a final slash.
func enclosingRepository(dir string) (found git.Repository, within string) {
	if found = git.Locate(dir); found.Top != "" && found.Top != dir {
		within, _ = relative(found.Top, dir)
		within += "/"
	}
	return found, within
}

func joinUnlessAbs(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// readText returns the content of a regular file, and "" for anything else: a pipe would never end.
func readText(path string) string {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxGitFileBytes {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	buffer := buffers.Get().(*[bufferBytes]byte)
	defer buffers.Put(buffer)
	var text strings.Builder
	text.Grow(int(info.Size()))
	if _, err := io.CopyBuffer(&text, io.LimitReader(file, info.Size()), buffer[:]); err != nil {
		return ""
	}
	return text.String()
}

// realPath makes path absolute and resolves the links in as much of it as exists.
func realPath(path string) string {
	path, _ = filepath.Abs(path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(realPath(dir), filepath.Base(path))
	}
	return path
}

// relative returns the slash-separated way from dir down to path, if path is dir or lies below it.
func relative(dir, path string) (string, bool) {
	below, err := filepath.Rel(dir, path)
	return filepath.ToSlash(below), err == nil && filepath.IsLocal(below)
}

// pathsBelow returns the set of those paths that lie below dir, from there.
func pathsBelow(dir string, paths []string) map[string]bool {
	set := map[string]bool{}
	for _, path := range paths {
		if below, ok := relative(dir, realPath(path)); ok && path != "" {
			set[below] = true
		}
	}
	return set
}

func withSeparator(dir string) string {
	return strings.TrimSuffix(dir, string(filepath.Separator)) + string(filepath.Separator)
}
