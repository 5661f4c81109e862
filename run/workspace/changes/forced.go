package changes

import (
	"context"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/run/workspace/walk"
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
				if seen, err := files.Lstat(abs); err == nil {
					c.addAsNew(name, seen)
				}
			}
		}
	}
}

// findUnignored adds the ignored files that the run wrote, if it also took away the rule that ignored them.
func (c *comparison) findUnignored(ctx context.Context, top *folder) error {
	if !slices.ContainsFunc(c.pairs, func(p pair) bool { return path.Base(p.path) == ignoreName }) {
		return nil
	}
	known := make(map[string]bool, len(c.pairs))
	for _, p := range c.pairs {
		known[p.path] = true
	}
	var mu sync.Mutex
	excluded := func(abs string, _ bool) bool { return c.excluded[filepath.ToSlash(abs[len(c.root):])] }
	return walk.Files(ctx, c.root, excluded, func(abs string, _ fs.DirEntry) error {
		if name := filepath.ToSlash(abs[len(c.root):]); !known[name] && top.ignores(name) {
			if seen, err := files.Lstat(abs); err == nil && seen.Changed > c.begun {
				mu.Lock()
				defer mu.Unlock()
				c.addAsNew(name, seen)
			}
		}
		return nil
	})
}

// addAsNew lists a file that was ignored. It is new to git, whether or not it was there before.
func (c *comparison) addAsNew(name string, seen files.Stamp) {
	if dir, base := path.Split(name); !seen.Mode.IsDir() && !seen.IsSpecial() {
		c.pairs = append(c.pairs, pair{path: name, now: place{&folder{path: dir}, &entry{Entry: files.Entry{Name: base, Stamp: seen}}}})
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
