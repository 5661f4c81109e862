package attempt

import (
	"context"

	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

// RunAsWork runs the command of --prepare or --setup as the caller, and counts its changes as the run's. flag has no dashes.
func (t *Tree) RunAsWork(ctx context.Context, flag, command string) (*schemas.SetupRun, error) {
	done, err := t.tracker.Act(ctx, command, changes.Unconfined)
	if err != nil {
		return nil, trackingFailed(err)
	}
	defer done()
	// The workspace would give this change no end, and all that other people write later would pass for the run's.
	t.Workspace.Track(nil)
	defer t.Workspace.Track(t.tracker)
	t.prepared = true
	return t.runAsCaller(ctx, flag, command)
}
