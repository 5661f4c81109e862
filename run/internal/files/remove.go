package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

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
	if root.RemoveAll(name) == nil {
		return nil
	}
	if info, err := root.Lstat(name); err == nil && info.IsDir() && root.Chmod(name, 0o700) == nil {
		entries, _ := os.ReadDir(filepath.Join(root.Name(), name))
		for _, entry := range entries {
			_ = RemoveAllIn(root, filepath.Join(name, entry.Name())) // The last step reports what remains.
		}
	}
	return root.RemoveAll(name)
}

// RemoveOlder removes the entries of a folder of errand's own that have not changed for a while.
func RemoveOlder(dir string, age time.Duration) {
	for _, entry := range Entries(dir) {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > age {
			_ = RemoveAll(filepath.Join(dir, entry.Name())) // The next call tries again.
		}
	}
}
