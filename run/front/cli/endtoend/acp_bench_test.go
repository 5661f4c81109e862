package endtoend

import (
	"slices"
	"testing"
	"time"

	"github.com/errand/errand/providers/scripted"
)

// BenchmarkEditorFirstToken reports the median time from a client's prompt until the model has the request,
// and until the client has the first token. The model answers at once, and its own time is included.
func BenchmarkEditorFirstToken(b *testing.B) {
	asked := make(chan time.Time, 1)
	d := newDeskWith(b, scripted.StartWith(func(*scripted.Request) scripted.Reply {
		asked <- time.Now()
		return scripted.Reply{Text: "Hello there."}
	}, scripted.Options{Forget: true}))
	e, id := d.open()
	var toModel, toToken []time.Duration
	for b.Loop() {
		if len(toToken)%20 == 19 { // keep the history at an ordinary length
			e.say(id, "/clear")
		}
		started := time.Now()
		prompt := e.begin(id, "Hello")
		e.update("agent_message_chunk")
		toToken = append(toToken, time.Since(started))
		toModel = append(toModel, (<-asked).Sub(started))
		e.reply(prompt)
	}
	for unit, times := range map[string][]time.Duration{"ms-to-model": toModel, "ms-to-token": toToken} {
		slices.Sort(times)
		b.ReportMetric(times[len(times)/2].Seconds()*1000, unit)
	}
}
