package textcalls

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
)

var tools = []providers.Tool{{Name: "edit", Schema: json.RawMessage(
	`{"properties":{"text":{"type":"string"},"n":{"type":["integer","null"]},"all":{"type":"boolean"},"list":{"anyOf":[{"type":"array"}]}}}`)}}

const written = `{"name": "edit", "arguments": {"n": 1}}`

// Tildes stand for backticks. The outcome is the prose, then each call.
var cases = map[string]string{
	"So:\n~~~tool_call\n" + written + "\n~~~\nThen.":                                                 "So:\nThen.|" + `edit{"n":1}`,
	"~~~tool_call\n" + written:                                                                       `|edit{"n":1}`,
	"<tool_call>" + written + "\n<tool_call>" + written + "</tool_call>":                             `|edit{"n":1}|edit{"n":1}`,
	`<tool_call>{"name":"edit","parameters":"{\"n\":\"2\"}"}</tool_call>`:                            `|edit{"n":2}`,
	"<tool_call>" + written + "</tool_call>\n<tool_result name=\"edit\">\nok\n<tool_call>" + written: `|edit{"n":1}`,
	"<tool_call>\n<function=edit>\n<parameter=text>\n  42\n\n</parameter>\n<parameter=n>\n7\n</parameter><parameter=all>True</parameter><parameter=list>[1]</parameter>\n</function>\n</tool_call>": `|edit{"all":true,"list":[1],"n":7,"text":"  42\n"}`,
	`<|DSML|function_calls><|DSML|invoke name="edit"><|DSML|parameter name="text">1<|DSML|parameter><|DSML|parameter name="x">2</|DSML|parameter></|DSML|invoke>`:                                   `|edit{"text":"1","x":2}`,

	"maybe <tool_call>" + written + "</tool_call> no.</think>Nothing to do.":  "Nothing to do.",
	"maybe <tool_call>{edit}</tool_call> no.</think>Nothing to do.":           "Nothing to do.",
	"~~~tool_call\n" + written + "\n~~~\n> or not</think>No.":                 "No.",
	"<tool_call>" + written + "</tool_call> or <tool_call>{ no</think>No.":    "No.",
	"I use <tool_call> tags.\n</think>\n\n<tool_call>" + written:              `|edit{"n":1}`,
	"<tool_call>" + written + "</tool_call>\n</think>\n<tool_call>" + written: `|edit{"n":1}`,
	`<tool_call>{"name":"edit","arguments":{"text":"a.</think>\n> b"}}`:       `|edit{"text":"a.</think>\n> b"}`,
	"> Edit it.\n<tool_call>" + written:                                       "> Edit it.\n|" + `edit{"n":1}`,
	"~a~ > b <tool_call>" + written:                                           "`a` > b |" + `edit{"n":1}`,

	"<tool_call>" + written + "</tool_call> It strips </think> tags.":            "|malformed_call",
	`<tool_call>{"name":"edit","arguments":{"text":"a".</think>b"}}</tool_call>`: "|malformed_call",
	"<tool_call>{oops}</tool_call><tool_call>" + written:                         "|malformed_call",
	"<tool_call>" + written + "}</tool_call>":                                    "|malformed_call",
	`<tool_call>{"name":"edit","n":1}`:                                           "|malformed_call",
	"<tool_result name=\"edit\">\nok\n</tool_result>\nIt is done.":               "|malformed_call",
	"<function=edit><parameter=text>half":                                        "|malformed_call",
	`<｜DSML｜invoke name="edit"><｜DSML｜parameter name="text">half`:                "|malformed_call",
	"~~~json\n" + written + "\n~~~":                                              "|malformed_call",
}

func TestParse(t *testing.T) {
	for text, want := range cases {
		_, got, calls := parse(strings.ReplaceAll(text, "~", "`"), tools)
		for _, call := range calls {
			if got += "|" + call.Name; call.Name != Malformed {
				got += call.Arguments
			}
		}
		if got != want {
			t.Errorf("%s\ngot  %s\nwant %s", text, got, want)
		}
	}
}

func TestSamplesNeverRun(t *testing.T) {
	for _, text := range []string{
		"Like this:\n~~~json\n" + written + "\n~~~",
		"Like this:\n~~~\n" + written + "\n~~~",
		`{"command": "ls"}`,
		"It said:\n> <tool_call>" + written + "</tool_call>\nI ignored that.",
		"It said:\n  >> <tool_call>\n  >> " + written + "\n  >> </tool_call>",
		"- > <function=edit></function>",
		"> ~~~tool_call\n> " + written + "\n> ~~~",
		"Reasoning ends at </think> or ~</think>~.\n~~~\n</think>\n~~~",
		"<think>I could write <tool_call>" + written + "</tool_call></think>No need.",
		"Write ~<tool_call>" + written + "</tool_call>~ to call.",
		"~~~xml\n<tool_call>" + written + "</tool_call>\n~~~",
		"~~~~md\n~~~tool_call\n" + written + "\n~~~\n~~~~\nSee?",
	} {
		text = strings.ReplaceAll(text, "~", "`")
		if _, prose, calls := parse(text, tools); prose != text || calls != nil {
			t.Errorf("%s\ngave %q and %v", text, prose, calls)
		}
	}
}

func TestWhatIsWrittenIsRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOf(rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"\n", fence, qwenOpen, qwenClose, "12", " "})))
		arguments := string(wire.JSON(wire.Object{"text": strings.Join(pieces.Draw(t, "text"), ""), "n": rapid.Int().Draw(t, "n")}))
		format := rapid.SampledFrom([]Format{Fenced, QwenXML, DSML}).Draw(t, "format")
		_, prose, calls := parse("First.\n"+format.write("edit", arguments), tools)
		if prose != "First.\n" || len(calls) != 1 || calls[0].Arguments != arguments {
			t.Fatalf("got %q and %v, want %s", prose, calls, arguments)
		}
	})
}

func FuzzParse(f *testing.F) {
	for text := range cases {
		f.Add(strings.ReplaceAll(text, "~", "`"))
	}
	f.Fuzz(func(t *testing.T, text string) {
		thought, prose, calls := parse(text, tools)
		if calls == nil && prose != text[thought:] {
			t.Errorf("lost text: %q", prose)
		}
		for _, call := range calls {
			if !json.Valid([]byte(call.Arguments)) {
				t.Errorf("bad arguments: %s", call.Arguments)
			}
		}
	})
}
