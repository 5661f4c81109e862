package changes

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/errand/errand/run/internal/files"
)

const (
	// LargeName is the folder in Options.Record for the old content that is too large for an encoded Set.
	LargeName = "large"
	// originName is the file, in a folder of copies, that has the path of what they are of.
	originName = "origin"
	// contentsName is the folder that has each copy under the digest of its content.
	contentsName = "contents"

	// The copies that wait for later runs are bounded by both of these.
	maxSharedBytes, sharedAge = 2 << 30, 2 * 24 * time.Hour
	// orphanAge is how long undo data outlasts its workspace, which may only be unmounted or about to be cloned again.
	orphanAge = 24 * time.Hour
)

// copyStore holds copies of large files, which later runs use for as long as the originals stay the same.
// Each original has a folder, with a hard link to its content that is named after its stamp.
type copyStore struct {
	dir   string
	grown atomic.Bool
}

func (s *copyStore) pathOf(original string, seen files.Stamp) string {
	return filepath.Join(s.dir, digest(original), digest(seen))
}

// reuse makes to a link to an earlier run's copy, if there is one.
func (s *copyStore) reuse(original string, seen files.Stamp, to string) bool {
	shared := s.pathOf(original, seen)
	if os.Link(shared, to) != nil {
		return false
	}
	_ = os.Chtimes(filepath.Dir(shared), time.Time{}, time.Now()) // At worst it expires early.
	return true
}

// add makes to a copy of the original, and returns its size. Content that the store has already takes no more room.
func (s *copyStore) add(original string, seen files.Stamp, to string) (int64, error) {
	began := files.Clock()
	source, err := os.Open(original)
	if err != nil {
		return 0, err
	}
	defer source.Close()
	if err := createFile(to, 0o600, io.LimitReader(source, seen.Size)); err != nil {
		return 0, errors.Join(err, os.Remove(to))
	}
	sum := sha256.New()
	size, err := io.Copy(sum, &fileReader{path: to})
	if err != nil {
		return 0, err
	}
	// If any of the rest fails, the next run makes a copy of its own.
	s.grown.Store(true)
	content := filepath.Join(s.dir, contentsName, hex.EncodeToString(sum.Sum(nil)))
	if os.MkdirAll(filepath.Dir(content), 0o700) == nil && os.Link(to, content) != nil && os.Link(content, to+".same") == nil {
		_ = os.Rename(to+".same", to)
	}
	if now, _ := files.Lstat(original); now == seen && seen.SettledBy(began) {
		shared := s.pathOf(original, seen)
		if folder := filepath.Dir(shared); files.RemoveAll(folder) == nil && os.Mkdir(folder, 0o700) == nil {
			_ = errors.Join(os.WriteFile(filepath.Join(folder, originName), []byte(original), 0o600), os.Link(to, shared))
		}
	}
	return size, nil
}

func (s *copyStore) sweepIfGrown() {
	if s.grown.Load() {
		Sweep(filepath.Dir(s.dir))
	}
}

// sweep removes the copies whose originals are gone or have changed, and then those that were used longest ago.
func (s *copyStore) sweep() {
	folders, _ := files.List(s.dir)
	slices.SortFunc(folders, func(a, b files.Entry) int { return cmp.Compare(b.Modified, a.Modified) })
	var total int64
	counted := map[uint64]bool{}
	for _, folder := range slices.DeleteFunc(folders, func(e files.Entry) bool { return e.Name == contentsName }) {
		original := files.ReadText(filepath.Join(s.dir, folder.Name, originName), maxStringBytes)
		now, _ := files.Lstat(original)
		kept, err := files.Lstat(s.pathOf(original, now))
		if !counted[kept.Inode] || kept.Inode == 0 {
			total, counted[kept.Inode] = total+kept.Size, true
		}
		if err != nil || total > maxSharedBytes || time.Since(time.Unix(0, folder.Modified)) > sharedAge {
			_ = files.RemoveAll(filepath.Join(s.dir, folder.Name)) // The next sweep tries again.
		}
	}
	for _, entry := range files.Entries(filepath.Join(s.dir, contentsName)) {
		if info, err := entry.Info(); err == nil && !files.HardLinked(info) {
			_ = os.Remove(filepath.Join(s.dir, contentsName, entry.Name()))
		}
	}
}

// Sweep removes from an Options.Record what no workspace can use any more.
func Sweep(dir string) {
	removeOrphans := func(name string, workspaceOf func(folder string) string) {
		entries, _ := files.List(filepath.Join(dir, name))
		for _, entry := range entries {
			folder := filepath.Join(dir, name, entry.Name)
			if age := time.Since(time.Unix(0, entry.Modified)); age > orphanAge {
				if workspace := workspaceOf(folder); age > recordAge || workspace != "" && !files.Exists(workspace) {
					_ = files.RemoveAll(folder) // The next sweep tries again.
				}
			}
		}
	}
	removeOrphans(LargeName, func(folder string) string { return files.ReadText(filepath.Join(folder, originName), maxStringBytes) })
	removeOrphans(runsName, func(folder string) string {
		_, workspace := lastPeriods(folder)
		return workspace
	})
	(&copyStore{dir: filepath.Join(dir, sharedName)}).sweep()
}
