package vendors

import (
	"math"
	"strings"
	"testing"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/schemas"
)

func TestRenewingTheCacheSendsTheSamePromptAndCountsIt(t *testing.T) {
	// The stream has no closing events, so the request must return at its first event.
	const start = `data: {"type":"message_start","message":{"usage":{"input_tokens":0,"cache_read_input_tokens":1000,` +
		`"cache_creation_input_tokens":300,"cache_creation":{"ephemeral_1h_input_tokens":100},"output_tokens":1}}}` + "\n\n"
	server := scripted.Start(scripted.Play(scripted.Reply{Text: "Yes."}, scripted.Reply{Body: start}))
	defer server.Close()
	model, err := Open(schemas.Profile{
		Type: "anthropic", ID: "claude-sonnet-5-6", BaseURL: server.URL, MaxOutput: 777, InputCostPerMillion: new(1e6), OutputCostPerMillion: new(0.0),
		CacheReadCostPerMillion: new(1e5), CacheWriteCostPerMillion: new(1.25e6),
	}, Options{Getenv: func(name string) string { return map[string]string{"ANTHROPIC_API_KEY": "made-up"}[name] }})
	if err != nil || model.CacheLife == 0 {
		t.Fatal(err)
	}
	var reply *providers.Reply
	for _, onlyCache := range []bool{false, true} {
		request := &providers.Request{Messages: []*providers.Message{providers.UserText("x")}, Thinking: "low", OnlyCache: onlyCache}
		if reply, err = model.Generate(t.Context(), request, func(providers.Progress) {}); err != nil {
			t.Fatal(err)
		}
	}
	sent := server.Requests()
	if want := strings.Replace(string(sent[0].Body), "777", "1", 1); string(sent[1].Body) != want || math.Abs(*reply.Usage.CostUSD-(100+250+200)) > 1e-6 {
		t.Errorf("sent %s for $%v", sent[1].Body, *reply.Usage.CostUSD)
	}
}
