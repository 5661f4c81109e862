package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/tools/mcp"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/schemas"
)

// callTool is the work of running one tool with no model. The tool's text is the result's answer.
func callTool(name, arguments string) run.Stages {
	return run.Stages{NoJudge: true, Work: func(ctx context.Context, j *run.Job) error {
		offer, err := j.Tools(ctx)
		if err != nil {
			return err
		}
		j.Result.Config.Tools = append(j.Result.Config.Tools, offer.Names()...)
		tool, err := offer.Find(j.As(ctx, name), name)
		if _, denied := errors.AsType[*workspace.DeniedError](err); denied {
			return toolFailure(j, name, err)
		} else if err != nil {
			return err
		}
		return showCall(ctx, j, tool, arguments)
	}}
}

// showCall runs a tool, with the events that a model's call would have.
func showCall(ctx context.Context, j *run.Job, tool *loop.Tool, arguments string) error {
	masker := j.Tree.Workspace.Masker()
	call, started := loop.Describe("call_1", tool.Name, tool.Kind, masker.Mask(arguments)), time.Now()
	j.Budget.TakeCall()
	j.Emit(schemas.Event{Type: schemas.ToolStarted, Call: call})
	output, err := tool.Call(mcp.ForCaller(j.As(ctx, tool.Name), nil), arguments)
	for _, media := range output.Media {
		output.Text = strings.TrimPrefix(output.Text+"\n["+media.MIME+", which is not text; "+
			"for an MCP tool, errand mcp call-tool --json has its data]", "\n")
	}
	j.Result.Answer = strings.ToValidUTF8(masker.Mask(output.Text), "\uFFFD")
	j.Emit(schemas.Event{Type: schemas.ToolFinished, Call: call, Outcome: &schemas.Outcome{
		OK: err == nil && !output.Failed, Output: j.Result.Answer, DurationMS: time.Since(started).Milliseconds(), Edits: output.Edits,
	}})
	if err == nil && output.Failed {
		err = errors.New("its output, in answer, says why")
	}
	if err != nil {
		return toolFailure(j, tool.Name, err)
	}
	return nil
}

func toolFailure(j *run.Job, name string, err error) error {
	if strings.HasPrefix(err.Error(), "bad arguments") {
		return schemas.Setup("bad_flag", "%v", err).Fix("give --args a JSON object with the tool's arguments")
	}
	if denied := j.Result.Denied; len(denied) > 0 {
		failure := schemas.Fail(schemas.Blocked, "denied", "%v", &workspace.DeniedError{Denial: denied[0]})
		return failure.Fix("see denied in the result")
	}
	return schemas.Fail(schemas.Blocked, "tool_failed", "%s failed: %v", name, err)
}
