package workspace

import (
	"context"
	"slices"

	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

// Track has the workspace tell t of every write and every command that could write, before it starts. Nil stops that.
func (w *Workspace) Track(t *changes.Tracker) { w.tracker.Store(t) }

// beforeChange has the tracker take its baseline. What changes in the tree until done is called is the run's doing.
// about is the command or the path.
func (w *Workspace) beforeChange(ctx context.Context, about ...string) (done func(), err error) {
	if tracker := w.tracker.Load(); tracker != nil {
		return tracker.Act(ctx, about...)
	}
	return func() {}, nil
}

// changeUntilEnd is beforeChange for a change that the caller makes itself, at some time before ctx ends.
func (w *Workspace) changeUntilEnd(ctx context.Context) error {
	done, err := w.beforeChange(ctx, changes.Unconfined)
	if err == nil {
		context.AfterFunc(ctx, done)
	}
	return err
}

// noteBackground ends a command's change, unless the command left processes that may go on writing. done may be nil.
func (w *Workspace) noteBackground(done func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.background != nil && (done != nil || !w.sandbox.Busy()) {
		w.background()
		w.background = nil
	}
	if done != nil && w.sandbox.Busy() {
		w.background = done
	} else if done != nil {
		done()
	}
}

// atRisk says whether the tracker relies on hard links, and returns the files that it could not keep at all.
// The caller can accept the loss of one by naming it with --allow-write.
func (w *Workspace) atRisk() (linked bool, unkept []string) {
	if tracker := w.tracker.Load(); tracker != nil && w.Mode() != schemas.Full {
		linked, unkept = tracker.AtRisk()
	}
	return linked, slices.DeleteFunc(unkept, w.policy.Writable.Within(w.dir).Hold)
}
