package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/workspace/walk"
)

const (
	searchTimeout = 2 * time.Minute
	separator     = string(filepath.Separator)
)

var errSearchTimeout = errors.New("the search took too long. Narrow it with path")

// tree is a file or folder that the workspace has opened for reading.
type tree struct {
	root  *os.Root
	abs   string // without links
	isDir bool
}

// openTree returns a tree whose root the caller closes.
func (s *Set) openTree(ctx context.Context, path string) (*tree, error) {
	root, rel, err := s.w.Root(ctx, path, false)
	if err != nil {
		return nil, err
	}
	info, err := root.Stat(rel)
	if err != nil {
		root.Close()
		if errors.Is(err, fs.ErrNotExist) {
			return nil, s.missing(ctx, path)
		}
		return nil, err
	}
	return &tree{root, filepath.Join(root.Name(), rel), info.IsDir()}, nil
}

// below returns the way from dir to abs, which lies in it.
func below(dir, abs string) string {
	return strings.TrimPrefix(abs[len(dir):], separator)
}

// opener opens files below the root that it starts with. It keeps the folders on the way to the
// last one open, since a root would otherwise open each of them again for every file.
type opener []*os.Root

func (o *opener) open(abs string) (*os.File, error) {
	dir, name := filepath.Split(abs)
	last := func() *os.Root { return (*o)[len(*o)-1] }
	for len(*o) > 1 && !strings.HasPrefix(dir, last().Name()+separator) {
		last().Close()
		*o = (*o)[:len(*o)-1]
	}
	for step := range strings.SplitSeq(dir[len(last().Name()):], separator) {
		if step == "" {
			continue
		}
		folder, err := last().OpenRoot(step)
		if err != nil {
			return nil, err
		}
		*o = append(*o, folder)
	}
	// Without O_NONBLOCK, a pipe put in the file's place since the walk would block the open for good.
	return last().OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func (o *opener) close() {
	for _, folder := range (*o)[1:] {
		folder.Close()
	}
}

// files returns, in order, the absolute paths in a tree that are neither ignored nor hidden, and that keep accepts.
// It gives keep the path below the tree, with slashes.
func (s *Set) files(ctx context.Context, t *tree, keep func(path string, entry fs.DirEntry) bool, maxDepth int) ([]string, error) {
	var mu sync.Mutex
	var found []string
	skip := func(abs string, isDir bool) bool {
		return isDir && (maxDepth > 0 && strings.Count(below(t.abs, abs), separator)+1 >= maxDepth || s.w.Hidden(abs, true))
	}
	err := walk.Within(ctx, s.w.Dir(), t.abs, skip, func(abs string, entry fs.DirEntry) error {
		if keep(filepath.ToSlash(cmp.Or(below(t.abs, abs), entry.Name())), entry) && !s.w.Hidden(abs, false) {
			mu.Lock()
			defer mu.Unlock()
			found = append(found, abs)
		}
		return nil
	})
	slices.Sort(found)
	return found, err
}

// globMatcher returns a test for paths. As in .gitignore, a pattern without a slash matches names at any depth.
func globMatcher(pattern string) (func(path string) bool, error) {
	if !doublestar.ValidatePattern(pattern) {
		return nil, fmt.Errorf(`%q is not a valid glob. Close each [ and {, or put \ before it`, text.Clip(pattern, 200))
	}
	if strings.Count(pattern, "{") > 8 {
		return nil, errors.New("a glob may have at most 8 groups in braces") // Each one multiplies the work.
	}
	if rest, ok := strings.CutPrefix(pattern, "**/"); ok && !strings.Contains(rest, "/") {
		pattern = rest
	}
	byName, pattern := !strings.Contains(pattern, "/"), strings.TrimPrefix(pattern, "./")
	return func(path string) bool {
		if byName {
			path = path[strings.LastIndexByte(path, '/')+1:]
		}
		return doublestar.MatchUnvalidated(pattern, path)
	}, nil
}
