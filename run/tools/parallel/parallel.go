// Package parallel spreads numbered jobs over the machine's cores.
package parallel

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
)

// Each starts job for 0, 1, 2 and so on below count, until one returns false or ctx ends.
// Jobs that have started are waited for, so the jobs that ran have no gaps. A panic becomes the error.
func Each(ctx context.Context, count int, job func(i int) bool) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(count, runtime.GOMAXPROCS(0)) {
		workers.Go(func() {
			defer func() {
				if cause := recover(); cause != nil {
					fail(fmt.Errorf("internal error: %v", cause))
				}
			}()
			for ctx.Err() == nil {
				if i := int(next.Add(1)) - 1; i >= count || !job(i) {
					next.Store(int64(count))
					return
				}
			}
		})
	}
	workers.Wait()
	return context.Cause(ctx)
}
