package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/errand/errand/run/internal/parallel"
)

// serialRemovals is how many files are removed on one goroutine before others are woken.
const serialRemovals = 200

// RemoveAll is os.RemoveAll that also removes read-only folders, such as those of Go's module cache.
func RemoveAll(path string) error {
	path = filepath.Clean(path)
	root, err := os.OpenRoot(filepath.Dir(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return os.RemoveAll(path) // A folder may allow removals and still refuse to be opened.
	}
	defer root.Close()
	return RemoveAllIn(root, filepath.Base(path))
}

// RemoveAllIn is RemoveAll for a name in a root.
func RemoveAllIn(root *os.Root, name string) error {
	// The last step removes the emptied folders, and reports what remains.
	_ = parallel.RunAfter(context.Background(), serialRemovals, func(g *parallel.Group) { removeFiles(g, root, name) })
	return root.RemoveAll(name)
}

// removeFiles unlocks and empties folders side by side, because removing a tree costs nearly as much as copying it.
func removeFiles(g *parallel.Group, in *os.Root, name string) {
	if in.Remove(name) == nil {
		return
	}
	seen, err := in.Lstat(name)
	if err != nil || !seen.IsDir() {
		return
	}
	if seen.Mode()&0o700 != 0o700 {
		_ = in.Chmod(name, 0o700) // A failure shows in what follows.
	}
	folder, err := in.OpenRoot(name)
	if err != nil {
		return
	}
	g.Go(func() {
		defer folder.Close()
		names := namesIn(folder, seen)
		g.Count(len(names))
		for _, name := range names {
			removeFiles(g, folder, name)
		}
	})
}

// namesIn lists the folder that was seen, and not one to which a link has led since.
func namesIn(folder *os.Root, seen fs.FileInfo) (names []string) {
	file, err := folder.Open(".")
	if err != nil {
		return nil
	}
	defer file.Close()
	if opened, err := file.Stat(); err == nil && os.SameFile(seen, opened) {
		names, _ = file.Readdirnames(-1)
	}
	return names
}

// RemoveOlder removes the entries of a folder of errand's own that have not changed for a while.
func RemoveOlder(dir string, age time.Duration) {
	for _, entry := range Entries(dir) {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > age {
			_ = RemoveAll(filepath.Join(dir, entry.Name())) // The next call tries again.
		}
	}
}
