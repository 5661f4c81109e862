package textcalls

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
)

// Format is a way to write a call. A model is taught one, and is understood in all.
type Format string

// The formats, by their names in a profile.
const (
	Fenced  Format = "fenced-block"
	QwenXML Format = "qwen-xml"
	DSML    Format = "dsml"
)

const (
	fence      = "```"
	qwenOpen   = "<tool_call>"
	qwenClose  = "</tool_call>"
	resultOpen = "<tool_result"
)

// FormatFor returns the format that a model was most likely trained on.
func FormatFor(id string) Format {
	switch {
	case wire.Mentions(id, "qwen", "qwq", "hermes"):
		return QwenXML
	case wire.Mentions(id, "deepseek"):
		return DSML
	}
	return Fenced
}

// sample returns a call of a real tool, since a small model would copy a made-up name.
func (f Format) sample(tools []providers.Tool) string {
	if len(tools) == 0 {
		return f.write("TOOL", "{}")
	}
	var schema struct{ Required []string }
	_ = json.Unmarshal(tools[0].Schema, &schema) // If this fails, the sample has no arguments.
	arguments := wire.Object{}
	for _, name := range schema.Required {
		arguments[name] = "..."
	}
	return f.write(tools[0].Name, string(wire.JSON(arguments)))
}

// write returns a call whose arguments are a JSON object.
func (f Format) write(name, arguments string) string {
	if f == DSML {
		return writeDSML(name, arguments)
	}
	call := fmt.Sprintf(`{"name": %s, "arguments": %s}`, wire.JSON(name), arguments)
	if f == QwenXML {
		return qwenOpen + "\n" + call + "\n" + qwenClose
	}
	return fence + "tool_call\n" + call + "\n" + fence
}

func writeDSML(name, arguments string) string {
	var values map[string]json.RawMessage
	_ = json.Unmarshal([]byte(arguments), &values) // The caller checked it.
	var call strings.Builder
	fmt.Fprintf(&call, "<｜DSML｜function_calls>\n<｜DSML｜invoke name=%q>\n", name)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		text := string(values[key])
		isString := text[0] == '"' && json.Unmarshal(values[key], &text) == nil
		fmt.Fprintf(&call, "<｜DSML｜parameter name=%q string=\"%t\">%s</｜DSML｜parameter>\n", key, isString, text)
	}
	return call.String() + "</｜DSML｜invoke>\n</｜DSML｜function_calls>"
}

func compact(schema json.RawMessage) string {
	var out bytes.Buffer
	if json.Compact(&out, schema) != nil {
		return "{}"
	}
	return out.String()
}
