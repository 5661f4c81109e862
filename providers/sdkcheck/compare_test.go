package sdkcheck

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/providers/vendors"
	"github.com/errand/errand/schemas"
)

// The conversation: a prompt with an image, reasoning with two calls, one more call, and an answer.
const (
	system      = "Be brief."
	prompt      = "Compare <a> & ☃."
	description = "Reads a file."
	output      = "line 1\n\"line 2\""
	key         = "made-up-key"
	limit       = 4000
	steps       = 3
)

var (
	image      = []byte("not really a PNG")
	image64    = base64.StdEncoding.EncodeToString(image)
	properties = map[string]any{"path": map[string]any{"type": "string"}}
	schema     = map[string]any{"type": "object", "properties": properties, "required": []string{"path"}}
)

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

// compare holds the conversation through an SDK, which gets the server's URL, and then as the model name.
func compare(t *testing.T, name, version, reasoning string, sdk func(url string)) {
	read := func(path string) scripted.Call {
		return scripted.Call{Name: "read", Arguments: map[string]any{"path": path}}
	}
	hold := func(client func(url string)) []*scripted.Request {
		server := scripted.Start(scripted.Play(
			scripted.Reply{Reasoning: reasoning, Text: "Looking.", Calls: []scripted.Call{read("a"), read("☃")}},
			scripted.Reply{Text: "One more.", Calls: []scripted.Call{read("b")}}))
		defer server.Close()
		client(server.URL + version)
		if len(server.Requests()) != steps {
			t.Fatalf("got %d requests; refused: %v", len(server.Requests()), server.Rejected())
		}
		return server.Requests()
	}
	theirs, ours := hold(sdk), hold(func(url string) { errand(t, name, url) })
	for step := range steps {
		if diff := cmp.Diff(essentials(theirs[step]), essentials(ours[step])); diff != "" {
			t.Errorf("request %d (-SDK +errand):\n%s", step+1, diff)
		}
	}
}

// serverKey is the random part of the scripted server's ids.
var serverKey = regexp.MustCompile(`_[A-Z2-7]{10}`)

func essentials(request *scripted.Request) map[string]any {
	masked := &scripted.Request{Body: serverKey.ReplaceAll(request.Body, []byte("_"))}
	found := map[string]any{"path": request.Path, "body": masked.JSON()}
	for _, name := range []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key", "Anthropic-Version", "Content-Type"} {
		found[name] = request.Header.Get(name)
	}
	return found
}

func errand(t *testing.T, name, url string) {
	profile := must(vendors.Parse(name))
	profile.BaseURL, profile.APIKeyEnv, profile.GenerationParams = url, "KEY", schemas.GenerationParams{MaxGenerationTokens: limit}
	model := must(vendors.Open(profile, vendors.Options{Getenv: func(name string) string { return map[string]string{"KEY": key}[name] }}))
	first := providers.UserText(prompt)
	first.Parts = append(first.Parts, providers.Part{Kind: providers.File, Media: []providers.Media{{MIME: "image/png", Data: image}}})
	request := &providers.Request{System: system, Thinking: "low", CacheKey: "session", Messages: []*providers.Message{first},
		Tools: []providers.Tool{{Name: "read", Description: description, Schema: must(json.Marshal(schema))}}}
	for range steps {
		reply := must(model.Generate(t.Context(), request, func(providers.Progress) {}))
		results := &providers.Message{Role: providers.User}
		for _, call := range reply.Message.Of(providers.Call) {
			results.Parts = append(results.Parts, providers.Part{Kind: providers.Result, CallID: call.CallID, Name: call.Name, Text: output})
		}
		request.Messages = append(request.Messages, reply.Message, results)
	}
}
