package vendors_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/providers/textcalls"
	"github.com/errand/errand/schemas"
)

// stream returns a reply with one event for each line.
func stream(lines string) scripted.Reply {
	return scripted.Reply{Body: "data: " + strings.ReplaceAll(lines, "\n", "\n\ndata: ") + "\n\n"}
}

// deltas returns a Chat Completions reply with one delta for each line, and no finish reason.
func deltas(lines string) scripted.Reply {
	return stream(`{"choices":[{"delta":` + strings.ReplaceAll(lines, "\n", "}]}\n"+`{"choices":[{"delta":`) + "}]}\n[DONE]")
}

func (c *chat) warnings() (all string) {
	for _, p := range c.seen {
		all += p.Warning
	}
	return all
}

func TestChatDialectsComeBackAsTheyCame(t *testing.T) {
	const call = `{"tool_calls":[{"id":"a","function":{"name":"read","arguments":"{}"}}]}`
	for name, test := range map[string][2]string{
		"empty reasoning": {`{"reasoning_content":""}` + "\n" + call, `"reasoning_content":""`},
		"reasoning":       {`{"reasoning":"Hm"}` + "\n" + call, `"reasoning":"Hm"`},
		"chunks":          {`{"content":[{"type":"thinking","thinking":[{"type":"text","text":"Hm"}]},{"type":"text","text":"So"}]}`, `[{"thinking":[{"text":"Hm","type":"text"}],"type":"thinking"},{"text":"So","type":"text"}]`},
		"details": {`{"reasoning_details":[{"type":"reasoning.text","text":"H"}]}
{"reasoning_details":[{"type":"reasoning.text","text":"m","signature":"S"},{"type":"reasoning.encrypted","data":"D"}]}`,
			`[{"signature":"S","text":"Hm","type":"reasoning.text"},{"data":"D","type":"reasoning.encrypted"}]`},
		"signed call":      {`{"tool_calls":[{"function":{"name":"read"},"extra_content":{"google":{"thought_signature":"S"}}}]}`, `"extra_content":{"google":{"thought_signature":"S"}}`},
		"object arguments": {`{"tool_calls":[{"function":{"name":"read","arguments":{"path":"a"}}}]}`, `"arguments":"{\"path\":\"a\"}"`},
		"one index":        {call + "\n" + strings.Replace(call, `"a"`, `"b"`, 1), `result 1`},
		"no ids":           {strings.ReplaceAll(call+"\n"+call, `"id":"a",`, ""), `result 1`},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, "openai", deltas(test[0]), deltas(test[0])) // the second repeats the first one's ids
			c.step()
			c.step()
			c.step()
			c.sent(test[1])
		})
	}
}

func TestInterleavedCallsAreAnnouncedInOrder(t *testing.T) {
	c := start(t, "openai", deltas(`{"tool_calls":[{"index":0,"id":"a","function":{"name":"write","arguments":"{\"n\""}}]}
{"tool_calls":[{"index":1,"id":"b","function":{"name":"read","arguments":"{}"}}]}
{"tool_calls":[{"index":0,"function":{"arguments":":1}"}}]}`))
	equal(t, c.step().Message.Parts[0].Arguments, `{"n":1}`)
	if at := slices.IndexFunc(c.seen, func(p providers.Progress) bool { return p.Call != nil }); at >= 0 {
		equal(t, c.seen[at].Call.Name, "write")
	}
}

func TestNativeSearchResumesAPausedTurn(t *testing.T) {
	c := startWith(t, profile(t, "anthropic/m", `"input_cost_per_million":0,"output_cost_per_million":0`), scripted.Play(
		stream(`{"type":"content_block_start","index":0,"content_block":{"type":"server_tool_use","id":"s1","name":"web_search","input":{}}}
{"type":"content_block_delta","index":0,"delta":{"partial_json":"{\"query\":\"go\"}"}}
{"type":"content_block_stop","index":0}
{"type":"message_delta","delta":{"stop_reason":"pause_turn"},"usage":{"input_tokens":10,"output_tokens":1}}
{"type":"message_stop"}`),
		stream(`{"type":"content_block_start","index":0,"content_block":{"type":"web_search_tool_result","tool_use_id":"s1","content":[]}}
{"type":"content_block_start","index":1,"content_block":{"type":"text","text":"Found."}}
{"type":"content_block_delta","index":1,"delta":{"citation":{"encrypted_index":"E"}}}
{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"input_tokens":20,"output_tokens":2}}
{"type":"message_stop"}`)))
	c.request.WebSearch = c.model.NativeSearch
	reply := c.step()
	c.sent("web_search_20250305", `"input":{"query":"go"}`)
	equal(t, []any{reply.Message.Text(), len(reply.Message.Of(providers.Call)), reply.Usage},
		[]any{"Found.", 0, schemas.Tokens{InputTokens: 30, OutputTokens: 3, CostUSD: new(0.01)}})
	c.step()
	c.sent("server_tool_use", "web_search_tool_result", `"citations":[{"encrypted_index":"E"}]`)
}

func TestRefusedReasoningIsDroppedForGood(t *testing.T) {
	c := startWith(t, profile(t, "anthropic/m", ""), func(r *scripted.Request) scripted.Reply {
		switch {
		case r.Index == 0:
			return scripted.Reply{Reasoning: "Old thought.", Text: "One."}
		case strings.Contains(string(r.Body), "Old thought."):
			return scripted.Reply{Status: 400, Text: "This block is bound to a different conversation."}
		}
		return scripted.Reply{Reasoning: "New thought.", Text: "Two."}
	})
	c.step()
	c.step()
	equal(t, strings.Contains(c.warnings(), "reasoning"), true)
	c.step()
	c.sent("New thought.", "One.")
	equal(t, len(c.server.Requests()), 4)
}

func TestRefusedImageIsLeftOut(t *testing.T) {
	refusal := scripted.Reply{Status: 400, Text: "Could not process image"}
	c := start(t, "openai", refusal, scripted.Reply{Text: "Fine."}, refusal)
	c.request.Messages[0].Parts[0].Media = []providers.Media{{MIME: "image/png", Name: "a.png", Data: []byte("junk")}}
	c.step()
	c.sent("a.png (image/png, 4 bytes) was left out", "!image_url")
	equal(t, c.failure().Failure, providers.BadRequest)
}

func TestRefusedSchemas(t *testing.T) {
	const schema = `{"$defs":{"id":{"type":["string","null"],"format":"odd"}},"oneOf":[
		{"properties":{"a":{"$ref":"#/$defs/id"}},"required":["a"]},{"properties":{"b":{"anyOf":[{"type":"object"},{"type":"null"}]}},"required":["b"]}]}`
	for _, test := range []struct{ refused, message, want, warning string }{
		{"oneOf", "Invalid schema", `"anyOf":[{"type":"object"},{"type":"null"}]`, ""},
		{"$defs", "Invalid schema", `"a":{"anyOf":[{"format":"odd","type":"string"},{"type":"null"}]}`, ""},
		{`"format":"odd"`, "tools.1.custom.input_schema: bad", `must match this JSON Schema`, "db__find"},
		{"db__find", "Invalid schema for function 'db__find': cannot read it", `"read"`, "db__find was left out"},
	} {
		eachWire(t, func(t *testing.T, wire string) {
			c := startWith(t, schemas.Profile{Type: wire, ID: "m"}, func(r *scripted.Request) scripted.Reply {
				if strings.Contains(string(r.Body), test.refused) {
					return scripted.Reply{Status: 400, Text: test.message}
				}
				return scripted.Reply{Text: "Fine."}
			})
			c.request.Tools = append(c.request.Tools, providers.Tool{Name: "db__find", Schema: json.RawMessage(schema)})
			c.step()
			c.sent(test.want, string(c.request.Tools[0].Schema))
			if got := c.warnings(); !strings.Contains(got, test.warning) || test.warning == "" && got != "" {
				t.Errorf("warned %q, want %q", got, test.warning)
			}
			before := len(c.server.Requests())
			c.step()
			equal(t, []any{len(c.server.Requests()), c.warnings()}, []any{before + 1, ""})
		})
	}
}

func TestTextCalls(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		broken := scripted.Reply{Text: "```tool_call\n{name: read}\n```"}
		c := startWith(t, profile(t, wire+"/m", `"supports_tool_calling":false`), scripted.Play(broken,
			scripted.Reply{Text: "Use `x`.\n```tool_call\n{\"name\":\"read\",\"arguments\":{\"path\":\"a\",\"limit\":\"5\"}}\n```"}, broken, broken, broken))
		equal(t, c.step().Message.Parts[0].Name, textcalls.Malformed)
		equal(t, []any{c.last().Tools(), strings.Contains(c.last().System(), "read: Reads a file.")}, []any{[]string(nil), true})
		call := c.step().Message.Of(providers.Call)[0]
		c.sent("not one valid JSON object", "{name: read}")
		equal(t, []string{call.Name, call.Arguments}, []string{"read", `{"limit":5,"path":"a"}`})
		var shown strings.Builder
		for _, p := range c.seen {
			shown.WriteString(p.Text)
		}
		equal(t, shown.String(), "Use `x`.\n")
		c.step()
		c.sent(`result 0`)
		c.step()
		c.step()
		_, err := c.try(t.Context())
		outcome, _ := errors.AsType[*schemas.Error](err)
		equal(t, outcome.Status, schemas.Stuck)
		c.request.Messages = append(c.request.Messages, providers.UserText("try again"))
		equal(t, c.step().Message.Text(), "All done.")
	})
}
