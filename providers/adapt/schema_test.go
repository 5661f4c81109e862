package adapt

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/errand/errand/providers"
)

var shapes = []struct {
	form         form
	schema, want string
}{
	{asWritten, `{"type":"object","required":["b"],"properties":{"b":{"const":1.0},"a":{}}}`, `{"type":"object","required":["b"],"properties":{"b":{"const":1.0},"a":{}}}`},
	{asWritten, ``, `{"properties":{},"type":"object"}`},
	{asWritten, `{"allOf":[{"properties":{"a":{}},"required":["a"]},{"$ref":"#"}]}`, `{"properties":{"a":{}},"required":["a"],"type":"object"}`},
	{asWritten, `{"anyOf":[{"properties":{"k":{"const":1}},"required":["k","a"]},{"properties":{"k":{"const":2}},"required":["k"]}]}`,
		`{"description":"Give one of these sets of arguments: [[\"k\",\"a\"],[\"k\"]]","properties":{"k":{"anyOf":[{"const":1},{"const":2}]}},"required":["k"],"type":"object"}`},
	{simplified, `{"properties":{"$id":{"type":"array"},"tree":{"$ref":"#/$defs/t"}},"$defs":{"t":{"items":{"$ref":"#/$defs/t"}}}}`,
		`{"properties":{"$id":{"items":{},"type":"array"},"tree":{"items":{}}},"type":"object"}`},
	{asWritten, `{"type":"string"}`, "does not describe an object"},
	{asWritten, `{} x`, "not a JSON object"},
}

func TestShape(t *testing.T) {
	for _, test := range shapes {
		tool, err := shape(providers.Tool{Schema: json.RawMessage(test.schema)}, test.form)
		if err == nil && string(tool.Schema) != test.want || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s\ngot  %s %v\nwant %s", test.schema, tool.Schema, err, test.want)
		}
	}
}

func TestReferencesCannotExplode(t *testing.T) {
	var definitions strings.Builder
	for i := range 64 {
		fmt.Fprintf(&definitions, `,"%d":{"anyOf":[{"$ref":"#/$defs/%d"},{"$ref":"#/$defs/%[2]d"}]}`, i, i+1)
	}
	tool, err := shape(providers.Tool{Schema: json.RawMessage(`{"properties":{"a":{"$ref":"#/$defs/0"}},"$defs":{"64":{}` + definitions.String() + `}}`)}, simplified)
	if err != nil || len(tool.Schema) > 100_000 {
		t.Errorf("got %d bytes, %v", len(tool.Schema), err)
	}
}

func FuzzShape(f *testing.F) {
	for _, test := range shapes {
		f.Add(test.schema)
	}
	f.Fuzz(func(t *testing.T, schema string) {
		for form := range leftOut {
			if tool, err := shape(providers.Tool{Schema: json.RawMessage(schema)}, form); err == nil && !json.Valid(tool.Schema) {
				t.Errorf("got %s", tool.Schema)
			}
		}
	})
}
