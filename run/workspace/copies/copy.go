// Package copies keeps private copies of a tree, for dry runs, batch tasks, attempts and checks.
package copies

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/parallel"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/git"
)

const (
	gitName = ".git"
	// serialFiles is how many files are copied on one goroutine before others are woken.
	serialFiles = 1000
)

// Copy is a private copy of a tree, ignored files and git's history included.
// It shares no file with the original that a write could reach.
type Copy struct {
	// Dir is the copy of the pool's folder. If that is part of a repository, the whole
	// repository was copied, and Dir lies below the top of the copy.
	Dir string

	pool     *Pool
	copies   *Pool
	from, to string
	// origin is the user's own folder, which from may be a copy of.
	origin    string
	within    string // the way from the top of the original's repository down to the folder
	excluded  map[string]bool
	top       *copied
	repointed atomic.Bool
	prepared  bool // Reset goes back to a checkpoint
	repos     []repositoryState
}

// copied is what the last synchronisation saw of an original, and left as its copy.
type copied struct {
	original, copy files.Stamp
	inside         map[string]*copied
}

func (c *copied) find(path string) *copied {
	for name := range strings.SplitSeq(path, "/") {
		if c = c.inside[name]; c == nil {
			break
		}
	}
	return c
}

// newCopy copies the tree at from into a folder below the new folder to. It leaves out the
// absolute paths in exclude, and pipes, sockets and what the user may not read.
func newCopy(ctx context.Context, from, to string, exclude []string) (*Copy, error) {
	from = files.Real(from)
	if _, err := os.ReadDir(from); err != nil {
		return nil, err
	}
	top, within := topOf(ctx, from)
	// The copy keeps the folder's name, because some build tools name the project after it.
	to = filepath.Join(to, strings.Trim(filepath.Base(top), string(filepath.Separator)))
	if err := os.MkdirAll(to, 0o700); err != nil {
		return nil, err
	}
	below, _ := filepath.Rel(top, from)
	c := &Copy{Dir: filepath.Join(to, below), from: top, to: to, within: within, top: &copied{}, excluded: map[string]bool{}}
	for _, path := range exclude {
		if path != "" {
			c.excluded[files.Real(path)] = true
		}
	}
	return c, c.Reset(ctx)
}

// topOf returns the folder to copy for dir, and the way from the top of dir's repository down to it.
func topOf(ctx context.Context, dir string) (top, within string) {
	at, within := git.Enclosing(dir)
	if within != "" && belongs(ctx, at, within) {
		return at.Top, within
	}
	return dir, within
}

// belongs reports whether a folder is part of the repository above it, and not just stored there, as under a home folder that ignores it.
func belongs(ctx context.Context, at git.Repository, within string) bool {
	if len(git.IndexRange{Entries: git.ReadIndex(at.Dir).Entries}.Below(within).Entries) > 0 {
		return true
	}
	ignored, err := changes.Ignored(ctx, at.Top, strings.TrimSuffix(within, "/"))
	return err == nil && !ignored
}

// Reset makes the copy equal to the original again, ignored files and commits included, or to how Prepare left it.
// It only writes what either side has changed. No process may be using the copy.
func (c *Copy) Reset(ctx context.Context) error {
	m := &mirror{Copy: c, begun: files.Clock()}
	err := parallel.RunAfter(ctx, serialFiles, func(group *parallel.Group) {
		m.group = group
		m.folder([]string{c.from}, c.to, c.top, 0o700, "")
	})
	if err != nil {
		return fmt.Errorf("copy %s: %w", c.from, err)
	}
	// Within the tick of its making, a file could be edited and keep its stamp.
	for tries := 0; files.Clock() <= m.newest && tries < 40; tries++ {
		time.Sleep(500 * time.Microsecond)
	}
	for _, repo := range m.repos {
		err = errors.Join(err, repo.restamp())
	}
	if !c.prepared {
		err = errors.Join(err, c.noteRepositories(ctx, m.repos))
	}
	return err
}

// NewTracker returns a Tracker for Dir, or a folder in it, whose patches apply to the original wherever the copy lies.
func (c *Copy) NewTracker(dir string, options changes.Options) *changes.Tracker {
	prefix := c.within
	if below, _ := files.Below(c.Dir, dir); dir != c.Dir {
		prefix += filepath.ToSlash(below) + "/"
	}
	options.PatchPrefix = &prefix
	return changes.NewTracker(dir, options)
}
