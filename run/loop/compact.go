package loop

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/schemas"
)

// Shares of the context window.
const (
	fullShare       = 0.8  // compact past this
	safetyNetShare  = 0.95 // or past this, when the model is meant to compact for itself
	recentShare     = 0.2  // the latest steps are kept whole up to this
	summaryShare    = 0.1
	transcriptShare = 0.5 // of the summarizer's window
)

const (
	bytesPerToken = 4
	// leastWindow is assumed of a model whose window is not known, when a summary is asked for.
	leastWindow = 32_000
)

// Compactor says how a history is kept inside the context window.
type Compactor struct {
	// Window is in tokens. If it is 0, only a provider's refusal brings compaction.
	Window int
	// PriceRisesAbove, if set, is the size past which every token costs more. The history is kept below it too.
	PriceRisesAbove int
	// Summarizer writes the summaries. If it is nil or fails, old steps are listed without their output.
	Summarizer       providers.Model
	SummarizerWindow int
	// Restart, if set, lets the model compact for itself.
	Restart  *Restart
	Clearing Clearing
}

// makeRoom clears old results, and compacts a history that is still about to fill the window.
func (l *Loop) makeRoom(ctx context.Context) error {
	full := fullShare
	if l.Compactor.Restart != nil {
		full = safetyNetShare
	}
	window := l.Compactor.Window
	if step := l.Compactor.PriceRisesAbove; step > 0 && step < share(window, full) && l.Compactor.Restart == nil {
		window, full = step, safetyNetShare
	}
	nears := func(limit int, part float64) bool { return limit > 0 && l.contextSize() >= share(limit, part) }
	if l.clearOldResults(nears(window, full) || nears(l.Compactor.PriceRisesAbove, safetyNetShare)); !nears(window, full) {
		return nil
	}
	_, err := l.compact(ctx, window)
	return err
}

// compact replaces old steps with a summary, so that the history sits well inside window.
// It does nothing if that would gain little, as when the task itself fills the window.
func (l *Loop) compact(ctx context.Context, window int) (shrunk bool, err error) {
	messages := l.History.Messages
	cut := cutPoint(messages, share(window, recentShare))
	tasks := l.tasksIn(messages[:cut], window)
	if estimate(messages[:cut])-estimate(tasks) <= share(window, summaryShare) {
		return false, nil
	}
	return true, l.summarize(ctx, tasks, cut, window)
}

// Summarize replaces the whole history with its first task and a summary.
func (l *Loop) Summarize(ctx context.Context) error {
	messages := l.History.Messages
	if len(messages) < 2 {
		return nil
	}
	window := cmp.Or(l.Compactor.Window, max(estimate(messages), leastWindow))
	return l.summarize(ctx, l.tasksIn(messages, window), len(messages), window)
}

func (l *Loop) summarize(ctx context.Context, tasks []*providers.Message, cut, window int) error {
	before, messages := l.contextSize(), l.History.Messages
	summary, err := l.writeSummary(ctx, messages[:cut], tasks, window)
	if err != nil {
		return err
	}
	fresh := slices.Concat(tasks, []*providers.Message{providers.UserText(prompt("summary", summary))}, l.runningNote(ctx))
	for _, message := range messages[cut:] {
		// Signed reasoning is bound to the history before it, and would now be refused.
		fresh = append(fresh, withoutSignatures(message))
	}
	l.startAfresh(nil, fresh, before)
	return nil
}

func (l *Loop) startAfresh(closing, fresh []*providers.Message, before int) {
	l.History.Restart(closing, fresh)
	ResetAll(l.Tools)
	l.Emit(schemas.Event{Type: schemas.Compacted, Text: fmt.Sprintf("from about %d tokens to %d", before, l.contextSize())})
}

// cutPoint returns where the whole steps that fit in room begin.
func cutPoint(messages []*providers.Message, room int) int {
	cut := len(messages)
	for i := len(messages) - 1; i > 0; i-- {
		room -= messages[i].EstimateTokens()
		if room < 0 {
			break
		}
		if messages[i].Role == providers.Assistant {
			cut = i
		}
	}
	return cut
}

// tasksIn returns the messages that are kept word for word: the current task, the session's first if it is short,
// and the instructions that were loaded on the way.
func (l *Loop) tasksIn(dropped []*providers.Message, window int) (tasks []*providers.Message) {
	if first := dropped[0]; first != l.task && first.EstimateTokens() <= share(window, recentShare) {
		tasks = append(tasks, first)
	}
	var current []*providers.Message
	if slices.Contains(dropped, l.task) {
		current = append([]*providers.Message{l.task}, l.notes...)
	}
	return slices.Concat(tasks, l.lastingIn(dropped, slices.Concat(tasks, current), window), current)
}

func (l *Loop) writeSummary(ctx context.Context, dropped, kept []*providers.Message, window int) (string, error) {
	limit := share(window, summaryShare) * bytesPerToken
	room := share(min(window, cmp.Or(l.Compactor.SummarizerWindow, window)), transcriptShare) * bytesPerToken
	steps := text.Ends(transcript(dropped, max(200, 2*room/len(dropped))), room)
	asked := false
	for _, system := range []string{prompt("summarize"), prompt("summarize") + "\n\n" + prompt("summarize_shorter")} {
		if l.Compactor.Summarizer == nil || !l.Budget.affords(l.forecast(len(steps)/bytesPerToken)) {
			break
		}
		reply, err := l.aside(ctx, l.Compactor.Summarizer, system, steps)
		asked = true
		if ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
		if err != nil || reply.Stop == providers.StopRefusal {
			break
		}
		// What remains to be done comes last in a summary, so one that was cut off lacks what matters most.
		if trimRunaways(reply) || reply.Stop == providers.StopLength {
			continue
		}
		if summary := strings.TrimSpace(reply.Message.Text()); summary != "" {
			return text.Ends(l.Masker.Mask(summary), limit), nil
		}
		break
	}
	if asked {
		l.Emit(schemas.Event{Type: schemas.Warning,
			Text: "the model wrote no whole summary, so old steps were kept as a list without their output"})
	}
	// A copy of what is kept would be carried from each list to the next.
	dropped = slices.DeleteFunc(slices.Clone(dropped), func(message *providers.Message) bool { return hasText(kept, message.Text()) })
	return text.Ends(transcript(dropped, 100), limit), nil
}

// transcript renders messages as text, with tool arguments and output cut to limit bytes each.
func transcript(messages []*providers.Message, limit int) string {
	var out strings.Builder
	for _, message := range messages {
		for _, part := range message.Parts {
			switch part.Kind {
			case providers.Text:
				fmt.Fprintf(&out, "[%s] %s\n", message.Role, part.Text)
			case providers.Call:
				fmt.Fprintf(&out, "[call] %s %s\n", part.Name, text.Ends(part.Arguments, limit))
			case providers.Result:
				fmt.Fprintf(&out, "[result] %s\n", text.Ends(part.Text, limit))
			}
		}
	}
	return out.String()
}

func share(whole int, part float64) int { return int(float64(whole) * part) }
