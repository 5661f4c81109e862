package textcalls

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
	"github.com/errand/errand/schemas"
)

// property is as much of an argument's schema as tells its type.
type property struct {
	Type         schemas.List
	Enum         []any
	AnyOf, OneOf []property
}

func (p property) types() []string {
	types := slices.Clone(p.Type)
	for _, choice := range p.Enum {
		if _, ok := choice.(string); ok {
			types = append(types, "string")
		}
	}
	for _, branch := range slices.Concat(p.AnyOf, p.OneOf) {
		types = append(types, branch.types()...)
	}
	return types
}

// arguments returns the call's values as a JSON object, each with the type that its tool wants.
func (c call) arguments(tools []providers.Tool) string {
	var schema struct{ Properties map[string]json.RawMessage }
	if at := slices.IndexFunc(tools, func(tool providers.Tool) bool { return tool.Name == c.name }); at >= 0 {
		_ = json.Unmarshal(tools[at].Schema, &schema) // Without a schema, types are guessed.
	}
	arguments := wire.Object{}
	for name, value := range c.values {
		var p property
		_ = json.Unmarshal(schema.Properties[name], &p) // An argument without a schema has its type guessed.
		arguments[name] = value.typed(p.types())
	}
	return string(wire.JSON(arguments))
}

func (v value) typed(types []string) any {
	if v.json != nil {
		return v.json
	}
	text := strings.TrimSpace(v.text)
	if slices.Contains(types, "boolean") {
		text = strings.ToLower(text)
	}
	if slices.Contains(types, "string") || len(types) == 0 && !v.guess || !json.Valid([]byte(text)) {
		return v.text
	}
	return json.RawMessage(text)
}
