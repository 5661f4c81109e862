package batch

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/workspace/copies"
	"github.com/errand/errand/schemas"
)

// trees gives each task the tree to work in: a copy of the workspace, or of the one clone in it that the task is about.
type trees struct {
	options run.Options
	folders folderSettings
	exclude []string
	// settingUp is held while --setup runs, because package managers share their caches across repositories.
	settingUp sync.Mutex

	mu    sync.Mutex
	roots map[string]*root
}

// root is a folder that copies are made of.
type root struct {
	dir, setup string
	pool       *copies.Pool
	// waiting counts the tasks that have yet to end. A clone's copies are removed after the last.
	waiting  int
	sessions []*run.Session // --setup ran in these, and may have left a server.

	once      sync.Once
	shared    *copies.Copy // The tasks that only read share it.
	sharedErr error
}

func newTrees(options run.Options, folders folderSettings, exclude []string) *trees {
	return &trees{options: options, folders: folders, exclude: exclude, roots: map[string]*root{}}
}

// rootOf returns the root of a task that has been checked.
func (c *trees) rootOf(task run.Task) *root {
	dir := c.options.Settings.Dir
	if task.Cwd != "" {
		if cwd, err := spec.Confine(dir, "cwd", task.Cwd); err == nil {
			dir = spec.RootOf(dir, cwd)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.roots[dir] == nil {
		r, options := &root{dir: dir}, copies.Options{Exclude: c.exclude}
		r.setup = cmp.Or(c.options.Setup, c.folders.setupOf(dir))
		if r.setup != "" {
			options.Prepare = func(ctx context.Context, tree *copies.Copy) error { return c.setUp(ctx, r, tree) }
		}
		r.pool = copies.NewPool(dir, options)
		c.roots[dir] = r
	}
	return c.roots[dir]
}

func (c *trees) isClone(r *root) bool { return r.dir != c.options.Settings.Dir }

// get gives options the tree for a task to work in, or none if the caller's own will do. Call release in every case.
func (c *trees) get(ctx context.Context, r *root, mayWrite bool, options *run.Options) (release func(), err error) {
	var tree *copies.Copy
	if mayWrite {
		tree, err = r.pool.Get(ctx)
	} else if r.setup != "" {
		r.once.Do(func() { r.shared, r.sharedErr = r.pool.Get(ctx) })
		tree, err = r.shared, r.sharedErr
	}
	options.Copy, options.Setup = tree, r.setup
	return func() {
		if mayWrite && tree != nil {
			tree.Release()
		}
		c.mu.Lock()
		r.waiting--
		last := r.waiting == 0 && c.isClone(r)
		c.mu.Unlock()
		if last {
			r.close()
		}
	}, err
}

func (c *trees) close() {
	for _, r := range c.roots {
		r.close()
	}
}

func (r *root) close() {
	var closing sync.WaitGroup
	for _, session := range r.sessions {
		closing.Go(func() { session.Close() })
	}
	closing.Wait()
	r.sessions = nil
	r.pool.Close()
}

func (c *trees) setUp(ctx context.Context, r *root, tree *copies.Copy) error {
	c.settingUp.Lock()
	defer c.settingUp.Unlock()
	options, settings := c.options, *c.options.Settings
	settings.Dir = r.dir
	options.Settings, options.Copy, options.Flags.NoSession = &settings, tree, true
	session, err := run.Open(ctx, options)
	if err != nil {
		return err
	}
	r.sessions = append(r.sessions, session)
	limit := timeout(options)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, schemas.Setup("setup_failed", "--setup did not end within %s", limit).
		Fix("raise --timeout"))
	defer cancel()
	report, err := session.Tree().RunSetup(ctx, r.setup)
	tree.Setup.Store(report)
	return err
}

// timeout is each task's time budget, which also bounds the waits that come before any task.
func timeout(options run.Options) time.Duration {
	return time.Duration(cmp.Or(options.Flags.Timeout, options.Settings.Limits.Timeout, schemas.DefaultTimeout))
}

func noScratch(err error) error {
	return schemas.Setup("copy_failed", "cannot use the temp folder: %v", err).Fix("point TMPDIR at a disk with room")
}
