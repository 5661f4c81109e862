package loop

import (
	"testing"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/schemas"
)

func TestLeaksAndAnswers(t *testing.T) {
	const arguments = `{"path": "a {", "limit": 2}`
	const call = `{"name": "read", "arguments": ` + arguments + `}`
	fenced := func(code string) string { return "```json\n" + code + "\n```" }
	l := &Loop{task: providers.UserText("Fix the JSON parser in a.json.")}
	l.Request.Tools = []providers.Tool{{Name: "read", Schema: []byte(`{"properties": {"path": {}, "limit": {}}, "required": ["path"]}`)}}
	for reply, want := range map[string]leak{
		call:                              sureLeak,
		"[" + call + "]":                  sureLeak,
		call + "}":                        sureLeak,
		"<tools>\n" + call + "\n</tools>": sureLeak,
		fenced(call):                      sureLeak,
		"It needs a look.\n\n" + call:     sureLeak,
		"Let me read it like this:\n" + fenced(call): sureLeak,
		"```xml\n<function=read>\n</function>\n```":  sureLeak,
		arguments: sureLeak,
		"We need to look at the file." + arguments: sureLeak,
		"Calling tool read with " + arguments:      sureLeak,

		"It needs a look.\n" + fenced(call):                              maybeLeak,
		"Reading the file:\n" + fenced(call):                             maybeLeak,
		"Here is the patch:\n```\n*** Begin Patch\n*** Add File: v\n```": maybeLeak,
		fenced(arguments):                       maybeLeak,
		"I changed the default to " + arguments: maybeLeak,

		"A valid body looks like this:\n\n" + fenced(call):          noLeak,
		"The format is:\n\n    <tool_call>" + call + "</tool_call>": noLeak,
		"The setting is: " + arguments:                              noLeak,
		fenced(call) + "\nThat is the format.":                      noLeak,
		`{"path": "a", "owner": "b"}`:                               noLeak,
		`{"limit": 2}`:                                              noLeak,
		"I sent " + call + " and got {}":                            noLeak,
	} {
		if got := l.leakIn(reply); got != want {
			t.Errorf("%q: got %d, want %d", reply, got, want)
		}
	}
	l.task = providers.UserText("Which file is it? Answer in JSON.")
	if got := l.leakIn(arguments); got != maybeLeak {
		t.Errorf("JSON that the task asked for: got %d", got)
	}
	l.Output, _ = schemas.Compile([]byte(`{"required": ["path"]}`))
	if got := l.leakIn(arguments); got != noLeak {
		t.Errorf("an output that matches its schema: got %d", got)
	}
}
