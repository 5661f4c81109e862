package run

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/errand/errand/run/conversation"
	"github.com/errand/errand/run/output"
	"github.com/errand/errand/run/undo"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

// reportWait bounds the last look at the tree, which also follows a timeout or a signal.
const reportWait = 2 * time.Minute

// report accounts for a job whose work has ended with outcome: what it changed, its files and its session.
// last says that the session ends with this job.
func (j *Job) report(ctx context.Context, outcome error, options *Options, stages Stages, last bool) error {
	result, w := j.Result, j.Tree.Workspace
	result.Usage, result.Config.Sandbox = j.Budget.Usage(), w.Sandbox()
	refusal := schemas.AsError(outcome)
	if refusal != nil && refusal.Code != "step_failed" && refusal.Status == schemas.VerifyFailed && result.Answer != "" {
		// An answer is often shown alone, and a model's may well say that the tests pass.
		result.Answer = refusedAnswer(refusal, result.Answer)
	}
	rollBack := outcome != nil && j.Spec.RollbackOnFailure && !j.kept
	if last || rollBack {
		outcome = cmp.Or(outcome, w.Quiesce())
	}
	looking, cancel := context.WithTimeout(context.WithoutCancel(ctx), reportWait)
	defer cancel()
	set, untracked := j.Tree.Changes(looking)
	if untracked != nil {
		j.out.Warn(untracked.Error())
		outcome, set = cmp.Or(outcome, untracked), &changes.Set{}
	}
	rollBack = rollBack && set.Undoable()
	j.Tree.WarnOfLostEdits(j.out.Edited(), set)
	j.Tree.WarnOfServerWrites(looking)
	j.rules.WarnOfWorkflows(set)
	reported := j.withEarlier(set)
	outcome = cmp.Or(outcome, j.out.SetChanges(reported))
	if options.OnChanges != nil {
		outcome = cmp.Or(outcome, options.OnChanges(set))
	}

	dryRun := result.Run.DryRun
	var saved bool
	result.SessionID, saved = j.conversation.EndRun(ctx, conversation.Ending{
		Outcome: outcome, Usage: result.Usage, Changes: set, Untracked: untracked, Workspace: w,
		InPlace: !rollBack && !dryRun, Gone: (rollBack && !dryRun) || (dryRun && last),
	})
	if !saved && !rollBack {
		j.Tree.LeaveRecord()
	}
	switch {
	case stages.NotResumable:
	case options.GoOn != "":
		j.out.ResumeHint = options.GoOn
	case result.SessionID != nil && !dryRun:
		j.out.ResumeHint = "go on with --resume " + *result.SessionID + j.flagsToResume()
	}
	result.Run.RolledBack = rollBack
	j.models.End(outcome)
	j.out.Prompt = j.conversation.Prompt()
	j.out.WriteReport(options.Report, outcome, reported)
	if rollBack {
		j.rollBack(set)
	}
	j.noteOutputs(options)
	return outcome
}

func refusedAnswer(refusal *schemas.Error, answer string) string {
	return "errand refused this work: " + refusal.Message + "\n\nThe account below was written before that, and is not confirmed.\n\n" + answer
}

// withEarlier adds the work of unfinished runs, for which the checks vouch too.
// A patch from a copy is for the workspace, which has that already.
func (j *Job) withEarlier(set *changes.Set) *changes.Set {
	if earlier := j.rules.Earlier.Changes; earlier != nil && !j.Tree.IsCopy() && !j.rules.Earlier.Uncommitted {
		return set.Following(earlier)
	}
	return set
}

// rollBack puts the tree back as the job found it, but for what other people changed meanwhile.
func (j *Job) rollBack(set *changes.Set) {
	var err error
	j.Tree.Tools.BuiltIn.Reverted()
	if dir := j.Tree.Workspace.Dir(); j.Tree.IsCopy() {
		err = set.Revert(dir)
	} else {
		var outcome undo.Outcome
		outcome, err = undo.Revert(j.Spec.Settings, dir, set)
		for _, note := range outcome.Notes() {
			j.out.Warn("rolled back: " + note)
		}
	}
	if err != nil {
		j.Result.Run.RolledBack = false
		j.Tree.LeaveRecord()
		j.out.Warn("the tree could not be fully restored: " + err.Error())
	} else {
		j.out.ListChanges(j.withEarlier(&changes.Set{}))
	}
}

func (j *Job) noteOutputs(options *Options) {
	output.NoteWritten(j.Spec.Settings, slices.Concat(j.out.Paths(), options.Outputs))
}
