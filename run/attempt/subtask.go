package attempt

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/internal/fold"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/tools"
)

// maxAnswerBytes bounds what a sub-task adds to its parent's history.
const maxAnswerBytes = 30_000

type subtaskArguments struct {
	Prompt string `json:"prompt"`
}

// subtaskTool returns the tool with which the model has the sub-task model read for it.
func (a Attempt) subtaskTool() *loop.Tool {
	var started atomic.Int64
	tool := tools.Define("subtask", loop.Think, func(ctx context.Context, args subtaskArguments) (loop.Output, error) {
		if strings.TrimSpace(args.Prompt) == "" {
			return loop.Output{}, errors.New("prompt is empty")
		}
		child := a.Child(fmt.Sprint("subtask-", started.Add(1)), a.Models.Subtask)
		verdict, err := child.Run(ctx, Turn{Message: providers.UserText(args.Prompt), Notes: []string{promptText("subtask")}})
		answer := a.Output.Masker.Mask(fold.Join(append([]string{verdict.Answer}, verdict.Questions...)...))
		return loop.Output{Text: fold.Text(a.Tree.Workspace, answer, maxAnswerBytes)}, err
	})
	// A recording is one sequence of replies, and OnCost allows one request at a time, so sub-tasks then take turns.
	tool.ReadOnly = a.Spec.Record == "" && a.Spec.Replay == "" && a.Budget.OnCost == nil
	return tool
}
