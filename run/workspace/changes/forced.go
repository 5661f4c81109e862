package changes

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
)

// findForced adds the ignored files that git has been made to track since the baseline, as by git add -f. The next commit will hold them.
func (c *comparison) findForced(top *folder) {
	for _, repo := range c.repos {
		if now, _ := files.Lstat(filepath.Join(repo.Dir, "index")); now == repo.indexStamp {
			continue
		}
		known := make(map[string]bool, len(repo.index.Entries)+len(c.pairs))
		for _, e := range repo.index.Entries {
			known[filepath.Join(repo.Top, e.Path)] = true
		}
		for _, p := range c.pairs {
			known[c.abs(p.path)] = true
		}
		for _, e := range git.ReadIndex(repo.Dir).Entries {
			abs := filepath.Join(repo.Top, e.Path)
			if name, inside := relative(c.root, abs); inside && !known[abs] && top.ignores(name) {
				if seen, err := files.Lstat(abs); err == nil && !seen.Mode.IsDir() && !seen.IsSpecial() {
					dir, base := path.Split(name)
					c.pairs = append(c.pairs, pair{path: name, now: place{&folder{path: dir}, &entry{Entry: files.Entry{Name: base, Stamp: seen}}}})
				}
			}
		}
	}
}

// ignores reports whether the scan took a path, or a folder on the way to it, for ignored.
func (f *folder) ignores(name string) bool {
	first, rest, _ := strings.Cut(name, "/")
	e := f.find(first)
	if e.inside() != nil && rest != "" {
		return e.folder.ignores(rest)
	}
	return e != nil && e.ignored
}
