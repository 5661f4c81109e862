package textcalls

import (
	"strings"
	"testing"
)

// Tildes stand for backticks.
var leakedCalls = []string{
	"call\n<invoke name=\"edit\">\n<parameter name=\"text\">a</parameter>\n</invoke>",
	"<function_calls>\n<invoke name=\"other\">\n</invoke>\n</function_calls>\n<result>ok</result>\nThat is done.",
	"<minimax:tool_call>\n<invoke name=\"edit\"></invoke></minimax:tool_call>",
	"<tool_call>edit\n<arg_key>text</arg_key>\n<arg_value>a</arg_value>\n</tool_call>",
	"<seed:tool_call><function=edit><parameter=text>half",
	`<|tool_calls_section_begin|><|tool_call_begin|>functions.edit:0<|tool_call_argument_begin|>{"n":1}<|tool_call_end|>`,
	"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>edit<｜tool▁sep｜>{}<｜tool▁call▁end｜>",
	`<｜DSML｜invoke name="edit">`,
	`Here goes.[TOOL_CALLS]edit[ARGS]{"n":1}`,
	`<|channel|>commentary to=functions.edit <|constrain|>json<|message|>{"n":1}`,
	`<|python_tag|>{"name":"edit","parameters":{"n":1}}`,
	`<|tool_call>call:edit{text:<|"|>a<|"|>}<tool_call|>`,
	`call:default_api:edit{text:a}`,
	`[edit(text="a")]`,
	"~~~tool_code\nprint(default_api.edit(text='a'))\n~~~",
	"<edit>\n<text>a</text>\n</edit>",
	`[Tool call: edit {"n":1}]`,
	"Action: edit\nAction Input: a",
	"*** Begin Patch\n*** Add File: v\n+2\n*** End Patch",
	"apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: v\n+2\n*** End Patch\nEOF",
	"<｜tool▁call▁begin｜>function<｜tool▁sep｜>edit\n~~~json\n{\"n\": 1}\n~~~<｜tool▁call▁end｜>",
	`1. Edit it.[TOOL_CALLS]edit{"n":1}`,
}

func TestLeaked(t *testing.T) {
	for _, text := range leakedCalls {
		if text = "The file needs a change.\n\n" + strings.ReplaceAll(text, "~", "`"); !Leaked(text, tools) {
			t.Errorf("missed %q", text)
		}
	}
	for _, text := range []string{
		"It writes <tool_call>" + written + "</tool_call> to edit.",
		"<tool_call> is the tag for edit.",
		"The parser now reads ~<invoke name=\"edit\">~",
		"It reads this:\n~~~xml\n<invoke name=\"edit\">\n</invoke>\n~~~",
		"~~~json\n" + written + "\n~~~\nThat is the format.",
		"It said:\n> <tool_call>" + written + "</tool_call>",
		"See the manual.\n[function calls: a guide](docs/calls.md)",
		"The type is now Promise<Function>",
		"It printed <function main at 0x7f> (twice)",
		`{"name": "edit", "lines": 4}`,
		"The format is:\n\n    <tool_call>" + written + "</tool_call>\n\nThat is all.",
		"It knows:\n- <tool_call>\n- [TOOL_CALLS]\n- <|python_tag|>",
		"It knows:\n<tool_call>\n[TOOL_CALLS]\n<|python_tag|>",
		"It knows:\n1. Qwen: <tool_call>" + written + "</tool_call>",
		"A patch starts with *** Begin Patch and ends with *** End Patch.",
		"- [x] edit(text) is fixed (in a.go)",
	} {
		if text = strings.ReplaceAll(text, "~", "`"); Leaked(text, tools) {
			t.Errorf("took %q for a call", text)
		}
	}
}

func FuzzLeaked(f *testing.F) {
	for _, text := range leakedCalls {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		Leaked(text, tools)
		IsCall(EndingOf(text).Block, tools)
		if quoted := "> " + strings.ReplaceAll(text, "\n", "\n> "); Leaked(quoted, tools) {
			t.Errorf("took %q for a call", quoted)
		}
	})
}
