package loop

import (
	"fmt"
	"slices"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/schemas"
)

const (
	// keptSteps is how many of the latest steps always keep their results.
	keptSteps = 8
	// A result under leastResultBytes is hardly longer than the line that would replace it.
	leastResultBytes = 500
	// A batch under leastBatchTokens saves too little to risk that the model needs a step to read something again.
	leastBatchTokens = 16_000
)

// Clearing says how old tool results are replaced in requests by a line that names their file. The stored history keeps them.
type Clearing struct {
	// Save puts a result where the model can read it, and returns the path. If it is nil, nothing is cleared.
	Save func(content string) (string, error)
	// CacheRead and CacheWrite are the prices of a token that is read from the provider's cache, and of one that is not, in any one unit.
	CacheRead, CacheWrite float64
}

// cleared is what a history knows of its cleared results.
type cleared struct {
	// messages are sent in place of the history's first ones.
	messages []*providers.Message
	// upTo is how many messages have had their results cleared.
	upTo int
	// paid is what the results that could be cleared have cost since the last batch.
	paid float64
	// cached is false until this history has been sent, and until then a batch costs nothing.
	cached bool
}

// clearOldResults clears a batch once keeping it has cost as much as writing the cache again will.
// That is the cheapest rule when nobody knows how long the run will go on. If urgent, it ignores the prices.
func (l *Loop) clearOldResults(urgent bool) {
	state, prices := &l.History.cleared, l.Compactor.Clearing
	cached := state.cached
	state.cached = true
	if prices.Save == nil {
		return
	}
	end, saving := startOfKeptSteps(l.History.Messages), 0
	// The calls of the first results are one message further back.
	lasting := l.lastingCalls(l.History.Messages[max(0, min(state.upTo, end)-1):end])
	clearable := func(part providers.Part) bool {
		_, lasts := lasting[part.CallID]
		return !lasts && l.isClearable(part)
	}
	for _, message := range l.History.Messages[min(state.upTo, end):end] {
		for _, part := range message.Parts {
			if clearable(part) {
				saving += len(part.Text) / bytesPerToken
			}
		}
	}
	perStep := float64(saving) * prices.CacheRead
	state.paid += perStep
	if saving < leastBatchTokens {
		return
	}
	rewrite := float64(estimate(l.History.sent())-saving) * (prices.CacheWrite - prices.CacheRead)
	if urgent || !cached || state.paid >= rewrite && perStep*float64(l.Budget.stepsLeft()) >= rewrite {
		l.clear(end, clearable)
	}
}

func startOfKeptSteps(messages []*providers.Message) int {
	steps := 0
	for i, message := range slices.Backward(messages) {
		if message.Role == providers.Assistant {
			if steps++; steps == keptSteps {
				return i
			}
		}
	}
	return 0
}

// isClearable spares media, which a text file cannot hold, and a sub-task's answer, which is a summary already.
func (l *Loop) isClearable(part providers.Part) bool {
	if part.Kind != providers.Result || len(part.Text) < leastResultBytes || len(part.Media) > 0 {
		return false
	}
	tool := l.tool(part.Name)
	return tool == nil || tool.Kind != Think
}

// clear replaces the results before end.
func (l *Loop) clear(end int, clearable func(providers.Part) bool) {
	h, before, count := l.History, l.contextSize(), 0
	messages := slices.Clone(h.sent())
	for i := h.cleared.upTo; i < end; i++ {
		if !slices.ContainsFunc(messages[i].Parts, clearable) {
			continue
		}
		shorter := &providers.Message{Role: messages[i].Role, Parts: slices.Clone(messages[i].Parts)}
		for j, part := range shorter.Parts {
			if !clearable(part) {
				continue
			}
			// A result that cannot be saved stays as it is.
			if path, err := l.Compactor.Clearing.Save(part.Text); err == nil {
				shorter.Parts[j].Text = prompt("cleared", path)
				count++
			}
		}
		messages[i] = shorter
	}
	h.cleared.upTo, h.cleared.paid = end, 0
	if count == 0 {
		return
	}
	for i, message := range messages {
		if message.IsBoundToHistory() {
			messages[i] = withoutSignatures(message)
		}
	}
	h.cleared.messages, h.tokens = messages, 0
	l.spending.lastCost, l.spending.lastSize = 0, 0 // The next request is forecast at the full price.
	l.Emit(schemas.Event{Type: schemas.Compacted, Text: fmt.Sprintf("from about %d tokens to %d, by moving %s to files",
		before, l.contextSize(), text.Count(count, "old result"))})
}

// withoutSignatures returns a message whose reasoning and native data go back to no model.
func withoutSignatures(message *providers.Message) *providers.Message {
	if message.Origin == "" {
		return message
	}
	return &providers.Message{Role: message.Role, Parts: message.Parts}
}
