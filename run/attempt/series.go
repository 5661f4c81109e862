package attempt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/errand/errand/run/verify"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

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
	if a.Spec.Candidates > 0 {
		return s.compete(ctx)
	}
	if a.Spec.Attempts == 1 {
		return s.try(ctx, a)
	}
	earlier, notes := a.Conversation.Messages(), s.Turn.Notes
	for number := 1; ; number++ {
		result, again, err := s.tryInCopy(ctx, a, number == a.Spec.Attempts)
		result.Number = number
		if !again {
			return result, err
		}
		a.ID, a.Model = strconv.Itoa(number+1), cmp.Or(a.Models.Escalation, a.Model)
		s.Turn.Notes = append(slices.Clone(notes), failureNote(err, result.Verdict))
		a.Conversation.History.Restart(nil, earlier)
		a.Output.Emit(schemas.Event{
			Type: schemas.AttemptStarted, AttemptID: a.ID, Attempt: number + 1, Model: a.Models.NameOf(a.Model),
			Text: fmt.Sprintf("attempt %d ended with %s after %s", number, schemas.AsError(err).Code, result.Usage.Summary()),
		})
	}
}

// try runs one attempt under checks of its own.
func (s Series) try(ctx context.Context, a Attempt) (Result, error) {
	a.Budget = a.Budget.Part()
	turn, checks := s.Turn, s.Rules.For(a.Tree.ForChecks())
	checks.EmitTo(a.emitter())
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
	result.Verdict, result.Judgement, result.Usage, result.checks = checks.Verdict(), judgement, a.Budget.Usage(), checks
	if err == nil || schemas.AsError(err).Status == schemas.Blocked {
		err = cmp.Or(s.Rules.CheckDenied(a.Output.Denied()), err)
	}
	return result, err
}

// tryInCopy reports whether there is to be another attempt. If not, it applies this one's changes.
func (s Series) tryInCopy(ctx context.Context, a Attempt, last bool) (result Result, again bool, err error) {
	result.Verdict = s.Rules.For(a.Tree.ForChecks()).Verdict()
	t, err := s.openTrial(ctx, &a)
	if err != nil {
		return result, false, err
	}
	defer t.close()
	result, outcome := s.try(ctx, a)
	if err := t.end(ctx); err != nil {
		return result, false, cmp.Or(outcome, err)
	}
	if !last && worthAnotherTry(outcome) {
		result.Verdict.Changes = t.changes
		return result, true, outcome
	}
	return result, false, t.keep(ctx, a, outcome)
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
