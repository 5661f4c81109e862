package vendors_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/schemas"
)

const (
	plainCall  = `{"name":"read","arguments":{"path":"a"}}`
	taggedCall = "<tool_call>" + plainCall + "</tool_call>"
)

func always(reply scripted.Reply) func(*scripted.Request) scripted.Reply {
	return func(*scripted.Request) scripted.Reply { return reply }
}

func TestReasonsThatVoidAReply(t *testing.T) {
	streams := map[string]string{
		"openai": `{"choices":[{"delta":{"content":"Let me look."},"finish_reason":%q}]}` + "\n" + `{"choices":[{"finish_reason":"stop"}]}` + "\n[DONE]",
		"anthropic": `{"type":"content_block_start","content_block":{"type":"text","text":"Let me look."}}
{"type":"message_delta","delta":{"stop_reason":%q}}
{"type":"message_stop"}`,
	}
	for wire, events := range streams {
		for reason, want := range map[string][]any{
			"tool_calls": {providers.BadReply, 6}, "tool_use": {providers.BadReply, 6},
			"error_finish": {providers.BadReply, 6}, "UPSTREAM_TIMEOUT": {providers.BadReply, 6}, "schema_enforcement_failed": {providers.BadReply, 6},
			"model_context_window_exceeded": {providers.ContextOverflow, 1},
		} {
			c := startWith(t, schemas.Profile{Type: wire, ID: "m"}, always(stream(fmt.Sprintf(events, reason))))
			equal(t, []any{c.failure().Failure, len(c.server.Requests())}, want)
		}
	}
}

func TestThoughtsAreNotText(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		for _, native := range []string{"true", "false"} {
			for text, want := range map[string]string{
				"<think>Hm.</think>":                          "",
				"\n<think>Hm. " + taggedCall:                  "",
				"Hm.\n</think>\n\n":                           "",
				"<think>Hm.</think>\n\nYes.":                  "Yes.",
				"Hm. " + taggedCall + " No.</think>Yes.":      "Yes.",
				"<think></think><think>Hm.</think>A <think>.": "A <think>.",
			} {
				c := startWith(t, profile(t, wire+"/m", `"supports_tool_calling":`+native), always(scripted.Reply{Text: text}))
				message := c.step().Message
				equal(t, []any{message.Text(), len(message.Of(providers.Call)), message.Parts[0].Kind, message.Parts[0].Text[:3]}, []any{want, 0, providers.Reasoning, "Hm."})
				c.step()
				c.sent("!Hm.")
				equal(t, c.server.Rejected(), []string(nil))
			}
		}
	})
}

func TestACallInTextIsNoAnswer(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		for _, text := range []string{
			taggedCall, "\n" + taggedCall + "\n" + taggedCall, "<think>Hm.</think>" + taggedCall, "Hm\n</think>\n" + taggedCall,
			plainCall, "```tool_call\n" + plainCall + "\n```", `<tool_call>{"name":"read",`, "<function=read></function>",
			`<｜DSML｜function_calls><｜DSML｜invoke name="read"></｜DSML｜invoke></｜DSML｜function_calls>`,
		} {
			c := startWith(t, schemas.Profile{Type: wire, ID: "m"}, always(scripted.Reply{Text: text}))
			wantError(t, c.failure(), "bad_reply", "supports_tool_calling: false")
		}
		for _, text := range []string{
			"It writes " + taggedCall + " to read.", taggedCall + " is how it reads.", "<tool_call> is the tag for read.",
			"It writes " + taggedCall + " after </think>, always.", "Use <think>a</think> tags.", "It ends with </think>",
			"```xml\n" + taggedCall + "\n```", `{"name":"Ada"}`, "<thinker>", "<th",
		} {
			equal(t, start(t, wire, scripted.Reply{Text: text}).step().Message.Text(), text)
		}
	})
}

func TestWhatIsNotAStreamIsNotRetried(t *testing.T) {
	page := "\ufeff\n<html>Welcome\n\ndata: none\n\n" + strings.Repeat("<p>more</p>\n", 2000)
	for _, p := range []schemas.Profile{
		{Type: "anthropic"}, {Type: "openai"}, {Type: "responses"}, {Type: "gemini"}, {Type: "ollama", SupportsToolCalling: new(false)},
	} {
		for body, want := range map[string]string{page: "Welcome", `{"status":"up","error":null}`: "another format", "OK": "OK"} {
			for _, kind := range []string{"text/event-stream", "text/html"} {
				var requests atomic.Int32
				p.ID, p.BaseURL = "m", serve(t, func(w http.ResponseWriter, _ *http.Request) {
					requests.Add(1)
					w.Header().Set("Content-Type", kind)
					fmt.Fprint(w, body)
				})
				failure := startWith(t, p, scripted.Play()).failure()
				wantError(t, failure, "bad_reply", want)
				wantError(t, failure, "bad_reply", "base URL")
				equal(t, requests.Load(), int32(1))
			}
		}
	}
	c := start(t, "openai", scripted.Reply{Body: ": waiting\n\n"}, scripted.Reply{Body: "\n"}, scripted.Reply{Body: "da"})
	equal(t, c.step().Message.Text(), "All done.")
}

func TestAReplyThatWasNotStreamed(t *testing.T) {
	const function = `{"name":"read","arguments":"{\"path\":\"a\"}"}`
	const candidate = `{"candidates":[{"content":{"parts":[{"text":"Hi"},{"functionCall":{"name":"read","args":{"path":"a"}}},
		{"functionCall":{"name":"read","args":{"path":"a"}}}]},"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":9}}`
	for _, c := range [][2]string{
		{"openai", `{"choices":[{"message":{"content":"Hi","tool_calls":[{"function":` + function + `},{"function":` + function + `}]}}],
			"usage":{"prompt_tokens":9,"completion_tokens":"2"},"error":""}`},
		{"anthropic", `{"type":"message","content":[{"type":"text","text":"Hi"},
			{"type":"tool_use","id":"a","name":"read","input":{"path":"a"}},
			{"type":"tool_use","id":"b","name":"read","input":{"path":"a"}}],"stop_reason":"tool_use","usage":{"input_tokens":9}}`},
		{"responses", `{"object":"response","status":"completed","output":[{"type":"message","content":[{"text":"Hi"}]},
			{"type":"function_call",` + function[1:] + `,{"type":"function_call",` + function[1:] + `],"usage":{"input_tokens":9}}`},
		{"gemini", candidate}, {"gemini", "[" + candidate + "]"},
	} {
		// The first answer breaks off, and is asked for again.
		reply := start(t, c[0], scripted.Reply{Body: c[1][:len(c[1])-2]}, scripted.Reply{Body: "\ufeff \n: keep-alive {\r\n\n:\n" + c[1]}).step()
		calls := reply.Message.Of(providers.Call)
		equal(t, []any{reply.Message.Text(), len(calls), calls[1].Arguments, reply.Usage.InputTokens}, []any{"Hi", 2, `{"path":"a"}`, 9})
	}
}

func TestTextAmongTheEvents(t *testing.T) {
	const said, ended = `{"choices":[{"delta":{"content":"Hi"}}]}` + "\n", `{"choices":[{"finish_reason":"stop"}]}` + "\n"
	for _, events := range []string{": busy\n" + said + "[DONE]", said + "ping\n[DONE]", "Please wait\n" + said + ended + "[DONE]"} {
		equal(t, start(t, "openai", stream(events)).step().Message.Text(), "Hi")
	}
	c := startWith(t, schemas.Profile{Type: "openai", ID: "m"}, always(stream(said+"Bad gateway\n[DONE]")))
	wantError(t, c.failure(), "bad_reply", "Bad gateway")
	gemini := stream(`{"candidates":[{"content":{"parts":[{"text":"Hi"}]},"finishReason":"STOP"}]}` + "\n[DONE]")
	equal(t, start(t, "gemini", gemini).step().Message.Text(), "Hi")
}
