package attempt

import (
	"context"
	"encoding/json"

	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/verify"
	"github.com/errand/errand/schemas"
)

// secondLook gives the survivors of --mutants to the model once. That is an offer, so work that had passed does not fail for it.
type secondLook struct {
	// accepted is nil until the survivors have been sent. The answer and the output came with that work.
	accepted *verify.Verdict
	answer   string
	output   json.RawMessage
}

// watch has the turn show each output that passes its checks.
func (l *secondLook) watch(turn *Turn) {
	check := turn.checkOutput
	turn.checkOutput = func(ctx context.Context, a Attempt, output json.RawMessage) (_ json.RawMessage, err error) {
		if check != nil {
			output, err = check(ctx, a, output)
		}
		if l.accepted == nil {
			l.output = output
		}
		return output, err
	}
}

// offer returns a *loop.Rejection the first time that accepted work has survivors.
func (l *secondLook) offer(verdict verify.Verdict, answer string) error {
	feedback := verdict.Survivors()
	if feedback == "" || l.accepted != nil {
		return nil
	}
	l.accepted, l.answer = &verdict, answer
	return &loop.Rejection{Feedback: feedback, Outcome: schemas.Fail(schemas.VerifyFailed, "attention", "the tests miss planted faults")}
}

// settle takes a turn that ended after the offer without the model's last word. It completes if its code is still what had passed,
// and the checks pass on its tests as they stand.
func (l *secondLook) settle(ctx context.Context, a Attempt, turn Turn, checks *verify.Checks, result *Result, outcome error) error {
	failure := schemas.AsError(outcome)
	if failure == nil || l.accepted == nil || ctx.Err() != nil || failure.Code == "blocked" || failure.Status == schemas.InternalError {
		return outcome
	}
	if !checks.HasSourceOf(ctx, *l.accepted) || turn.Check(ctx, l.answer) != nil {
		return outcome
	}
	result.Answer, result.Output = l.answer, l.output
	a.Output.Warn("the work had passed, but the model did not finish strengthening its tests: " + failure.Message)
	return nil
}
