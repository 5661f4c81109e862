package codemode

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/tools/mcp"
	"github.com/errand/errand/schemas"
)

// maxSummary is how many characters of its description a tool has in a list.
const maxSummary = 100

// listTools returns "NAME: summary" for each tool that has every word of the query in its name or description.
func (r *request) listTools() []string {
	lines, words := []string{}, strings.Fields(strings.ToLower(r.Query))
	for _, tool := range r.Tools {
		text := strings.ToLower(tool.Name + " " + tool.Description)
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
			summary, _, _ := strings.Cut(strings.Join(strings.Fields(tool.Description), " "), ". ")
			lines = append(lines, fmt.Sprintf("%s: %.*s", tool.Name, maxSummary, summary))
		}
	}
	return lines
}

func (r *request) tool(ctx context.Context) (*loop.Tool, error) {
	var names []string
	for _, tool := range r.Tools {
		names = append(names, tool.Name)
		if tool.Name == r.Name {
			return tool, nil
		}
	}
	// A name with a dash can be written as an attribute too.
	if i := slices.IndexFunc(names, func(name string) bool { return strings.ReplaceAll(name, "-", "_") == r.Name }); i >= 0 {
		return r.Tools[i], nil
	}
	if r.Withheld != nil {
		if err := r.Withheld(ctx, r.Name); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("there is no tool %q%s; see tools.list()", r.Name, schemas.Suggest(r.Name, names))
}

func (r *request) describeTool(ctx context.Context) (any, error) {
	tool, err := r.tool(ctx)
	if err != nil {
		return nil, err
	}
	return tool.Tool, nil
}

func (r *request) callTool(ctx context.Context) (any, error) {
	tool, err := r.tool(ctx)
	if err != nil {
		return nil, err
	}
	var structured json.RawMessage
	output, err := tool.Call(mcp.Whole(ctx, &structured), string(r.Arguments))
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		output.Text = strings.TrimSpace(output.Text + "\n" + err.Error())
	}
	r.script.Output.Edits = append(r.script.Output.Edits, output.Edits...)
	for _, media := range output.Media {
		if err := r.show(media); err != nil {
			fmt.Fprintf(r.script.Printed, "[%v]\n", err)
		}
	}
	return map[string]any{"ok": err == nil && !output.Failed, "text": output.Text, "data": structured}, nil
}
