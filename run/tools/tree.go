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
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/errand/errand/run/workspace/walk"
)

const searchTimeout = 2 * time.Minute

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
	return strings.TrimPrefix(abs[len(dir):], string(filepath.Separator))
}

// files returns, in order, the absolute paths in a tree that are neither ignored nor hidden, and that keep accepts.
// It gives keep the path below the tree, with slashes.
func (s *Set) files(ctx context.Context, t *tree, keep func(path string, entry fs.DirEntry) bool, maxDepth int) ([]string, error) {
	var mu sync.Mutex
	var found []string
	skip := func(abs string, isDir bool) bool {
		return isDir && (maxDepth > 0 && strings.Count(below(t.abs, abs), string(filepath.Separator))+1 >= maxDepth || s.w.Hidden(abs, true))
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
		return nil, fmt.Errorf(`%q is not a valid glob. Close each [ and {, or put \ before it`, clip(pattern, 200))
	}
	if strings.Count(pattern, "{") > 8 {
		return nil, errors.New("a glob may have at most 8 groups in braces") // each one multiplies the work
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
