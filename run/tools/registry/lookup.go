package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/tools"
	"github.com/errand/errand/run/tools/codemode"
	"github.com/errand/errand/schemas"
)

// One search describes the best maxDescribed tools in full, and names the next maxNamed.
const maxDescribed, maxNamed = 5, 30

type findArguments struct {
	Query string `json:"query"`
}

type callArguments struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

// lookupTools returns two tools that stand in for many.
// The list that the model is offered then never changes, which keeps the provider's cache.
func lookupTools(unlisted []*loop.Tool) []*loop.Tool {
	find := tools.Define("find_tools", loop.Search, func(_ context.Context, args findArguments) (loop.Output, error) {
		return loop.Output{Text: describeBest(unlisted, args.Query)}, nil
	})
	find.Description += " " + codemode.Index(unlisted)
	call := tools.Define("call_tool", loop.Other, func(ctx context.Context, args callArguments) (loop.Output, error) {
		at := slices.IndexFunc(unlisted, named(args.Name))
		if at < 0 {
			return loop.Output{}, fmt.Errorf("there is no tool %.80q%s; use find_tools", args.Name, schemas.Suggest(args.Name, namesOf(unlisted)))
		}
		return unlisted[at].Call(ctx, string(args.Arguments))
	})
	return []*loop.Tool{find, call}
}

// describeBest ranks tools by the words of the query. A word counts most as the whole name, then in the name, then in the description.
func describeBest(all []*loop.Tool, query string) string {
	words := strings.Fields(strings.ToLower(strings.ReplaceAll(query, ",", " ")))
	scores := map[*loop.Tool]int{}
	var found, exact []*loop.Tool
	for _, tool := range all {
		name, description := strings.ToLower(tool.Name), strings.ToLower(tool.Description)
		for _, word := range words {
			word = strings.Trim(word, "*")
			if strings.Contains(name, word) {
				scores[tool] += 3
			} else if strings.Contains(description, word) {
				scores[tool]++
			}
		}
		if slices.Contains(words, name) {
			exact = append(exact, tool)
		}
		if scores[tool] > 0 || len(words) == 0 {
			found = append(found, tool)
		}
	}
	if exact != nil {
		found = exact
	}
	if found == nil {
		return "No tool matches. The tools are: " + text.List(namesOf(all), 10*maxNamed)
	}
	slices.SortStableFunc(found, func(a, b *loop.Tool) int { return scores[b] - scores[a] })
	var parts []string
	for _, tool := range found[:min(len(found), maxDescribed)] {
		parts = append(parts, fmt.Sprintf("%s: %s\n%s", tool.Name, tool.Description, tool.Schema))
	}
	if len(found) > maxDescribed {
		parts = append(parts, "These match less well: "+text.List(namesOf(found[maxDescribed:]), maxNamed))
	}
	return strings.Join(parts, "\n\n")
}

func namesOf(all []*loop.Tool) (names []string) {
	for _, tool := range all {
		names = append(names, tool.Name)
	}
	return names
}
