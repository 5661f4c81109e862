// Package parallel spreads work over a few goroutines.
package parallel

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
)

// Group runs jobs, which may add further jobs, and keeps the first error.
// Unlike errgroup, it never blocks a job that adds another, so it suits the walk of a tree.
type Group struct {
	ctx     context.Context
	fail    context.CancelCauseFunc
	slots   chan struct{}
	serial  atomic.Int64
	running sync.WaitGroup
}

// Run calls work, and waits for every job that is added to the group. It returns the first error
// or the context's cause. A panic in a job becomes an error, because no caller could recover it.
func Run(ctx context.Context, work func(*Group)) error { return RunAfter(ctx, 0, work) }

// RunAfter is Run for work that is often small. Jobs stay on the calling goroutine until Count has
// been told of that many items, because waking other threads would cost more than it saves.
func RunAfter(ctx context.Context, items int, work func(*Group)) error {
	g := &Group{slots: make(chan struct{}, 2*runtime.GOMAXPROCS(0))}
	g.serial.Store(int64(items))
	g.ctx, g.fail = context.WithCancelCause(ctx)
	defer g.fail(nil)
	g.recovering(func() { work(g) })
	g.running.Wait()
	return context.Cause(g.ctx)
}

// Each calls do for every item, and stops at the first error.
func Each[T any](ctx context.Context, items []T, do func(T) error) error {
	return Run(ctx, func(g *Group) {
		for _, item := range items {
			g.Go(func() { g.Fail(do(item)) })
		}
	})
}

// Go runs a job on a free goroutine, or else on this one. It does nothing once the group has stopped.
func (g *Group) Go(job func()) {
	if g.Stopped() {
		return
	}
	if g.serial.Load() <= 0 {
		select {
		case g.slots <- struct{}{}:
			g.running.Go(func() {
				g.recovering(job)
				<-g.slots
			})
			return
		default:
		}
	}
	job()
}

// Count notes that some items of work have been found.
func (g *Group) Count(items int) { g.serial.Add(-int64(items)) }

// Fail stops the group, unless err is nil.
func (g *Group) Fail(err error) {
	if err != nil {
		g.fail(err)
	}
}

// Stopped reports whether a job has failed or the context has ended.
func (g *Group) Stopped() bool { return g.ctx.Err() != nil }

func (g *Group) recovering(job func()) {
	var err error
	defer func() { g.Fail(err) }()
	defer Recover(&err)
	job()
}
