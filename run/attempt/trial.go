package attempt

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/undo"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/copies"
	"github.com/errand/errand/schemas"
)

// applyWait bounds the move of an attempt's changes to the tree, which also follows a timeout or a signal.
const applyWait = 2 * time.Minute

// trial is the copy of a tree in which one attempt works.
type trial struct {
	home, tree *Tree
	// changes is nil until end has found them.
	changes *changes.Set
}

// openTrial moves an attempt to a fresh copy of its tree.
func (s Series) openTrial(ctx context.Context, a *Attempt) (*trial, error) {
	t := &trial{home: a.Tree}
	fresh, err := t.home.Copies().Get(ctx)
	if err != nil {
		return nil, err
	}
	if t.tree, err = t.home.env.Open(fresh); err != nil {
		fresh.Release()
		return nil, err
	}
	t.home.trials.Store(t.tree.Workspace, true)
	t.tree.SetMode(t.home.Workspace.Mode())
	t.tree.Track(s.Tracking)
	a.Tree, a.Tools = t.tree, t.tree.Tools
	return t, nil
}

func (t *trial) close() {
	t.home.trials.Delete(t.tree.Workspace)
	t.tree.Close()
	t.tree.copy.Release()
}

// end stops the attempt's processes, and finds its changes.
func (t *trial) end(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), applyWait)
	defer cancel()
	if err := t.tree.Workspace.Quiesce(); err != nil {
		return err
	}
	set, err := t.tree.Changes(ctx)
	if err == nil {
		t.changes = set
		t.tree.WarnOfServerWrites(ctx)
	}
	return err
}

// keep makes the changes in the tree that was copied. It returns the attempt's outcome, or else why they could not be made.
func (t *trial) keep(ctx context.Context, a Attempt, outcome error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), applyWait)
	defer cancel()
	t.tree.WarnOfLostEdits(a.Output.Edited(), t.changes)
	// Whatever has changed in the tree so far is someone else's work, so tracking starts again.
	if !t.home.prepared {
		t.home.Untrack()
		t.home.Track(t.home.tracking)
	}
	a.Conversation.StartApplying()
	err := apply(ctx, a.Spec, t.changes, t.home)
	if err == nil && (outcome == nil || !a.Spec.RollbackOnFailure) {
		if failure := carryGit(ctx, t.tree.copy, t.home); failure != nil {
			err = schemas.Fail(schemas.Blocked, "edited_since",
				"the files were changed, but the attempt's commits are not in the repository: %v", failure).
				Fix("commit the changes yourself")
		}
	}
	if outcome != nil && err != nil {
		a.Output.Warn(err.Error())
	}
	return cmp.Or(outcome, err)
}

// carryGit has the tree take its baseline first, so that an undo also takes back an attempt that only committed.
func carryGit(ctx context.Context, from *copies.Copy, to *Tree) error {
	if err := to.BeginChange(ctx); err != nil {
		return err
	}
	return from.CarryGit(ctx, func(refs []string) {
		_ = to.BeginChange(ctx, append(refs, "git update-ref")...) // The baseline is there, so this cannot fail.
	})
}

// apply makes an attempt's changes in the tree that it was copied from. It overwrites nothing that someone else changed meanwhile.
func apply(ctx context.Context, s spec.Spec, set *changes.Set, to *Tree) error {
	if set.Empty() {
		return nil
	}
	dir := to.Workspace.Dir()
	if edited := set.ApplyConflicts(dir); len(edited) > 0 {
		failure := schemas.Fail(schemas.Blocked, "edited_since",
			"the changes were not applied, because these files changed during the run: %s", strings.Join(edited, ", "))
		if patch, err := undo.KeepDiscarded(s, set); err == nil {
			return failure.Fix("merge them with: git apply --3way %s", patch)
		}
		return failure.Fix("run the task again")
	}
	var paths []string
	for _, file := range set.Files {
		paths = append(paths, file.Path)
	}
	if err := to.BeginChange(ctx, paths...); err != nil {
		return err
	}
	to.Tools.BuiltIn.Reverted()
	if err := set.Apply(dir); err != nil {
		return schemas.Setup("copy_failed", "cannot apply the attempt's changes to the workspace: %v", err).
			Fix("changes lists what was applied")
	}
	return nil
}
