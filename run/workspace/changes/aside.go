package changes

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/errand/errand/run/internal/files"
)

// asideAge is how long displaced files are kept.
const asideAge = 30 * 24 * time.Hour

// Aside is a private folder for what one revert displaces, under the same paths. It is made on first use.
type Aside struct{ parent, label, dir string }

// NewAside returns an Aside in the folder parent, whose name will hold the time and label.
func NewAside(parent, label string) *Aside { return &Aside{parent: parent, label: label} }

// Dir returns the folder, or "" if nothing has been put there.
func (a *Aside) Dir() string {
	if a == nil {
		return ""
	}
	return a.dir
}

// place returns an unused path for name, whose folder exists.
func (a *Aside) place(name string) (path string, err error) {
	if a.dir == "" {
		prefix := time.Now().UTC().Format("20060102T150405") + "-" + a.label + "-"
		if os.MkdirAll(a.parent, 0o700) == nil {
			files.RemoveOlder(a.parent, asideAge)
			a.dir, _ = os.MkdirTemp(a.parent, prefix)
		}
		if a.dir == "" { // A config folder that cannot be written must not stop a revert.
			if a.dir, err = os.MkdirTemp("", "errand-discarded-"+prefix); err != nil {
				return "", err
			}
		}
	}
	path = filepath.Join(a.dir, name)
	for files.Exists(path) {
		path += "~"
	}
	return path, os.MkdirAll(filepath.Dir(path), 0o700)
}

// keep copies the file, link or folder at name, which is about to be removed or replaced. in is its parent. A nil Aside keeps nothing.
func (a *Aside) keep(in *os.Root, name string) error {
	if a == nil {
		return nil
	}
	base := filepath.Base(name)
	info, err := in.Lstat(base)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.IsDir():
		folder, err := in.OpenRoot(base)
		if err != nil {
			return err
		}
		defer folder.Close()
		entries, err := fs.ReadDir(folder.FS(), ".")
		for _, entry := range entries {
			err = errors.Join(err, a.keep(folder, filepath.Join(name, entry.Name())))
		}
		return err
	case info.Mode().Type()&^fs.ModeSymlink != 0:
		return nil
	}
	path, err := a.place(name)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		target, err := in.Readlink(base)
		return errors.Join(err, os.Symlink(target, path))
	}
	// A hard link needs no room and no time, and the other name is about to go.
	if os.Link(filepath.Join(in.Name(), base), path) == nil {
		return nil
	}
	file, err := in.Open(base)
	if err != nil {
		return err
	}
	defer file.Close()
	return createFile(path, info.Mode().Perm(), file)
}

// Keep is keep for a name at any depth in a root.
func (a *Aside) Keep(root *os.Root, name string) error {
	in, err := root.OpenRoot(filepath.Dir(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer in.Close()
	return a.keep(in, name)
}

func createFile(path string, perm fs.FileMode, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// keepImage writes content that a revert did not put back.
func (a *Aside) keepImage(name string, image *Image) error {
	if a == nil || image == nil || image.Missing != "" {
		return nil
	}
	path, err := a.place(name)
	if err != nil || image.linked && os.Link(image.file, path) == nil {
		return err
	}
	return createFile(path, 0o600, image.Open())
}

// Write makes a file in the Aside, and returns its path.
func (a *Aside) Write(name string, write func(io.Writer) error) (string, error) {
	path, err := a.place(name)
	if err != nil {
		return "", err
	}
	return path, files.Replace(path, 0o600, write)
}
