// Package copies keeps private copies of a tree, for dry runs, batch tasks, attempts and checks.
package copies

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/run/workspace/tree"
	"github.com/errand/errand/run/workspace/walk"
	"github.com/errand/errand/schemas"
)

// maxNeighbours is the size of the largest folder whose entries a snapshot gets links to.
const maxNeighbours = 1000

// Copy is a private copy of a tree that belongs to a pool.
type Copy struct {
	*tree.Mirror
	// Dir is the copy of the pool's folder. If that is part of a repository, the whole
	// repository was copied, and Dir lies below the top of the copy.
	Dir string
	// Setup is how a setup command went in the copy, until a run has reported it.
	Setup atomic.Pointer[schemas.SetupRun]

	pool   *Pool
	copies *Pool
	// origin is the user's own folder, which the original may be a copy of.
	origin   string
	within   string // It is the way from the top of the original's repository down to the folder.
	prepared bool
	repos    []repositoryState
}

// newCopy copies the tree at from into the new folder dir, without the absolute paths in exclude.
func newCopy(ctx context.Context, from, dir string, exclude []string) (*Copy, error) {
	from = files.Real(from)
	if _, err := os.ReadDir(from); err != nil {
		return nil, err
	}
	top, within := topOf(ctx, from)
	// The copy keeps the folder's name, because some build tools name the project after it.
	to := filepath.Join(dir, "tree", strings.Trim(filepath.Base(top), string(filepath.Separator)))
	if err := os.MkdirAll(to, 0o700); err != nil {
		return nil, err
	}
	below, _ := filepath.Rel(top, from)
	c := &Copy{Mirror: tree.New(top, to, filepath.Join(dir, "aside"), exclude), Dir: filepath.Join(to, below), within: within}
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
	ignored, err := walk.Ignored(ctx, at.Top, strings.TrimSuffix(within, "/"))
	return err == nil && !ignored
}

// Reset makes the copy equal to the original again, ignored files and commits included, or to how Prepare left it.
// It only writes what either side has changed. No process may be using the copy.
func (c *Copy) Reset(ctx context.Context) error {
	if c.prepared {
		_, err := c.Restore(ctx, tree.Restoring{})
		return err
	}
	worktrees, err := c.Sync(ctx)
	if err != nil {
		return err
	}
	return c.noteRepositories(ctx, worktrees)
}

// Snapshot makes the copy as it stands the state that Restore goes back to.
// It also lets a relative path out of the copy, such as ../library, lead where it does from the original.
func (c *Copy) Snapshot(ctx context.Context) error {
	if entries, _ := os.ReadDir(filepath.Dir(c.origin)); len(entries) <= maxNeighbours {
		for _, entry := range entries {
			// This fails for the copy's own name, which is taken.
			_ = os.Symlink(filepath.Join(filepath.Dir(c.origin), entry.Name()), filepath.Join(filepath.Dir(c.To), entry.Name()))
		}
	}
	return copyFailed(ctx, c.Mirror.Snapshot(ctx))
}

// PutAside is the mirror's, with the error that a user is shown.
func (c *Copy) PutAside(ctx context.Context) error { return copyFailed(ctx, c.Mirror.PutAside(ctx)) }

// NewTracker returns a Tracker for Dir, or a folder in it, whose patches apply to the original wherever the copy lies.
func (c *Copy) NewTracker(dir string, options changes.Options) *changes.Tracker {
	prefix := c.within
	if below, _ := files.Below(c.Dir, dir); dir != c.Dir {
		prefix += filepath.ToSlash(below) + "/"
	}
	options.PatchPrefix = &prefix
	return changes.NewTracker(dir, options)
}
