package workspace

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/errand/errand/run/workspace/policy"
	"github.com/errand/errand/schemas"
)

// The kinds of action that the gate judges, as a Denial names them.
const (
	ActionRead    = "read"
	ActionWrite   = "write"
	ActionCommand = "command"
	ActionNetwork = "network"
	ActionTool    = "tool"
)

// Approver asks a person whether an action may go ahead.
type Approver func(context.Context, Approval) (Decision, error)

// Approval is the question.
type Approval struct {
	Tool, CallID, Action, Target string
	Edit                         *schemas.Edit // for a write whose content is known
}

// Decision is the answer.
type Decision int

// AllowAlways covers, for the rest of the session, all writes in the workspace, or the same command, address or tool.
const (
	Deny Decision = iota
	AllowOnce
	AllowAlways
)

// Caller is the tool call on whose behalf the gate is asked.
type Caller struct {
	Tool, CallID string
	OnDenied     func(schemas.Denial)
}

type callerKey struct{}

// WithCaller returns a context whose refusals are reported to caller.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerOf returns the caller that WithCaller set, or the zero value.
func CallerOf(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}

// DeniedError is a refusal. Its text is written for the model.
type DeniedError struct{ schemas.Denial }

func (e *DeniedError) Error() string {
	text := fmt.Sprintf("denied: %s %s: %s.", e.Action, e.Target, strings.TrimSuffix(e.Reason, "."))
	if e.Flag != "" {
		text += " Only the user can allow it, with " + e.Flag + "."
	}
	return text
}

// Refuse reports a denial to the context's caller and returns it as a *DeniedError.
func (w *Workspace) Refuse(ctx context.Context, denial schemas.Denial) error {
	caller, mask := CallerOf(ctx), w.options.Masker.Mask
	if denial.Tool == "" {
		denial.Tool = caller.Tool
	}
	denial.Target, denial.Reason, denial.Flag = mask(denial.Target), mask(denial.Reason), mask(denial.Flag)
	if caller.OnDenied != nil {
		caller.OnDenied(denial)
	}
	return &DeniedError{denial}
}

func (w *Workspace) refuse(ctx context.Context, action, target, reason, flag string) error {
	return w.Refuse(ctx, schemas.Denial{Action: action, Target: target, Reason: reason, Flag: flag})
}

// Check is the gate for a network request, and for a call of an outside tool that is not marked read-only.
// What changes in the tree until ctx ends counts as that tool's doing.
func (w *Workspace) Check(ctx context.Context, action, target string) error {
	mode, permissions := w.Mode(), w.options.Permissions
	switch action {
	case ActionNetwork:
		return w.checkURL(ctx, target)
	case ActionTool:
		if mode == schemas.ReadOnly && !slices.Contains(permissions.Tools, target) {
			return w.refuse(ctx, action, target, policy.ReadOnlyRun+", and the tool is not marked so", "--tools "+target)
		}
		if mode == schemas.Ask {
			if err := w.approve(ctx, Approval{Action: action, Target: target}, policy.FlagWorkspace); err != nil {
				return err
			}
		}
		return cmp.Or(w.changeUntilEnd(ctx), w.watchOriginal(ctx))
	}
	return fmt.Errorf("the gate has no rule for the action %q", action)
}

// approve asks the approver. flag is what would make asking needless.
func (w *Workspace) approve(ctx context.Context, question Approval, flag string) error {
	scope := [2]string{question.Action, question.Target}
	if question.Action == ActionWrite {
		scope[1] = ""
	}
	if _, granted := w.always.Load(scope); granted {
		return nil
	}
	if w.options.Approver == nil {
		return w.refuse(ctx, question.Action, question.Target, "it needs approval, and there is nobody to ask", flag)
	}
	caller, mask := CallerOf(ctx), w.options.Masker.Mask
	question.Tool, question.CallID, question.Target = caller.Tool, caller.CallID, mask(question.Target)
	if edit := question.Edit; edit != nil {
		edit.After = mask(edit.After)
		if edit.Before != nil {
			edit.Before = new(mask(*edit.Before))
		}
	}
	decision, err := w.options.Approver(ctx, question)
	switch {
	case err != nil:
		return fmt.Errorf("asking for approval: %w", err)
	case decision == AllowAlways:
		w.always.Store(scope, true)
	case decision != AllowOnce:
		return w.refuse(ctx, question.Action, question.Target, "the user declined", flag)
	}
	return ctx.Err()
}
