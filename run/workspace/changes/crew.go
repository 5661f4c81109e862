package changes

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
)

// soloFiles is how much work a crew does on one goroutine. Waking others costs more than it saves until then.
const soloFiles = 1000

// crew spreads the folders of a tree over a few goroutines, and keeps the first error.
type crew struct {
	ctx     context.Context
	fail    context.CancelCauseFunc
	spare   chan struct{}
	files   atomic.Int64
	running sync.WaitGroup
}

// withCrew runs work and waits for all that it hands to the crew.
func withCrew(ctx context.Context, work func(*crew)) error {
	c := &crew{spare: make(chan struct{}, 2*runtime.GOMAXPROCS(0))}
	c.ctx, c.fail = context.WithCancelCause(ctx)
	defer c.fail(nil)
	work(c)
	c.running.Wait()
	return context.Cause(c.ctx)
}

// do runs a job, here or on a spare goroutine, unless the crew has failed.
func (c *crew) do(job func()) {
	if c.ctx.Err() != nil {
		return
	}
	if c.files.Load() > soloFiles {
		select {
		case c.spare <- struct{}{}:
			c.running.Go(func() {
				defer func() {
					if cause := recover(); cause != nil {
						c.fail(fmt.Errorf("panic while reading the tree: %v", cause))
					}
					<-c.spare
				}()
				job()
			})
			return
		default:
		}
	}
	job()
}
