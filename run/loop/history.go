package loop

import (
	"fmt"
	"slices"

	"github.com/errand/errand/providers"
)

// Journal keeps a history outside memory. A journal that fails reports that by its own means: the run goes on.
type Journal interface {
	Append(messages ...*providers.Message)
	// Restart saves the closing messages and then a new history, all or nothing.
	Restart(closing, fresh []*providers.Message)
}

// History is the messages that a model is shown. It only grows, until it is restarted.
type History struct {
	Messages []*providers.Message
	Journal  Journal // may be nil
	// OnFinished, if set, gets the results so far whenever a call that could change something ends before the rest of its reply.
	OnFinished func(results []providers.Part)
	// Finished is what OnFinished last got in a run that was killed, if that was for the newest message.
	Finished []providers.Part

	paired int // how many messages are known to pair calls with results
	// The provider's count of the last request, and how many messages that request had.
	tokens, tokensAt int
	cleared          cleared
}

// sent returns the messages as requests have them, which is with old results cleared.
func (h *History) sent() []*providers.Message {
	if h.cleared.messages == nil {
		return slices.Clip(h.Messages)
	}
	return slices.Concat(h.cleared.messages, h.Messages[len(h.cleared.messages):])
}

// Append adds messages and saves them.
func (h *History) Append(messages ...*providers.Message) {
	h.Messages = append(h.Messages, messages...)
	if h.Journal != nil {
		h.Journal.Append(messages...)
	}
}

// Restart ends the history with the closing messages, and begins a new one.
func (h *History) Restart(closing, fresh []*providers.Message) {
	*h = History{Messages: slices.Clone(fresh), Journal: h.Journal, OnFinished: h.OnFinished}
	if h.Journal != nil {
		h.Journal.Restart(closing, fresh)
	}
}

// Mend answers the calls that a killed run left open. They are not run again, as they may have had their effect.
func (h *History) Mend() {
	if len(h.Messages) == 0 {
		return
	}
	if open := h.Messages[len(h.Messages)-1].Of(providers.Call); len(open) > 0 {
		results := refuseAll(open, prompt("interrupted"))
		for i, finished := range h.Finished {
			if i < len(results) && finished.CallID == results[i].CallID {
				results[i] = finished
			}
		}
		h.Append(&providers.Message{Role: providers.User, Parts: results})
	}
	h.Finished = nil
}

func (h *History) checkPairing() error {
	open, err := providers.OpenCalls(h.Messages[h.paired:])
	if err != nil {
		return fmt.Errorf("the history is broken: %w", err)
	}
	if len(open) > 0 {
		return fmt.Errorf("the history is broken: call %s has no result", open[0].CallID)
	}
	h.paired = len(h.Messages)
	return nil
}

func (h *History) counted(tokens int) {
	if tokens > 0 {
		h.tokens, h.tokensAt = tokens, len(h.Messages)
	}
}

// contextSize is the size of the next request in tokens: counted as far as a provider has, and guessed from there.
func (l *Loop) contextSize() int {
	h := l.History
	if h.tokens == 0 {
		return l.Request.EstimateTokens() + estimate(h.sent())
	}
	return h.tokens + estimate(h.Messages[h.tokensAt:])
}

func estimate(messages []*providers.Message) (tokens int) {
	for _, message := range messages {
		tokens += message.EstimateTokens()
	}
	return tokens
}
