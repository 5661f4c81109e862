package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

const (
	// A scratch folder holds these two names. The owner file stays locked while its process lives.
	ownerName   = "owner"
	contentName = "d"
	// maxSwept keeps one run from paying for many that were killed.
	maxSwept = 20
)

// Scratch is a private temp folder. If its process is killed, the next NewScratch removes it.
type Scratch struct {
	// Dir is absolute and has no symbolic links.
	Dir string

	owner    *os.File
	sweeping sync.WaitGroup
}

// ScratchParent returns the folder in temp that holds all of this user's scratch folders. Having one
// parent lets a sandbox hide the folders of other runs. An empty temp means the system's temp folder.
func ScratchParent(temp string) string {
	if temp == "" {
		temp = os.TempDir()
	}
	return filepath.Join(Real(temp), fmt.Sprintf("errand-u%d", max(os.Geteuid(), 0)))
}

// InScratch reports whether a path without links lies in one of this user's scratch folders.
func InScratch(path string) bool { return strings.HasPrefix(path, ScratchParent("")) }

// NewScratch makes a scratch folder below ScratchParent(temp).
func NewScratch(temp string) (*Scratch, error) {
	parent := ScratchParent(temp)
	dir, err := makeIn(parent)
	if err != nil {
		return nil, err
	}
	s := &Scratch{Dir: filepath.Join(dir, contentName)}
	if s.owner, err = os.OpenFile(filepath.Join(dir, ownerName), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		// The proof is written only under the lock. Where nothing can be locked, a live folder would look dead.
		if Lock(s.owner, true) {
			_, err = s.owner.WriteString(proofFor(dir))
		}
		err = errors.Join(err, os.Mkdir(s.Dir, 0o700))
	}
	if err != nil {
		return nil, errors.Join(err, s.Remove())
	}
	if filepath.Dir(dir) == parent {
		s.sweeping.Go(func() { sweep(parent, filepath.Base(dir)) })
	}
	return s, nil
}

// makeIn makes a new folder in parent, or beside it if parent belongs to somebody else.
func makeIn(parent string) (dir string, err error) {
	for range 100 { // Another process removes the parent whenever it leaves it empty.
		if err := os.Mkdir(parent, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", err
		}
		if info, err := os.Lstat(parent); err == nil && (!info.IsDir() || !isPrivate(info)) {
			return os.MkdirTemp(filepath.Dir(parent), filepath.Base(parent)+"-")
		}
		dir, err = os.MkdirTemp(parent, "")
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return dir, err
}

// proofFor names the folder's inode, so that a copy of a scratch folder is not taken for one.
func proofFor(dir string) string {
	stamp, _ := Lstat(dir)
	return fmt.Sprintf("errand scratch 1 %s %d\n", filepath.Base(dir), stamp.Inode)
}

// Remove deletes the folder with all that is in it.
func (s *Scratch) Remove() error {
	dir := filepath.Dir(s.Dir)
	err := RemoveAll(s.Dir) // The owner file goes last, so that a later sweep can finish the job.
	s.owner.Close()
	if err == nil {
		err = RemoveAll(dir)
	}
	s.sweeping.Wait()
	if parent := filepath.Dir(dir); parent == ScratchParent(filepath.Dir(parent)) {
		_ = os.Remove(parent) // It stays while other runs use it.
	}
	return err
}

// sweep removes the scratch folders whose owner file proves that errand made them, and whose process is dead.
func sweep(parent, own string) {
	entries, _ := os.ReadDir(parent)
	swept := 0
	for _, entry := range entries {
		dir := filepath.Join(parent, entry.Name())
		path := filepath.Join(dir, ownerName)
		if entry.Name() == own || !entry.IsDir() || swept == maxSwept || ReadText(path, 1024) != proofFor(dir) {
			continue
		}
		if owner, err := os.OpenFile(path, os.O_RDWR, 0); err == nil {
			if Lock(owner, false) && RemoveAll(filepath.Join(dir, contentName)) == nil {
				_ = RemoveAll(dir) // The next run tries again.
				swept++
			}
			owner.Close()
		}
	}
}
