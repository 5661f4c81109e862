package runners

import (
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/errand/errand/run/internal/files"
)

// This file finds the reports that runners leave in the tree.

func glob(root *os.Root, pattern string) []string {
	names, _ := doublestar.Glob(root.FS(), pattern, doublestar.WithNoFollow()) // A folder that cannot be read has no report.
	return names
}

// uses reports whether the check names a build tool, or the project has one of its files at the top.
func (w *Watch) uses(tool string, names ...string) bool {
	return w.Mentions(tool) || slices.ContainsFunc(names, func(name string) bool { return files.Exists(filepath.Join(w.Dir, name)) })
}

// folders returns the folders of a name, and looks no further inside them.
func (w *Watch) folders(name string) (found []string) {
	_ = fs.WalkDir(os.DirFS(w.Dir), ".", func(dir string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir():
			return nil //nolint:nilerr // A folder that cannot be read has no report.
		case entry.Name() == name:
			found = append(found, dir)
		case !slices.Contains([]string{".git", "node_modules", "CMakeFiles"}, entry.Name()) && !strings.HasSuffix("/"+dir, "/src/test/resources"):
			return nil
		}
		return fs.SkipDir
	})
	return found
}

// written reads the files that match a pattern in any of the tree's folders dirs, if this run wrote them.
func (w *Watch) written(dirs []string, pattern string, read func(io.Reader) *tally) (tallies []*tally) {
	root, err := os.OpenRoot(w.Dir)
	if err != nil {
		return nil
	}
	defer root.Close()
	for _, dir := range dirs {
		for _, name := range glob(root, path.Join(escapeGlob(dir), pattern)) {
			if stamp, err := files.Lstat(filepath.Join(w.Dir, name)); err != nil || stamp.Changed < w.began {
				continue
			}
			if found := readFile(root, name, read); found != nil {
				tallies = append(tallies, found)
			}
		}
	}
	return tallies
}

func escapeGlob(name string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`).Replace(name)
}
