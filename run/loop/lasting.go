package loop

import (
	"context"
	"slices"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/internal/text"
)

// lastingShare is how much of the window may go to what outlives a compaction word for word, besides the task.
const lastingShare = 0.15

// lastingCalls returns the calls whose results are instructions, by their ids.
func (l *Loop) lastingCalls(messages []*providers.Message) map[string]providers.Part {
	calls := map[string]providers.Part{}
	for _, message := range messages {
		for _, part := range message.Parts {
			if part.Kind == providers.Call && l.Lasting != nil && l.Lasting(part) {
				calls[part.CallID] = part
			}
		}
	}
	return calls
}

// lastingIn returns the instructions among the dropped messages that are not among the kept ones. If they do not all fit, the newest win.
func (l *Loop) lastingIn(dropped, kept []*providers.Message, window int) (lasting []*providers.Message) {
	carried, _, _ := strings.Cut(prompt("kept", "\x00", ""), "\x00")
	calls, room := l.lastingCalls(dropped), share(window, lastingShare)
	for _, message := range slices.Backward(dropped) {
		for _, part := range slices.Backward(message.Parts) {
			if call, loaded := calls[part.CallID]; loaded && part.Kind == providers.Result && !part.Failed {
				part.Text = prompt("kept", call.Name+" "+text.Clip(call.Arguments, 200), part.Text)
			} else if message.Role != providers.User || part.Kind != providers.Text ||
				!strings.HasPrefix(part.Text, carried) && (l.Lasting == nil || !l.Lasting(part)) {
				continue
			}
			again := providers.UserText(part.Text)
			if size := again.EstimateTokens(); size <= room && !hasText(kept, part.Text) && !hasText(lasting, part.Text) {
				lasting, room = append(lasting, again), room-size
			}
		}
	}
	slices.Reverse(lasting)
	return lasting
}

func hasText(messages []*providers.Message, text string) bool {
	return text != "" && slices.ContainsFunc(messages, func(message *providers.Message) bool { return message.Text() == text })
}

// runningNote reminds a model that has lost its history of the commands that it left running.
func (l *Loop) runningNote(ctx context.Context) []*providers.Message {
	if running := l.running(ctx); running != "" {
		return []*providers.Message{providers.UserText(prompt("running", running))}
	}
	return nil
}

func (l *Loop) running(ctx context.Context) string {
	if l.Running == nil {
		return ""
	}
	return l.Masker.Mask(strings.Join(l.Running(ctx), "; "))
}
