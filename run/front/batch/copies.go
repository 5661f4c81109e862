package batch

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

// copies lends out working copies of the caller's tree. It makes another only when none is free.
type copies struct {
	options run.Options
	scratch string
	exclude []string
	setup   string

	free chan *changes.WorkingCopy
	// turn limits how many copies are made at once. With --setup it is one, as package managers do not take well to company.
	turn     chan struct{}
	made     atomic.Int32
	setupErr error
	sessions []*run.Session // in which --setup ran, and may have left a server

	once      sync.Once
	shared    *changes.WorkingCopy
	sharedErr error
}

func newCopies(options run.Options, jobs int, scratch, setup string, exclude []string) *copies {
	atOnce := 2 * runtime.GOMAXPROCS(0)
	if setup != "" {
		atOnce = 1
	}
	return &copies{
		options: options, scratch: scratch, setup: setup, exclude: exclude,
		free: make(chan *changes.WorkingCopy, jobs), turn: make(chan struct{}, atOnce),
	}
}

// borrow returns the tree for a task to work in, or nil if the caller's own will do, and the way to give it back.
func (c *copies) borrow(ctx context.Context, mayWrite bool) (tree *changes.WorkingCopy, giveBack func(), err error) {
	if !mayWrite {
		if c.setup != "" {
			c.once.Do(func() {
				c.turn <- struct{}{}
				c.shared, c.sharedErr = c.make(ctx, false)
			})
		}
		return c.shared, func() {}, c.sharedErr
	}
	select {
	case tree = <-c.free:
	default:
		select {
		case tree = <-c.free:
		case c.turn <- struct{}{}:
			tree, err = c.make(ctx, true)
			return tree, func() { c.free <- tree }, err
		case <-ctx.Done():
			return nil, nil, context.Cause(ctx)
		}
	}
	return tree, func() { c.free <- tree }, copyFailed(ctx, tree.Reset(ctx))
}

// make uses the turn that its caller has taken.
func (c *copies) make(ctx context.Context, reused bool) (tree *changes.WorkingCopy, err error) {
	defer func() { <-c.turn }()
	if c.setupErr != nil {
		return nil, c.setupErr
	}
	dir := filepath.Join(c.scratch, fmt.Sprint(c.made.Add(1)))
	tree, err = changes.Copy(ctx, c.options.Settings.Dir, filepath.Join(dir, "tree"), c.exclude...)
	if err != nil || c.setup == "" {
		return tree, copyFailed(ctx, err)
	}
	// Each copy gets its own run of the command, because what is installed often records where it lies.
	// A copied virtualenv would test the sources of another task.
	if c.setupErr = c.setUp(ctx, tree); c.setupErr != nil || !reused {
		return tree, c.setupErr
	}
	return tree, copyFailed(ctx, tree.Checkpoint(ctx, filepath.Join(dir, "set-up")))
}

func (c *copies) setUp(ctx context.Context, tree *changes.WorkingCopy) error {
	options := c.options
	options.Copy, options.Flags.NoSession = tree, true
	session, err := run.Open(ctx, options)
	if err != nil {
		return err
	}
	c.sessions = append(c.sessions, session)
	limit := timeout(options)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, schemas.Setup("setup_failed", "--setup did not end within %s", limit).Fix("raise --timeout"))
	defer cancel()
	return run.Setup(ctx, session.Workspace(), c.setup)
}

func (c *copies) close() {
	var closing sync.WaitGroup
	for _, session := range c.sessions {
		closing.Go(func() { session.Close() })
	}
	closing.Wait()
}

// timeout is each task's time budget, which also bounds the waits that come before any task.
func timeout(options run.Options) time.Duration {
	return time.Duration(cmp.Or(options.Flags.Timeout, options.Settings.Limits.Timeout, schemas.DefaultTimeout))
}

func copyFailed(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return schemas.Setup("copy_failed", "cannot copy the workspace for a task: %v", err).Fix("point TMPDIR at a disk with room, or lower --jobs")
}

// newScratch returns a temp folder for the job that name stands for.
func newScratch(name string) (string, error) {
	dir, err := os.MkdirTemp("", scratchPrefix(name))
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err != nil {
		return "", noScratch(err)
	}
	return dir, nil
}

func scratchPrefix(name string) string {
	host, _ := os.Hostname()
	id := keyOf(host + "\x00" + name)
	return fmt.Sprintf("errand-batch-%x-", id[:6])
}

// sweepScratch removes what killed runs of the same job left. Its caller holds the lock that they would hold if alive.
func sweepScratch(name, own string) {
	left, _ := fs.Glob(os.DirFS(filepath.Dir(own)), scratchPrefix(name)+"*")
	for _, dir := range left {
		if dir != filepath.Base(own) {
			removeScratch(filepath.Join(filepath.Dir(own), dir))
		}
	}
}

func removeScratch(dir string) {
	if os.RemoveAll(dir) == nil {
		return
	}
	// Some tools leave folders that may not be written, as Go does in its module cache.
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(dir) // what is left is in a temp folder, and the next run tries again
}

func noScratch(err error) error {
	return schemas.Setup("copy_failed", "cannot use the temp folder: %v", err).Fix("point TMPDIR at a disk with room")
}
