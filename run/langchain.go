package run

import (
	"context"
	_ "embed"
	"encoding/json"
	"strings"
)

// ToolDescription describes errand to another agent that may call it.
//
//go:embed as_tool.txt
var ToolDescription string

// AsTool makes errand a langchaingo tools.Tool. Each call is one run, in a session of its own.
type AsTool struct{ Options Options }

// Name is the tool's name.
func (AsTool) Name() string { return "errand" }

// Description tells the calling model what the tool is for.
func (AsTool) Description() string { return strings.TrimSpace(ToolDescription) }

// Call runs input as the prompt, and returns the run's result as JSON. A task that was not done is
// a result for the calling model to read; only the end of ctx is an error.
func (t AsTool) Call(ctx context.Context, input string) (string, error) {
	result, err := json.Marshal(Once(ctx, t.Options, Task{Prompt: input}))
	if err != nil {
		return "", err
	}
	return string(result), ctx.Err()
}
