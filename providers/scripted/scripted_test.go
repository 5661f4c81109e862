package scripted

import (
	"strings"
	"testing"
)

func TestRefusesWhatProvidersRefuse(t *testing.T) {
	const call = `{"role":"assistant","tool_calls":[{"type":"function","id":"a","function":{"arguments":"{}"}}]}`
	const result, user = `{"role":"tool","tool_call_id":"a","content":"ok"}`, `{"role":"user","content":"hi"}`
	for _, test := range [][3]string{
		{"openai", call + "," + result, ""},
		{"openai", call, "has no result"},
		{"openai", call + "," + user + "," + result, "has no result"},
		{"openai", result, "has no tool call"},
		{"openai", call + "," + result + "," + call + "," + result, "not unique"},
		{"openai", strings.Replace(call, "{}", "{", 1) + "," + result, "not a JSON object"},
		{"openai", strings.ReplaceAll(call+","+result, `"a"`, `"openai_why_a_0"`), "not sent back"},
		{"anthropic", `{"role":"user","content":[]}`, "non-empty"},
		{"anthropic", `{"role":"user","content":[{"type":"text","text":" "}]}`, "non-empty"},
		{"anthropic", `{"role":"assistant","content":[{"type":"thinking","thinking":"x","signature":"y"}]}`, "signature"},
		{"gemini", `{"role":"model","parts":[{"functionCall":{"name":"f","args":{}}}]},{"role":"user","parts":[{"functionResponse":{"name":"f"}}]}`, "thought_signature"},
	} {
		request := &Request{Wire: test[0], Body: []byte(`{"max_tokens":1,"messages":[` + test[1] + `]}`)}
		if got := request.fault(); !strings.Contains(got, test[2]) || (got == "") != (test[2] == "") {
			t.Errorf("%s: got %q, want %q", test[1], got, test[2])
		}
	}
}

func TestRefusesWhatCurrentModelsRefuse(t *testing.T) {
	const user = `"messages":[{"role":"user","content":"hi"}],`
	for _, test := range [][3]string{
		{"anthropic", user + `"model":"claude-sonnet-5-6","thinking":{"type":"disabled"}`, "not supported"},
		{"anthropic", user + `"model":"claude-sonnet-5-6","tool_choice":{"type":"any"}`, "forced"},
		{"anthropic", user + `"model":"claude-sonnet-4-6","temperature":1,"top_p":1`, "both"},
		{"anthropic", `"model":"claude-opus-5-6","messages":[{"role":"assistant","content":[{"type":"thinking","thinking":"x","signature":"` + sign("anthropic", "x") + `.y"}]}]`, "bound"},
		{"openai", user + `"model":"gpt-6.1-sol","tools":[]`, "/v1/responses"},
		{"openai", user + `"model":"openai/gpt-oss-120b","reasoning_effort":"none"`, "Supported values"},
		{"responses", user + `"model":"gpt-5.1","reasoning":{"effort":"minimal"}`, "Supported values"},
		{"gemini", `"contents":[{"role":"model","parts":[{"functionCall":{"name":"f","args":{}},"thoughtSignature":"skip_thought_signature_validator"}]},
			{"role":"user","parts":[{"functionResponse":{"name":"f"}},{"text":"a notice"}]}]`, "model turn"},
	} {
		request := &Request{Wire: test[0], Body: []byte(`{"max_tokens":1,` + test[1] + `}`)}
		if got := request.fault(); !strings.Contains(got, test[2]) {
			t.Errorf("%s: got %q, want %q", test[1], got, test[2])
		}
	}
}
