package loop

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/schemas"
)

const (
	restartName = "compact_conversation"
	// maxRestartRetries is how many bad calls to it may come before a good one.
	maxRestartRetries = 3
)

// Restart is compaction by the model's own call, as a profile's compaction block sets it up.
type Restart struct {
	schemas.Compaction
	// Render returns the first message of the new history.
	Render func(arguments json.RawMessage, dialog []*providers.Message) (string, error)
}

type restarts struct{ done, retries int }

func (r *Restart) tool() providers.Tool {
	return providers.Tool{Name: restartName, Description: r.ToolDescription, Schema: r.InputSchema}
}

func (r *Restart) calledIn(wanted []providers.Part) bool {
	return r != nil && slices.ContainsFunc(wanted, func(call providers.Part) bool { return call.Name == restartName })
}

// urgeRestart puts a warning before the first result of each step past the threshold.
func (l *Loop) urgeRestart(results []providers.Part) {
	restart, window := l.Compactor.Restart, l.Compactor.Window
	if restart == nil || window == 0 {
		return
	}
	if size := l.contextSize(); size >= share(window, restart.AutoTriggerThreshold) {
		results[0].Text = prompt("restart_now", size*100/window) + "\n\n" + results[0].Text
	}
}

func (l *Loop) restart(ctx context.Context, wanted []providers.Part) error {
	restart := l.Compactor.Restart
	var arguments json.RawMessage
	err := errors.New(prompt("restart_alone"))
	if len(wanted) == 1 {
		err = (&Tool{Tool: restart.tool()}).decode(l.Masker.Mask(wanted[0].Arguments), &arguments)
	}
	if err != nil {
		l.History.Append(l.answerAll(wanted, err.Error(), true))
		if l.restarts.retries++; l.restarts.retries > maxRestartRetries {
			return schemas.Fail(schemas.Stuck, "compaction_failed", "the model keeps calling %s wrongly: %v", restartName, err).
				Fix("simplify the profile's compaction.inputSchema, or remove the block to compact automatically")
		}
		return nil
	}

	first, err := restart.Render(arguments, l.History.Messages)
	if l.restarts.done >= restart.MaxAutoCompactionRestarts {
		err = schemas.Fail(schemas.BudgetExhausted, "max_compactions", "the budget of compactions (%d) is spent", l.restarts.done).
			Fix("raise the profile's compaction.maxAutoCompactionRestarts")
	}
	if err != nil {
		l.History.Append(l.answerAll(wanted, prompt("not_run", err.Error()), true))
		return err
	}
	l.restarts = restarts{done: l.restarts.done + 1}
	closing := l.answerAll(wanted, "The conversation was compacted.", false)
	fresh := append([]*providers.Message{providers.UserText(l.Masker.Mask(first))}, l.notes...)
	fresh = slices.Concat(fresh, l.lastingIn(l.History.Messages, fresh, cmp.Or(l.Compactor.Window, leastWindow)), l.runningNote(ctx))
	l.startAfresh([]*providers.Message{closing}, fresh, l.contextSize())
	return nil
}

// answerAll gives every call the same result, without running any.
func (l *Loop) answerAll(wanted []providers.Part, text string, failed bool) *providers.Message {
	results := refuseAll(wanted, text)
	for i, call := range wanted {
		results[i].Failed = failed
		l.Emit(schemas.Event{Type: schemas.ToolStarted, Call: l.describe(call)})
		l.Emit(schemas.Event{Type: schemas.ToolFinished, Call: l.describe(call), Outcome: &schemas.Outcome{OK: !failed, Output: text}})
	}
	return &providers.Message{Role: providers.User, Parts: results}
}
