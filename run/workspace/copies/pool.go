package copies

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/tree"
	"github.com/errand/errand/schemas"
)

// Options say what a Pool's copies leave out, and how each is made ready.
type Options struct {
	// Exclude holds absolute paths that no copy has.
	Exclude []string
	// Prepare, if set, runs once in each new copy, one at a time. The copy then resets to how Prepare left it.
	// Each copy gets its own run, because what is installed often records where it lies.
	// Its error is returned by every later Get.
	Prepare func(ctx context.Context, c *Copy) error
}

// Pool hands out copies of one folder, and makes another only when none is free. It is safe for concurrent use.
type Pool struct {
	dir     string
	origin  string // It is set if dir is itself a copy.
	options Options
	making  chan struct{} // a slot for each copy that may be made at once

	mu       sync.Mutex
	scratch  *files.Scratch
	made     int
	free     []*Copy
	below    []*Pool       // These hold copies of its copies.
	released chan struct{} // closed and replaced when a copy becomes free
	err      error         // why Get fails from now on
}

var errClosed = errors.New("the pool is closed")

// NewPool touches nothing until Get.
func NewPool(dir string, options Options) *Pool {
	atOnce := 2 * runtime.GOMAXPROCS(0)
	if options.Prepare != nil {
		atOnce = 1 // Package managers share caches, and some corrupt them when run side by side.
	}
	return &Pool{dir: dir, options: options, making: make(chan struct{}, atOnce), released: make(chan struct{})}
}

// Get returns a free copy that it has reset, or else a new one.
// Its error is Prepare's, a setup error with the code copy_failed, or the context's cause.
func (p *Pool) Get(ctx context.Context) (*Copy, error) {
	for {
		c, released, err := p.takeFree()
		if err != nil {
			return nil, err
		}
		if c != nil {
			if err := c.Reset(ctx); err != nil {
				return nil, copyFailed(ctx, err)
			}
			return c, nil
		}
		select {
		case <-released:
		case p.making <- struct{}{}:
			defer func() { <-p.making }()
			return p.add(ctx)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (p *Pool) takeFree() (c *Copy, released <-chan struct{}, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.free) - 1; last >= 0 {
		c, p.free = p.free[last], p.free[:last]
	}
	return c, p.released, p.err
}

// Release gives the copy back to its pool. No process may still be using it.
func (c *Copy) Release() {
	p := c.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Contains(p.free, c) {
		p.free = append(p.free, c)
	}
	close(p.released)
	p.released = make(chan struct{})
}

func (p *Pool) add(ctx context.Context) (*Copy, error) {
	dir, err := p.nextDir(ctx)
	if err != nil {
		return nil, err
	}
	// The temp folder may lie in the tree, and a copy must not hold itself or those of other runs.
	exclude := append([]string{files.ScratchParent(""), filepath.Dir(dir)}, p.options.Exclude...)
	c, err := newCopy(ctx, p.dir, dir, exclude)
	if err != nil {
		return nil, copyFailed(ctx, errors.Join(err, files.RemoveAll(dir)))
	}
	c.origin = cmp.Or(p.origin, c.From)
	c.pool = p
	if p.options.Prepare == nil {
		return c, nil
	}
	if err := p.options.Prepare(ctx, c); err != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.err = err
		return nil, err
	}
	if err := cmp.Or(c.Mirror.Snapshot(ctx), c.PutAllAside(ctx)); err != nil {
		return nil, copyFailed(ctx, err)
	}
	c.prepared = true
	return c, nil
}

// Exceeds reports whether a copy would have more files or bytes than these.
func (p *Pool) Exceeds(ctx context.Context, maxFiles, maxBytes int64) bool {
	top, _ := topOf(ctx, files.Real(p.dir))
	return tree.Exceeds(ctx, top, append([]string{files.ScratchParent("")}, p.options.Exclude...), maxFiles, maxBytes)
}

func (p *Pool) nextDir(ctx context.Context) (_ string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err != nil {
		return "", p.err
	}
	if p.scratch == nil {
		if p.scratch, err = files.NewScratch(""); err != nil {
			return "", copyFailed(ctx, err)
		}
	}
	p.made++
	return filepath.Join(p.scratch.Dir, strconv.Itoa(p.made)), nil
}

// Copies returns a pool of copies of this copy, which lasts as long as the copy's own pool.
// So the tasks that take turns in one copy also take turns in one clean tree. Only the first call's options count.
func (c *Copy) Copies(options Options) *Pool {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	if c.copies == nil {
		c.copies = NewPool(c.Dir, options)
		c.copies.origin = c.origin
		c.pool.below = append(c.pool.below, c.copies)
	}
	return c.copies
}

// Close removes all copies, also those that were not released.
func (p *Pool) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, below := range p.below {
		defer below.Close()
	}
	scratch := p.scratch
	p.scratch, p.free, p.err = nil, nil, copyFailed(context.Background(), errClosed)
	if scratch == nil {
		return nil
	}
	return scratch.Remove()
}

func copyFailed(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return schemas.Setup("copy_failed", "cannot copy the workspace: %v", err).Fix("point TMPDIR at a disk with room for it")
}
