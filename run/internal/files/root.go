package files

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// DraftFor returns an unused name beside name.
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
