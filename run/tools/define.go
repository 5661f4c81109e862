package tools

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/schemas"
)

// Each file holds a tool's description on its first line, and its schema on the second.
//
//go:embed descriptions/*.txt
var descriptions embed.FS

// Define makes the tool that the file of that name describes. Unknown arguments are refused here rather than by the
// schema, which keeps "additionalProperties" out of every request.
func Define[Arguments any](name string, kind loop.Kind, run func(context.Context, Arguments) (loop.Output, error)) *loop.Tool {
	text, _ := descriptions.ReadFile("descriptions/" + name + ".txt")
	description, schema, _ := strings.Cut(string(text), "\n")
	typed := loop.Typed(run)
	return &loop.Tool{
		Tool:     providers.Tool{Name: name, Description: strings.TrimSpace(description), Schema: json.RawMessage(strings.TrimSpace(schema))},
		Kind:     kind,
		ReadOnly: kind == loop.Read || kind == loop.Search || kind == loop.Fetch,
		Run: func(ctx context.Context, raw json.RawMessage) (loop.Output, error) {
			if err := checkNames(raw, reflect.TypeFor[Arguments]()); err != nil {
				return loop.Output{}, fmt.Errorf("bad arguments for %s, so it was not run: %w", name, err)
			}
			return typed(ctx, raw)
		},
	}
}

func checkNames(raw json.RawMessage, arguments reflect.Type) error {
	var given map[string]json.RawMessage
	if err := json.Unmarshal(raw, &given); err != nil {
		return err
	}
	var known []string
	for field := range arguments.Fields() {
		known = append(known, field.Tag.Get("json"))
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(known, name) && !isRemark(name) {
			return fmt.Errorf("unknown argument %q%s", name, schemas.Suggest(name, known))
		}
	}
	return nil
}

// isRemark reports whether an argument is one that models add out of habit, and that asks for nothing.
func isRemark(name string) bool {
	return slices.Contains([]string{"description", "explanation", "reason", "justification", "thought", "summary", "comment"}, name)
}
