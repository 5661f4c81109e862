package files

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Replace gives the file at path the content that write produces, whole or not at all, even across a crash.
// A file keeps its mode, and a new one gets perm less the umask. A link at path is replaced; to write through it, Resolve it first.
func Replace(path string, perm fs.FileMode, write func(io.Writer) error) error {
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer root.Close()
	name := filepath.Base(path)
	return ReplaceIn(root, name, DraftFor(name), perm, func(file *os.File) error {
		if old, err := root.Lstat(name); err == nil && old.Mode().IsRegular() {
			_ = file.Chmod(old.Mode()) // Some file systems have no modes.
		}
		buffered := bufio.NewWriter(file)
		if err := cmp.Or(write(buffered), buffered.Flush()); err != nil {
			return err
		}
		// An empty file has nothing to lose, and a batch may write one for each task.
		if size, err := file.Seek(0, io.SeekCurrent); err != nil || size == 0 {
			return err
		}
		return file.Sync()
	})
}

// DraftFor returns an unused name beside name. It does not hold that name, which may be as long as a name can be.
func DraftFor(name string) string { return filepath.Join(filepath.Dir(name), ".errand-"+rand.Text()) }

// ReplaceIn is Replace for a name in a root, which no link can lead out of. It creates draft with the mode perm
// less the umask, has write fill it, and renames it. It does not wait for the disk, so that editing stays fast.
func ReplaceIn(root *os.Root, name, draft string, perm fs.FileMode, write func(*os.File) error) error {
	file, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	if err = errors.Join(write(file), file.Close()); err == nil {
		err = root.Rename(draft, name)
	}
	if err != nil {
		_ = root.Remove(draft) // The first error says more.
	}
	return err
}

// WriteIn is ReplaceIn for content that is at hand.
func WriteIn(root *os.Root, name string, data []byte) error {
	return ReplaceIn(root, name, DraftFor(name), 0o666, func(file *os.File) error {
		_, err := file.Write(data)
		return err
	})
}
