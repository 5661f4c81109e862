package run

import (
	"cmp"
	"context"
	"time"

	"github.com/errand/errand/run/conversation"
	"github.com/errand/errand/run/undo"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/schemas"
)

// reportWait bounds the last look at the tree, which also follows a timeout or a signal.
const reportWait = 2 * time.Minute

// report accounts for a job whose work has ended with outcome: what it changed, its files and its session.
// last says that the session ends with this job.
func (j *Job) report(ctx context.Context, outcome error, options *Options, stages Stages, last bool) error {
	result, w := j.Result, j.Tree.Workspace
	result.Usage, result.Config.Sandbox = j.Budget.Usage(), w.Sandbox()
	rollBack := outcome != nil && j.Spec.RollbackOnFailure
	if last || rollBack {
		outcome = cmp.Or(outcome, w.Quiesce())
	}
	looking, cancel := context.WithTimeout(context.WithoutCancel(ctx), reportWait)
	defer cancel()
	set, err := j.Tree.Changes(looking)
	if err != nil {
		j.out.Warn(err.Error())
		outcome, set = cmp.Or(outcome, err), &changes.Set{}
	}
	rollBack = rollBack && !set.Empty()
	j.Tree.WarnOfLostEdits(j.out.Edited(), set)
	j.rules.WarnOfWorkflows(set)
	outcome = cmp.Or(outcome, j.out.SetChanges(set))
	if options.OnChanges != nil {
		outcome = cmp.Or(outcome, options.OnChanges(set))
	}

	dryRun := result.Run.DryRun
	result.SessionID = j.conversation.EndRun(ctx, conversation.Ending{
		Outcome: outcome, Usage: result.Usage, Changes: set, Workspace: w,
		InPlace: !rollBack && !dryRun, Gone: (rollBack && !dryRun) || (dryRun && last),
	})
	switch {
	case stages.NotResumable:
	case options.GoOn != "":
		j.out.ResumeHint = options.GoOn
	case result.SessionID != nil && !dryRun:
		j.out.ResumeHint = "go on with --resume " + *result.SessionID + " and the same flags"
	}
	result.Run.RolledBack = rollBack
	j.models.End(outcome)
	j.out.WriteReport(options.Report, outcome, j.conversation.Prompt(), set)
	if rollBack {
		j.rollBack(set)
	}
	return outcome
}

// rollBack puts the tree back as the job found it.
func (j *Job) rollBack(set *changes.Set) {
	w := j.Tree.Workspace
	if !j.Tree.IsCopy() && len(set.Files) > 0 {
		// Tracking cannot tell the model's changes from those that a person made meanwhile.
		if _, err := undo.KeepDiscarded(j.Spec, w, set); err != nil {
			j.out.Warn("no copy was kept of the changes that were discarded: " + err.Error())
		}
	}
	if changes.Recorded(git.Locate(w.Dir())) != j.gitState {
		j.out.Warn("files were put back, but git's index or HEAD still holds what the run staged or committed")
	}
	j.Tree.Tools.BuiltIn.Reverted()
	if err := set.Revert(w.Dir()); err != nil {
		j.Result.Run.RolledBack = false
		j.out.Warn("the tree could not be fully restored: " + err.Error())
	} else {
		j.Result.Changes = []schemas.Change{}
	}
}
