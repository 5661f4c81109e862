package tree

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/errand/errand/run/internal/files"
)

// noWait keeps a pipe in a file's place from blocking, and saves package os four system calls on each file.
const noWait = syscall.O_NONBLOCK

// source is a file of the original.
type source struct {
	path string
	files.Stamp
}

var errUnreadable = errors.New("the original is gone or closed to this user")

func (m *Mirror) write(from source, to string, inGit bool) error {
	if from.IsLink() {
		target, err := os.Readlink(from.path)
		if err != nil {
			return errUnreadable
		}
		return os.Symlink(m.retarget(from.path, target), to)
	}
	original, err := os.OpenFile(from.path, os.O_RDONLY|noWait, 0)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
		return errUnreadable
	} else if err != nil {
		return err
	}
	defer original.Close()
	if text, ok := detached(from.path, inGit); ok {
		return writeCopy(to, from.Stamp, strings.NewReader(text))
	} else if !inGit && from.Size <= maxRepointedBytes {
		return m.writeSmall(from, to, original)
	}
	return writeCopy(to, from.Stamp, original)
}

// writeCopy makes a new file with the mode and time of its original, because build tools judge by times whether their output is current.
func writeCopy(to string, original files.Stamp, content io.Reader) error {
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL|noWait, 0o600)
	if err != nil {
		return err
	}
	if original.Size > 0 {
		_, err = io.Copy(file, content) // On Linux this is copy_file_range, which shares blocks where the file system can.
	}
	return errors.Join(err, file.Chmod(original.Mode), file.Close(), os.Chtimes(to, time.Time{}, time.Unix(0, original.Modified)))
}

// retarget returns a target that means in the copy what target means in the original, but never leads back there.
func (m *Mirror) retarget(link, target string) string {
	meant := files.Join(filepath.Dir(link), target)
	below, _ := files.Below(m.From, filepath.Dir(link))
	if !filepath.IsAbs(target) && filepath.IsLocal(filepath.Join(below, target)) {
		return target
	}
	for _, path := range []string{meant, files.Real(meant)} {
		if below, ok := files.Below(m.From, path); ok {
			return filepath.Join(m.To, below)
		}
	}
	return meant
}

func copyAsIs(from, to string, stamp files.Stamp) error {
	if stamp.IsLink() {
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return writeCopy(to, stamp, source)
}
