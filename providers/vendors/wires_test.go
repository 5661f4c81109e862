package vendors_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/providers/vendors"
	"github.com/errand/errand/schemas"
)

var wires = []string{"anthropic", "openai", "responses", "gemini"}

const testKey = "test-key-0123456789"

func eachWire(t *testing.T, test func(t *testing.T, wire string)) {
	for _, wire := range wires {
		t.Run(wire, func(t *testing.T) { test(t, wire) })
	}
}

func env(pairs ...string) func(string) string {
	return func(name string) string {
		for pair := range slices.Chunk(pairs, 2) {
			if pair[0] == name {
				return pair[1]
			}
		}
		return ""
	}
}

// chat is a conversation with a scripted model, kept the way the loop keeps one.
type chat struct {
	testing.TB
	server  *scripted.Server
	model   *vendors.Connection
	request providers.Request
	seen    []providers.Progress
}

func start(t testing.TB, wire string, replies ...scripted.Reply) *chat {
	return startWith(t, schemas.Profile{Type: wire, ID: "m"}, scripted.Play(replies...))
}

func startWith(t testing.TB, profile schemas.Profile, script func(*scripted.Request) scripted.Reply, variables ...string) *chat {
	c := &chat{TB: t, server: scripted.Start(script), request: providers.Request{
		System: "Be brief.", CacheKey: "session", Messages: []*providers.Message{providers.UserText("hello")},
		Tools: []providers.Tool{{Name: "read", Description: "Reads a file.",
			Schema: json.RawMessage(`{"type":"object","properties":{"path":{"type":"string"},"limit":{"type":"integer"}},"required":["path"]}`)}},
	}}
	t.Cleanup(c.server.Close)
	c.use(profile, variables...)
	return c
}

func (c *chat) use(profile schemas.Profile, variables ...string) {
	c.Helper()
	if profile.BaseURL == "" {
		profile.BaseURL = c.server.URL
	}
	profile.APIKeyEnv = "KEY"
	var err error
	c.model, err = vendors.Open(profile, vendors.Options{Getenv: env(append(variables, "KEY", testKey, "ERRAND_RETRY_DELAY", "1ms")...)})
	if err != nil {
		c.Fatal(err)
	}
}

func (c *chat) try(ctx context.Context) (*providers.Reply, error) {
	c.seen = nil
	return c.model.Generate(ctx, &c.request, func(p providers.Progress) { c.seen = append(c.seen, p) })
}

// step asks once, and adds the reply and an answer to it to the history.
func (c *chat) step() *providers.Reply {
	c.Helper()
	reply, err := c.try(c.Context())
	if err != nil {
		c.Fatal(err)
	}
	answer := &providers.Message{Role: providers.User}
	for i, call := range reply.Message.Of(providers.Call) {
		answer.Parts = append(answer.Parts, providers.Part{Kind: providers.Result, CallID: call.CallID, Name: call.Name, Text: fmt.Sprint("result ", i)})
	}
	if len(answer.Parts) == 0 {
		answer = providers.UserText("go on")
	}
	// History passes through its stored form, as it does when a session resumes.
	var stored providers.Message
	if data, err := json.Marshal(reply.Message); err != nil || json.Unmarshal(data, &stored) != nil {
		c.Fatalf("the reply cannot be stored: %v", err)
	}
	c.request.Messages = append(c.request.Messages, &stored, answer)
	return reply
}

func (c *chat) failure() *providers.Error {
	c.Helper()
	_, err := c.try(c.Context())
	failure, ok := errors.AsType[*providers.Error](err)
	if !ok {
		c.Fatalf("got %v, want a failed request", err)
	}
	return failure
}

func (c *chat) last() *scripted.Request {
	requests := c.server.Requests()
	return requests[len(requests)-1]
}

func (c *chat) sent(fragments ...string) {
	c.Helper()
	for _, fragment := range fragments {
		absent, negated := strings.CutPrefix(fragment, "!")
		if strings.Contains(string(c.last().Body), absent) == negated {
			c.Errorf("want %s in the request:\n%.3000s", fragment, c.last().Body)
		}
	}
}

func equal(t testing.TB, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func read(path string) scripted.Call {
	return scripted.Call{Name: "read", Arguments: map[string]any{"path": path}}
}

var busyReply = scripted.Reply{Reasoning: "Two files.", Text: "Looking <é>.", Calls: []scripted.Call{read("a"), read("☃")}, InputTokens: 100, CachedTokens: 60}

func TestRoundTrip(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		c := start(t, wire, busyReply)
		reply := c.step()
		equal(t, []any{reply.Stop, reply.Model, reply.Message.Origin, reply.Message.Text()}, []any{providers.StopEnd, wire + "/m", wire + "/m", "Looking <é>."})
		equal(t, reply.Usage, schemas.Tokens{InputTokens: 100, CacheReadTokens: 60, OutputTokens: scripted.OutputTokens})
		equal(t, reply.Message.Of(providers.Reasoning)[0].Text, "Two files.")
		calls := reply.Message.Of(providers.Call)
		equal(t, []string{calls[0].Arguments, calls[1].Arguments}, []string{`{"path":"a"}`, `{"path":"☃"}`})
		var text strings.Builder
		var announced []providers.Part
		for _, p := range c.seen {
			text.WriteString(p.Reasoning + p.Text)
			if p.Call != nil {
				announced = append(announced, *p.Call)
			}
		}
		equal(t, text.String(), "Two files.Looking <é>.")
		equal(t, announced, calls)

		equal(t, c.step().Message.Text(), "All done.")
		last := c.last()
		equal(t, []any{last.System(), last.Text(), last.Tools(), last.Results()}, []any{"Be brief.", "hello", []string{"read"}, []string{"result 0", "result 1"}})
		equal(t, last.Header.Get("X-Api-Key")+last.Header.Get("X-Goog-Api-Key")+strings.TrimPrefix(last.Header.Get("Authorization"), "Bearer "), testKey)
		equal(t, c.server.Rejected(), []string(nil))
	})
}

func TestEachRequestExtendsTheOneBefore(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		c := start(t, wire, busyReply, scripted.Reply{}, scripted.Reply{Text: " \n"}, busyReply, scripted.Reply{Reasoning: "Hm.", Truncated: true})
		var before map[string]any
		var history []map[string]any
		for range 6 {
			c.step()
			request := &scripted.Request{Body: []byte(strings.ReplaceAll(string(c.last().Body), `,"cache_control":{"type":"ephemeral"}`, ""))}
			if before != nil {
				equal(t, request.History()[:len(history)], history)
			}
			history = request.History()
			settings := request.JSON()
			for _, key := range []string{"messages", "input", "contents"} {
				delete(settings, key)
			}
			if before != nil {
				equal(t, settings, before)
			}
			before = settings
		}
		equal(t, c.server.Rejected(), []string(nil))
	})
}

func TestHistoryCrossesVendors(t *testing.T) {
	for _, from := range wires {
		for _, to := range append(wires, "mistral", "deepseek") {
			t.Run(from+" to "+to, func(t *testing.T) {
				c := start(t, from, busyReply, busyReply)
				c.step()
				if from == to {
					return
				}
				c.use(schemas.Profile{Type: to, ID: "other"})
				if to == "mistral" || to == "deepseek" {
					c.request.Messages[1].Parts[2].CallID, c.request.Messages[2].Parts[0].CallID = "functions.read:0", "functions.read:0"
					c.request.Messages[1].Parts[3].CallID, c.request.Messages[2].Parts[1].CallID = "functions.read:1", "functions.read:1"
				}
				c.step()
				c.sent("!Two files.", "result 1")
				if to == "mistral" {
					c.sent("!functions.read")
				}
				if to == "deepseek" {
					c.sent(`"reasoning_content":""`)
				}
				c.step()
				equal(t, c.server.Rejected(), []string(nil))
			})
		}
	}
}

func TestEndings(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		cutOff := scripted.Reply{Calls: []scripted.Call{{Name: "read", Arguments: `{"path":"ha`}}, Truncated: true}
		c := start(t, wire, cutOff, scripted.Calling("read", `{path: oops}`), scripted.Calling("", `[1]`),
			scripted.Reply{Text: "No.", Refusal: true}, scripted.Reply{Text: "Some text.", NoUsage: true})
		equal(t, c.step().Stop, providers.StopLength)
		equal(t, slices.ContainsFunc(c.seen, func(p providers.Progress) bool { return p.Call != nil }), false)
		equal(t, strings.Contains(c.step().Message.Parts[0].Arguments, "{path: oops}"), true)
		c.step()
		refusal := c.step()
		equal(t, []any{refusal.Stop, refusal.Message.Text()}, []any{providers.StopRefusal, "No."})
		usage := c.step().Usage
		equal(t, []bool{usage.Estimated, usage.InputTokens > 0, usage.OutputTokens > 0, usage.CostUSD == nil}, []bool{true, true, true, true})
		equal(t, c.server.Rejected(), []string(nil))
	})
}

func TestBrokenStreamsAreRetried(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		overloaded := `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`
		c := start(t, wire, scripted.Reply{Text: "Half", Cut: true}, scripted.Reply{Status: 529},
			scripted.Reply{Body: "data: " + overloaded + "\n\n"}, scripted.Reply{Body: "data: {\"cut"}, scripted.Reply{Body: "data: {}\n\n" + overloaded})
		equal(t, c.step().Message.Text(), "All done.")
		var causes []providers.Failure
		for _, p := range c.seen {
			if p.Retry != nil {
				failure, _ := errors.AsType[*providers.Error](p.Retry.Cause)
				causes = append(causes, failure.Failure)
			}
		}
		equal(t, causes, []providers.Failure{providers.BadReply, providers.Unavailable, providers.Unavailable, providers.BadReply, providers.Unavailable})
	})
}

func TestPingsDoNotHideAStall(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		c := startWith(t, schemas.Profile{Type: wire, ID: "m"},
			func(*scripted.Request) scripted.Reply { return scripted.Reply{Text: "Half", Stall: true} }, "ERRAND_STALL_TIMEOUT", "50ms")
		equal(t, c.failure().Failure, providers.Stalled)
	})
}

func TestCancellationGivesItsCause(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		c := start(t, wire, scripted.Reply{Text: "Half", Stall: true})
		ctx, cancel := context.WithCancelCause(t.Context())
		cause := errors.New("stopped")
		_, err := c.model.Generate(ctx, &c.request, func(providers.Progress) { cancel(cause) })
		equal(t, err, cause)
	})
}

func TestLargeEvent(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		equal(t, len(start(t, wire, scripted.Reply{Text: strings.Repeat("x", 4<<20)}).step().Message.Text()), 4<<20)
	})
}

func TestMedia(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		media := func(mime, data string) providers.Media {
			return providers.Media{MIME: mime, Name: "it", Data: []byte(data)}
		}
		encoded := func(data string) string { return base64.StdEncoding.EncodeToString([]byte(data)) }
		c := start(t, wire, busyReply)
		c.request.Messages[0].Parts = append(c.request.Messages[0].Parts, providers.Part{Kind: providers.File,
			Media: []providers.Media{media("image/png", "an image"), media("video/mp4", "a film")}})
		c.step()
		results := c.request.Messages[2].Parts
		results[0].Text, results[0].Media = "", []providers.Media{media("application/pdf", "a paper"), media("image/jpeg", "a photo")}
		results[1].Text = ""
		c.step()
		c.sent(encoded("an image"), encoded("a paper"), encoded("a photo"))
		if wire == "gemini" {
			c.sent(encoded("a film"))
		} else {
			c.sent("it (video/mp4, 6 bytes) was left out")
		}
	})
}

func TestAwkwardToolNames(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		c := startWith(t, schemas.Profile{Type: wire, ID: "m"}, func(r *scripted.Request) scripted.Reply { return scripted.Calling(r.Tools()[0], nil) })
		name := "9 servers__" + strings.Repeat("get.thing/", 9)
		c.request.Tools[0].Name = name
		equal(t, c.step().Message.Parts[0].Name, name)
		c.step()
		c.sent("!get.thing")
		equal(t, len(c.last().Tools()[0]), 64)
	})
}

// BenchmarkStep measures one request and reply on loopback, the scripted server's share included.
func BenchmarkStep(b *testing.B) {
	for _, wire := range wires {
		for _, steps := range []int{10, 100, 1000} {
			b.Run(fmt.Sprint(wire, "/", steps), func(b *testing.B) {
				server := scripted.StartWith(func(*scripted.Request) scripted.Reply { return scripted.Reply{Calls: []scripted.Call{read("a")}} }, scripted.Options{Forget: true})
				defer server.Close()
				c := start(b, wire)
				c.use(schemas.Profile{Type: wire, ID: "m", BaseURL: server.URL})
				for range steps {
					c.step()
				}
				for b.Loop() {
					if _, err := c.try(b.Context()); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
