package changes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/errand/errand/run/workspace/git"
)

// WorkingCopy is a private copy of a tree, ignored files and git's history included.
// It shares no file with the original that a write could reach.
type WorkingCopy struct {
	// Dir is the copy of the folder that Copy was given. If that is part of a repository, the whole
	// repository was copied, and Dir lies below the top of the copy.
	Dir string

	from, to string
	within   string // the way from the top of the original's repository down to the folder
	excluded map[string]bool
	top      *copied
}

// copied is what the last synchronisation saw of an original, and left as its copy.
type copied struct {
	original, copy stamp
	inside         map[string]*copied
}

// Copy copies the tree at from into to, which must be absent or empty. It leaves out the
// absolute paths in exclude, and pipes, sockets and what the user may not read.
func Copy(ctx context.Context, from, to string, exclude ...string) (*WorkingCopy, error) {
	from, to = realPath(from), realPath(to)
	if _, err := os.ReadDir(from); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(to, 0o700); err != nil {
		return nil, err
	}
	if entries, err := os.ReadDir(to); err != nil || len(entries) > 0 {
		return nil, fmt.Errorf("cannot copy into %s: it is not an empty folder", to)
	}
	at, within := enclosingRepository(from)
	w := &WorkingCopy{Dir: to, from: from, to: to, within: within, top: &copied{}, excluded: map[string]bool{to: true}}
	if within != "" && belongs(ctx, at, within) {
		w.Dir, w.from = filepath.Join(to, within), at.Top
	}
	for _, path := range exclude {
		if path != "" {
			w.excluded[realPath(path)] = true
		}
	}
	if err := w.Reset(ctx); err != nil {
		return nil, errors.Join(err, w.Remove())
	}
	return w, nil
}

// belongs reports whether a folder is part of the repository above it, and not just stored there, as under a home folder that ignores it.
func belongs(ctx context.Context, at git.Repository, within string) bool {
	if len(indexRange{entries: readIndex(at.Dir).entries}.below(within).entries) > 0 {
		return true
	}
	above, name := filepath.Split(strings.TrimSuffix(within, "/"))
	itself := place{&folder{path: above}, &entry{name: name}}
	visible, err := notIgnored(ctx, withSeparator(at.Top), []place{itself}, nil)
	return err == nil && visible[itself.path()]
}

// Reset makes the copy equal to the original again, ignored files and commits included.
// It only writes what either side has changed. No process may be using the copy.
func (w *WorkingCopy) Reset(ctx context.Context) error {
	root, err := os.OpenRoot(w.to)
	if err != nil {
		return err
	}
	defer root.Close()
	m := &mirror{WorkingCopy: w, root: root, begun: fileClock()}
	if err := withCrew(ctx, func(c *crew) { m.crew = c; m.folder([]string{w.from}, w.to, w.top, 0o700, "") }); err != nil {
		return fmt.Errorf("copy %s: %w", w.from, err)
	}
	// Within the tick of its making, a file could be edited and keep its stamp.
	for tries := 0; fileClock() <= m.newest && tries < 40; tries++ {
		time.Sleep(500 * time.Microsecond)
	}
	for _, repo := range m.repos {
		err = errors.Join(err, repo.restamp())
	}
	return err
}

// NewTracker returns a Tracker for Dir, or a folder in it, whose patches apply to the original wherever the copy lies.
func (w *WorkingCopy) NewTracker(dir string, options Options) *Tracker {
	prefix := w.within
	if below, _ := relative(w.Dir, dir); dir != w.Dir {
		prefix += below + "/"
	}
	return &Tracker{dir: dir, options: options, patchPrefix: &prefix}
}

// Remove deletes the copy.
func (w *WorkingCopy) Remove() error {
	root, err := os.OpenRoot(filepath.Dir(w.to))
	if err != nil {
		return err
	}
	defer root.Close()
	return removeAll(root, filepath.Base(w.to))
}
