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
		{"openai", strings.ReplaceAll(call+","+result, `"a"`, `"openai_why_a"`), "not sent back"},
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
