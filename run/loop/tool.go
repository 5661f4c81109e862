package loop

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/schemas"
)

// Kind says what a tool does, in the words that editors use.
type Kind string

// The kinds of tool.
const (
	Read    Kind = "read"
	Search  Kind = "search"
	Edit    Kind = "edit"
	Execute Kind = "execute"
	Fetch   Kind = "fetch"
	Think   Kind = "think"
	Other   Kind = "other"
)

// Tool is something that the model can call.
type Tool struct {
	providers.Tool
	Kind Kind
	// ReadOnly calls run in parallel, and may start before the reply has ended and be thrown away.
	ReadOnly bool
	// Run gets arguments that match the schema. Its error goes to the model, so it says what to
	// do instead; the output's text, if any, goes with it. Run bounds the size of what it returns.
	Run func(ctx context.Context, arguments json.RawMessage) (Output, error)
	// Reset, if set, drops state that the model loses sight of when its history is compacted.
	Reset func()

	compile   sync.Once
	validator *schemas.Validator
	schema    map[string]any
}

// ResetAll resets the tools of a model that has lost sight of its history.
func ResetAll(tools []*Tool) {
	for _, tool := range tools {
		if tool.Reset != nil {
			tool.Reset()
		}
	}
}

// Output is what a tool gives back.
type Output struct {
	Text  string
	Media []providers.Media
	// Failed marks a call that ran and went wrong, such as a command with a non-zero exit.
	Failed bool
	// Hindered marks a failure that the sandbox seems to have caused.
	Hindered bool
	// Waited marks a call that waited for a job that is still running, which is no sign of being stuck.
	Waited bool
	Edits  []schemas.Edit
}

// Typed adapts a function on a struct of arguments to Tool.Run.
func Typed[Arguments any](run func(context.Context, Arguments) (Output, error)) func(context.Context, json.RawMessage) (Output, error) {
	return func(ctx context.Context, raw json.RawMessage) (Output, error) {
		var arguments Arguments
		if err := json.Unmarshal(raw, &arguments); err != nil {
			return Output{}, fmt.Errorf("bad arguments: %w", err)
		}
		return run(ctx, arguments)
	}
}

// Call gives the arguments their schema's types, checks them, and runs the tool.
func (t *Tool) Call(ctx context.Context, arguments string) (Output, error) {
	var checked json.RawMessage
	if err := t.decode(arguments, &checked); err != nil {
		return Output{}, err
	}
	return t.Run(ctx, checked)
}

func (t *Tool) decode(arguments string, into any) error {
	t.compile.Do(func() {
		// A schema that we cannot compile, from an MCP server, leaves the checking to that server.
		t.validator, _ = schemas.Compile(t.Schema)
		_ = json.Unmarshal(t.Schema, &t.schema)
	})
	text := []byte(cmp.Or(strings.TrimSpace(arguments), "{}"))
	value, err := schemas.Decode(text)
	if coerced, changed := coerce(value, t.schema); changed {
		value = coerced
		text, err = json.Marshal(value)
	}
	if err == nil {
		err = t.validate(value)
	}
	if object, ok := value.(map[string]any); ok && err != nil {
		// Models often write null for an argument that they mean to leave out.
		maps.DeleteFunc(object, func(_ string, argument any) bool { return argument == nil })
		if err = t.validate(object); err == nil {
			text, err = json.Marshal(object)
		}
	}
	if err == nil {
		err = json.Unmarshal(text, into)
	}
	if err != nil {
		return fmt.Errorf("bad arguments for %s, so it was not run: %w", t.Name, err)
	}
	return nil
}

func (t *Tool) validate(arguments any) error {
	if t.validator == nil {
		return nil
	}
	return t.validator.Check(arguments)
}
