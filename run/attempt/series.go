package attempt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/undo"
	"github.com/errand/errand/run/verify"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/copies"
	"github.com/errand/errand/schemas"
)

// applyWait bounds the move of an attempt's changes to the tree, which also follows a timeout or a signal.
const applyWait = 2 * time.Minute

// Series is the attempts at one task.
type Series struct {
	First Attempt
	Turn  Turn
	Rules *verify.Rules
	Judge *Judge
	// Tracking says what counts as a change.
	Tracking changes.Options
}

// Run tries the task until an attempt completes, fails in a way that another would not mend, or is the last.
// A single attempt works in the tree itself. Otherwise each works in a fresh copy, and only the last one's changes reach the tree.
func (s Series) Run(ctx context.Context) (Result, error) {
	a := s.First
	if a.Spec.Attempts == 1 {
		return s.try(ctx, a)
	}
	earlier, notes := a.Conversation.Messages(), s.Turn.Notes
	for number := 1; ; number++ {
		result, again, err := s.tryInCopy(ctx, a, number == a.Spec.Attempts)
		if result.Number = number; !again {
			return result, err
		}
		a.ID, a.Model = strconv.Itoa(number+1), cmp.Or(a.Models.Escalation, a.Model)
		s.Turn.Notes = append(slices.Clone(notes), failureNote(err, result.Verdict))
		a.Conversation.History.Restart(nil, earlier)
		a.Output.Emit(schemas.Event{
			Type: schemas.AttemptStarted, AttemptID: a.ID, Attempt: number + 1, Model: a.Model.Profile.Name(),
			Text: fmt.Sprintf("attempt %d ended with %s after %s", number, schemas.AsError(err).Code, result.Usage.Summary()),
		})
	}
}

// try runs one attempt under checks of its own.
func (s Series) try(ctx context.Context, a Attempt) (Result, error) {
	a.Budget = a.Budget.Part()
	turn, checks := s.Turn, s.Rules.For(a.Tree.ForChecks())
	var judgement *schemas.Judgement
	var look secondLook
	if a.Spec.Mutants > 0 {
		look.watch(&turn)
	}
	if !a.Spec.Plan {
		defer checks.Follow()()
		turn.Notes, turn.News = append(checks.Notes(), turn.Notes...), checks.News
		turn.Check = func(ctx context.Context, answer string) error {
			verdict, err := checks.Run(a.Output.As(ctx, "verify"))
			if err == nil {
				judgement, err = s.Judge.Review(ctx, a, verdict.Changes, answer)
			}
			if err == nil {
				err = look.offer(verdict, answer)
			}
			return err
		}
	}
	result, err := a.Run(ctx, turn)
	err = look.settle(ctx, a, turn, checks, &result, err)
	result.Verdict, result.Judgement, result.Usage = checks.Verdict(), judgement, a.Budget.Usage()
	if err == nil || schemas.AsError(err).Status == schemas.Blocked {
		err = cmp.Or(s.Rules.CheckDenied(a.Output.Denied()), err)
	}
	return result, err
}

// tryInCopy reports whether there is to be another attempt. If not, it applies this one's changes.
func (s Series) tryInCopy(ctx context.Context, a Attempt, last bool) (result Result, again bool, err error) {
	result.Verdict = s.Rules.For(a.Tree.ForChecks()).Verdict()
	home := a.Tree
	fresh, err := home.Copies().Get(ctx)
	if err != nil {
		return result, false, err
	}
	defer fresh.Release()
	if a.Tree, err = home.env.Open(fresh); err != nil {
		return result, false, err
	}
	defer a.Tree.Close()
	home.trial.Store(a.Tree.Workspace)
	defer home.trial.Store(nil)
	a.Tools = a.Tree.Tools
	a.Tree.SetMode(home.Workspace.Mode())
	a.Tree.Track(s.Tracking)

	result, outcome := s.try(ctx, a)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), applyWait)
	defer cancel()
	if err := a.Tree.Workspace.Quiesce(); err != nil {
		return result, false, cmp.Or(outcome, err)
	}
	set, err := a.Tree.Changes(ctx)
	if err != nil {
		return result, false, cmp.Or(outcome, err)
	}
	a.Tree.WarnOfServerWrites(ctx)
	if !last && worthAnotherTry(outcome) {
		result.Verdict.Changes = set
		return result, true, outcome
	}
	a.Tree.WarnOfLostEdits(a.Output.Edited(), set)
	// Whatever has changed in the tree so far is someone else's work, so tracking starts again.
	if !home.prepared {
		home.Untrack()
		home.Track(home.tracking)
	}
	a.Conversation.StartApplying()
	err = apply(ctx, a.Spec, set, home)
	if err == nil && (outcome == nil || !a.Spec.RollbackOnFailure) {
		if failure := carryGit(ctx, fresh, home); failure != nil {
			err = schemas.Fail(schemas.Blocked, "edited_since", "the files were changed, but the attempt's commits are not in the repository: %v", failure).
				Fix("commit the changes yourself")
		}
	}
	if outcome != nil && err != nil {
		a.Output.Warn(err.Error())
	}
	return result, false, cmp.Or(outcome, err)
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

func worthAnotherTry(err error) bool {
	outcome := schemas.AsError(err)
	return outcome != nil && outcome.Status.TaskNotDone() && outcome.Code != "denied" // --fail-on-denied holds for the whole run.
}

func failureNote(failure error, verdict verify.Verdict) string {
	output := ""
	if check := verdict.Verification; check != nil && !check.Passed && !verdict.Unseen {
		output = check.Output
	}
	return promptText("attempt", failure, cmp.Or(verify.ListFiles(verdict.Changes.Files), "none"), output)
}

// apply makes an attempt's changes in the tree that it was copied from. It overwrites nothing that someone else changed meanwhile.
func apply(ctx context.Context, s spec.Spec, set *changes.Set, to *Tree) error {
	if set.Empty() {
		return nil
	}
	dir := to.Workspace.Dir()
	if edited := set.ApplyConflicts(dir); len(edited) > 0 {
		failure := schemas.Fail(schemas.Blocked, "edited_since", "the changes were not applied, because these files changed during the run: %s", strings.Join(edited, ", "))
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
		return schemas.Setup("copy_failed", "cannot apply the attempt's changes to the workspace: %v", err).Fix("changes lists what was applied")
	}
	return nil
}
