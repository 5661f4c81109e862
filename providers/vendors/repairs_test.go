package vendors_test

import (
	"bytes"
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/fallback"
	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/schemas"
)

// refusing returns a script that answers 400 to any request that holds a fragment. A refusal in braces is the whole body.
func refusing(fragment, refusal string) func(*scripted.Request) scripted.Reply {
	return func(r *scripted.Request) scripted.Reply {
		switch {
		case !strings.Contains(r.Path+string(r.Body), fragment):
			return scripted.Reply{Text: "Fine."}
		case strings.HasPrefix(refusal, "{"):
			return scripted.Reply{Status: 400, Body: refusal}
		}
		return scripted.Reply{Status: 400, Text: refusal}
	}
}

func TestRefusedSettingsAreRepairedOnceAndRemembered(t *testing.T) {
	const keys = `"max_output":64000,"generationParams":{"temperature":0.2,"presencePenalty":1,"stopSequences":["END"]}`
	for _, test := range []struct{ name, thinking, refused, refusal, want string }{
		{"openai/m", "", "stream_options", `json: unknown field "stream_options"`, `"temperature"`},
		{"openai/m", "", "stream_options", `{"detail":[{"type":"extra_forbidden","loc":["body","stream_options"],"msg":"Extra inputs are not permitted"}]}`, `"stop"`},
		{"openai/m", "", `"stop"`, "Argument not supported on this model: stop", `"temperature"`},
		{"openai/m", "", "temperature", "Unsupported value: 'temperature' does not support 0.2 with this model. Only the default (1) value is supported.", `"stop"`},
		{"openai/m", "", "max_completion_tokens", "Unrecognized request argument supplied: max_completion_tokens", `"max_tokens":64000`},
		{"deepseek/m", "", `"max_tokens"`, "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.", `"max_completion_tokens":64000`},
		{"openai/m", "high", "reasoning_effort", `"m" does not support thinking`, `"temperature"`},
		{"openai/m", "max", `"max"`, "`reasoning_effort` must be one of `low`, `medium`, or `high`", `"reasoning_effort":"high"`},
		{"openai/gpt-4o", "", "prompt_cache_key", "property 'prompt_cache_key' is unsupported", `"stream_options"`},
		{"openai/claude", "", "cache_control", "Unknown parameter: 'messages[0].content[0].cache_control'.", `"hello"`},
		{"openrouter/m", "none", `"enabled":false`, "Reasoning is mandatory for this endpoint and cannot be disabled.", `!"reasoning"`},
		{"responses/m", "minimal", "minimal", "Unsupported value: 'minimal' is not supported with the 'm' model. Supported values are: 'none', 'low', and 'high'.", `"effort":"low"`},
		{"responses/m", "low", "summary", `{"error":{"message":"Your organization must be verified to generate reasoning summaries.","param":"reasoning.summary","code":"unsupported_value"}}`, `"reasoning":{"effort":"low"}`},
		{"responses/m", "", "include", `{"error":{"message":"Encrypted content is not supported with this model.","param":"include"}}`, `"store":false`},
		{"responses/m", "", "max_output_tokens", "Unsupported parameter: max_output_tokens", `"temperature"`},
		{"anthropic/claude-sonnet-5", "none", "disabled", `"thinking.type.disabled" is not supported for this model. Use "thinking.type.between_tools".`, `"thinking":{"type":"between_tools"}`},
		{"anthropic/m", "low", `"enabled"`, `"thinking.type.enabled" is not supported for this model. Use "thinking.type.adaptive" and "output_config.effort".`, `"thinking":{"type":"adaptive"}`},
		{"anthropic/claude-opus-5", "low", "display", "thinking.adaptive.display: Extra inputs are not permitted", `"thinking":{"type":"adaptive"}`},
		{"anthropic/claude-opus-5", "low", "output_config", "output_config: Extra inputs are not permitted", `"adaptive"`},
		{"anthropic/claude-opus-5", "", "eager", "tools.0.custom.eager_input_streaming: Extra inputs are not permitted", `"input_schema":{"type":"object","properties":{"path"`},
		{"gemini/m", "", "presencePenalty", "Penalty is not enabled for this model", `"temperature"`},
		{"gemini/m", "none", "MINIMAL", "Thinking level MINIMAL is not supported for this model. Please retry with other thinking level.", `"includeThoughts"`},
		{"anthropic/m", "high", "64000", "max_tokens: 64000 > 8192, which is the maximum allowed number of output tokens for claude-3-5-haiku-20241022", `"max_tokens":8192 "budget_tokens":6144`},
		{"openai/m", "", "64000", "max_tokens is too large: 64000. This model supports at most 16,384 completion tokens, whereas you provided 64000.", `:16384`},
		{"openai/m", "", "64000", "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", `:8192`},
		{"openai/m", "", "64000", "'max_tokens' is too large: 64000. This model's maximum context length is 32768 tokens and your request has 900 input tokens", `:8192`},
		{"gemini/m", "", "64000", "it has a maxOutputTokens value of 64000 but the supported range is from 1 (inclusive) to 8193 (exclusive).", `"maxOutputTokens":8192`},
		{"openai/m", "", "chat/completions", "Function tools are not supported for m in /v1/chat/completions. Please use /v1/responses instead.", `"input"`},
		{"responses/m", "", "/responses", "This model is only served by /v1/chat/completions", `"messages"`},
	} {
		t.Run(test.refusal, func(t *testing.T) {
			c := startWith(t, profile(t, test.name, keys), refusing(test.refused, test.refusal))
			c.request.Thinking = test.thinking
			c.step()
			c.sent(strings.Fields(test.want)...)
			equal(t, []int{strings.Count(c.warnings(), "from now on"), len(c.server.Requests())}, []int{1, 2})
			c.step()
			equal(t, []any{c.warnings(), len(c.server.Requests())}, []any{"", 3})
		})
	}
}

func TestOtherRefusalsAreNotRepaired(t *testing.T) {
	for _, refusal := range []string{
		"no", "Invalid request. Please stop and check what you include.", `unknown field "model"`, "Invalid `signature` in `thinking` block",
		"messages.1: reasoning_content must be passed back", "max_tokens: must be a number", "'store' must be true",
	} {
		eachWire(t, func(t *testing.T, wire string) {
			c := startWith(t, profile(t, wire+"/m", `"generationParams":{"stopSequences":["END"]}`), refusing("hello", refusal))
			c.request.Thinking = "low"
			equal(t, []any{c.failure().Failure, len(c.server.Requests()), c.warnings()}, []any{providers.BadRequest, 1, ""})
		})
	}
}

func TestARepairedValueIsNotTriedTwice(t *testing.T) {
	c := startWith(t, profile(t, "openai/m", ""), refusing("hello", "reasoning_effort must be one of low, medium, high"))
	c.request.Thinking = "high"
	equal(t, []any{c.failure().Failure, len(c.server.Requests())}, []any{providers.BadRequest, 3})
}

func TestCurrentOpenAIModelsBehindABaseURL(t *testing.T) {
	c := startWith(t, profile(t, "openai/gpt-6.1-sol", ""), scripted.Play())
	c.step()
	equal(t, []any{c.last().Wire, c.warnings()}, []any{"responses", ""})

	p := profile(t, "openai/gpt-6-sol", "")
	p.BaseURL = serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/responses") {
			http.NotFound(w, r)
		} else {
			c.server.ServeHTTP(w, r)
		}
	})
	c.use(p)
	c.request.Thinking = "none"
	c.step()
	equal(t, []any{c.last().Wire, strings.Contains(c.warnings(), "Chat Completions")}, []any{"openai", true})
	c.request.Thinking = ""
	wantError(t, c.failure(), "bad_request", "/v1/responses")
}

func TestOlderImagesMakeRoom(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		c := startWith(t, schemas.Profile{Type: wire, ID: "m"}, func(r *scripted.Request) scripted.Reply {
			if len(r.Body) > 50_000 {
				return scripted.Reply{Status: 413}
			}
			return scripted.Calling("read", nil)
		})
		for i := range 6 {
			c.step()
			c.request.Messages[len(c.request.Messages)-1].Parts[0].Media = []providers.Media{{MIME: "image/png", Name: fmt.Sprint(i, ".png"), Data: bytes.Repeat([]byte{byte(i)}, 10_000)}}
		}
		c.step()
		c.sent("0.png (image/png", "!5.png (image/png", "BQUFBQUF")
		c.request.Messages = append(c.request.Messages, providers.UserText(strings.Repeat("x", 50_000)))
		equal(t, c.failure().Failure, providers.ContextOverflow)
	})
}

func TestAPolicyBlockGoesToNoOtherModel(t *testing.T) {
	failed := func(code string) scripted.Reply {
		return stream(`{"type":"response.failed","response":{"error":{"code":"` + code + `","message":"Blocked."}}}`)
	}
	for _, test := range []struct {
		wire    string
		reply   scripted.Reply
		refusal bool
	}{
		{"responses", failed("bio_policy"), true},
		{"responses", failed("misalignment_policy_violation"), true},
		{"responses", failed("data_residency_mismatch"), false},
		{"openai", scripted.Reply{Status: 400, Body: `{"error":{"code":"content_filter","message":"Filtered."}}`}, true},
		{"gemini", stream(`{"candidates":[{"finishReason":"ESCALATION"}]}`), true},
		{"gemini", stream(`{"candidates":[{"finishReason":"PUP_LIMITED_DISABLED"}]}`), true},
	} {
		c := start(t, test.wire, test.reply)
		both := fallback.New(fallback.Named{Model: c.model}, fallback.Named{Model: c.model})
		reply, err := both.Generate(t.Context(), &c.request, func(providers.Progress) {})
		if test.refusal {
			equal(t, []any{err, reply.Stop, reply.Message.Text() != ""}, []any{nil, providers.StopRefusal, true})
		} else {
			wantError(t, err, "bad_request", "region")
		}
		equal(t, len(c.server.Requests()), 1)
	}
}

func TestGeminiContinuesAReply(t *testing.T) {
	const usage = `"usageMetadata":{"promptTokenCount":10,"candidatesTokenCount":5}}`
	c := start(t, "gemini", stream(`{"candidates":[{"content":{"parts":[{"text":"One, "}]},"finishReason":"CONTINUATION","continuationToken":"dG9r"}],`+usage),
		stream(`{"candidates":[{"content":{"parts":[{"text":"two."}]},"finishReason":"STOP"}],`+usage))
	reply := c.step()
	c.sent(`"continuationToken":"dG9r"`, "!One")
	equal(t, []any{reply.Message.Text(), reply.Stop, reply.Usage}, []any{"One, two.", providers.StopEnd, schemas.Tokens{InputTokens: 20, OutputTokens: 10}})
}

func TestGeminiResultsHoldTheirImages(t *testing.T) {
	for id, want := range map[string]string{"gemini-3.8-flash": `"parts":[{"inlineData":{"data":"aW1n","mimeType":"image/png"}}],"response"`, "gemini-2.5-pro": `]},{"role":"user","parts":[{"inlineData"`} {
		c := startWith(t, profile(t, "gemini/"+id, ""), scripted.Play(scripted.Calling("read", nil)))
		c.step()
		results := c.request.Messages[2]
		results.Parts[0].Media = []providers.Media{{MIME: "image/png", Data: []byte("img")}}
		results.Parts = append(results.Parts, providers.Part{Kind: providers.Text, Text: "A notice."})
		c.request.Messages = append(c.request.Messages, providers.UserText("Go on."))
		c.step()
		c.sent(want, "A notice.", "Go on.")
	}
}

func TestErrorsNameTheRequest(t *testing.T) {
	for _, reply := range []scripted.Reply{
		{Status: 400, Headers: map[string]string{"Request-Id": "req_1"}},
		{Status: 503, Headers: map[string]string{"X-Amzn-Requestid": "req_1"}},
		{Status: 400, Body: `{"error":{"message":"No."},"request_id":"req_1"}`},
		{Text: "Half", Cut: true, Headers: map[string]string{"X-Request-Id": "req_1"}},
	} {
		failure := startWith(t, profile(t, "anthropic/m", ""), always(reply)).failure()
		wantError(t, failure, string(failure.Failure), "request id req_1")
	}
}

func TestDiscardedRepliesArePriced(t *testing.T) {
	for wire, broken := range map[string]scripted.Reply{
		"anthropic": {Text: "Half", Cut: true, InputTokens: 1000},
		"openai":    stream(`{"choices":[{"delta":{},"finish_reason":"error"}]}` + "\n" + `{"usage":{"prompt_tokens":1000}}` + "\n[DONE]"),
		"responses": stream(`{"type":"response.failed","response":{"error":{"code":"server_error"},"usage":{"input_tokens":1000}}}`),
		"gemini":    stream(`{"candidates":[{"finishReason":"MALFORMED_FUNCTION_CALL"}],"usageMetadata":{"promptTokenCount":1000}}`),
	} {
		c := startWith(t, profile(t, wire+"/m", `"input_cost_per_million":1000,"output_cost_per_million":0`),
			scripted.Play(broken, scripted.Reply{Status: 500}, scripted.Reply{Text: taggedCall, InputTokens: 2000}, scripted.Reply{Text: "Fine.", InputTokens: 4000}))
		cost := *c.step().Usage.CostUSD
		for _, p := range c.seen {
			if p.Discarded != nil {
				equal(t, p.Discarded.Model, wire+"/m")
				cost += *p.Discarded.Usage.CostUSD
			}
		}
		if math.Abs(cost-7) > 1e-9 {
			t.Errorf("%s cost %v, want 7", wire, cost)
		}
	}
}

func TestAModelNewerThanTheCatalogue(t *testing.T) {
	c := startWith(t, profile(t, "anthropic/claude-sonnet-99-1", ""), scripted.Play())
	c.request.Thinking = "high"
	equal(t, []any{c.step().Usage.CostUSD == nil, c.model.Priced, strings.Contains(c.warnings(), "treated like claude-sonnet-")}, []any{true, false, true})
	c.sent(`"adaptive"`, "!budget_tokens")
	c.step()
	equal(t, c.warnings(), "")
}
