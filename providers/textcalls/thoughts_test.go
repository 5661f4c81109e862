package textcalls

import (
	"context"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/errand/errand/providers"
)

func TestStreamedTextIsTheReplysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{thinkOpen, thinkClose, "<", "</th", "<thin", "\n", "a"})).Draw(t, "text"), "")
		model := Thoughts(providers.ModelFunc(func(_ context.Context, _ *providers.Request, progress providers.Notify) (*providers.Reply, error) {
			message := &providers.Message{}
			for rest := text; rest != ""; {
				n := rapid.IntRange(1, len(rest)).Draw(t, "piece")
				progress(providers.Progress{Text: rest[:n]})
				message.Parts, rest = append(message.Parts, providers.Part{Kind: providers.Text, Text: rest[:n]}), rest[n:]
			}
			return &providers.Reply{Message: message}, nil
		}))
		var shown strings.Builder
		reply, _ := model.Generate(t.Context(), &providers.Request{}, func(p providers.Progress) { shown.WriteString(p.Text) })
		if got := reply.Message.Text(); got != shown.String() || strings.HasPrefix(strings.TrimSpace(got), thinkOpen) {
			t.Fatalf("%q became %q, but %q was shown", text, got, &shown)
		}
	})
}
