package walk

import (
	"context"
	"io/fs"
	"path"
	"path/filepath"
	"sync"

	"github.com/errand/errand/run/internal/files"
)

// Visible returns those of the paths, and of all below them, that the ignore files leave in and that are not excluded.
// Paths are slash-separated, and start at root. It reads only the folders on the way to them.
func Visible(ctx context.Context, root string, paths []string, excluded map[string]bool) (map[string]bool, error) {
	onTheWay := map[string]bool{}
	for _, name := range paths {
		onTheWay[name] = false
		for above := path.Dir(name); above != "." && !onTheWay[above]; above = path.Dir(above) {
			onTheWay[above] = true
		}
	}
	var mu sync.Mutex
	visible := map[string]bool{}
	root = files.WithSeparator(root)
	err := Files(ctx, root, func(abs string, _ bool) (skip bool) {
		name := filepath.ToSlash(abs[len(root):])
		leads, asked := onTheWay[name]
		if leads {
			return false
		}
		mu.Lock()
		defer mu.Unlock()
		if excluded[name] || !asked && !visible[path.Dir(name)] {
			return true
		}
		visible[name] = true
		return false
	}, func(string, fs.DirEntry) error { return nil })
	return visible, err
}

// Ignored reports whether the ignore files at and below top leave out the slash-separated path.
func Ignored(ctx context.Context, top, name string) (bool, error) {
	visible, err := Visible(ctx, top, []string{name}, nil)
	return !visible[name], err
}
