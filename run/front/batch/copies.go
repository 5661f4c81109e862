package batch

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/workspace/copies"
	"github.com/errand/errand/schemas"
)

// trees gives each task the tree to work in.
type trees struct {
	options  run.Options
	setup    string
	pool     *copies.Pool
	sessions []*run.Session // in which --setup ran, and may have left a server

	once      sync.Once
	shared    *copies.Copy // for the tasks that only read
	sharedErr error
}

func newTrees(options run.Options, setup string, exclude []string) *trees {
	c := &trees{options: options, setup: setup}
	pool := copies.Options{Exclude: exclude}
	if setup != "" {
		pool.Prepare = c.setUp
	}
	c.pool = copies.NewPool(options.Settings.Dir, pool)
	return c
}

// get returns the tree for a task to work in, or nil if the caller's own will do, and the way to give it back.
func (c *trees) get(ctx context.Context, mayWrite bool) (tree *copies.Copy, release func(), err error) {
	if mayWrite {
		tree, err = c.pool.Get(ctx)
		return tree, tree.Release, err
	}
	if c.setup != "" {
		c.once.Do(func() { c.shared, c.sharedErr = c.pool.Get(ctx) })
	}
	return c.shared, func() {}, c.sharedErr
}

func (c *trees) close() {
	var closing sync.WaitGroup
	for _, session := range c.sessions {
		closing.Go(func() { session.Close() })
	}
	closing.Wait()
	c.pool.Close()
}

func (c *trees) setUp(ctx context.Context, tree *copies.Copy) error {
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
	return session.Tree().Setup(ctx, c.setup)
}

// timeout is each task's time budget, which also bounds the waits that come before any task.
func timeout(options run.Options) time.Duration {
	return time.Duration(cmp.Or(options.Flags.Timeout, options.Settings.Limits.Timeout, schemas.DefaultTimeout))
}

func noScratch(err error) error {
	return schemas.Setup("copy_failed", "cannot use the temp folder: %v", err).Fix("point TMPDIR at a disk with room")
}
