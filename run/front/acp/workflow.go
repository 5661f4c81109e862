package acp

import (
	"context"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/front/workflow"
	"github.com/errand/errand/schemas"
)

// workflow runs the one that the first word names, or lists them all.
func (s *session) workflow(ctx context.Context, words []string) *schemas.Result {
	if len(words) > 0 {
		return s.do(ctx, run.Task{}, workflow.Run(words[0], words[1:]))
	}
	var rows [][]string
	for _, found := range workflow.List(ctx, s.core.Library()) {
		usage, description := "/workflow "+found.Name, found.Description
		for _, input := range found.Inputs {
			usage += " " + input.Name + "=…"
		}
		if found.Problem != nil {
			description = found.Problem.Error()
		}
		rows = append(rows, []string{usage, description})
	}
	s.view.paragraph(table(rows))
	return ended(nil)
}
