package run

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/run/loop"
	builtin "github.com/errand/errand/run/tools"
	"github.com/errand/errand/run/tools/codemode"
	"github.com/errand/errand/run/tools/mcp"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/schemas"
)

// CallTool is the work of running one tool with no model. The tool's text is the result's answer.
func CallTool(name, arguments string) Work {
	return func(ctx context.Context, j *Job) error {
		tools, err := j.Tools(ctx)
		if err != nil {
			return err
		}
		tools = append(tools, j.session.extensions.unlisted...)
		for _, tool := range tools {
			j.Result.Config.Tools = append(j.Result.Config.Tools, tool.Name)
		}
		at := slices.IndexFunc(tools, named(name))
		if at < 0 {
			if err := j.session.withheld(j.As(ctx, name), name); err != nil {
				return toolFailure(j, name, err)
			}
			if setting := settingFor(name); setting != "" {
				return schemas.Setup("unknown_tool", "the tool %s is off", name).Fix("it needs %s", setting)
			}
			return schemas.Setup("unknown_tool", "there is no tool %q%s", name, schemas.Suggest(name, j.Result.Config.Tools)).
				Fix("the tools are: %.2000s", strings.Join(j.Result.Config.Tools, ", "))
		}
		if err := j.callTool(ctx, tools[at], arguments); err != nil {
			return err
		}
		if j.Task.Verify == "" && len(j.Task.Protect) == 0 && !j.Task.ExpectChanges {
			return nil
		}
		return j.Check(ctx)
	}
}

// settingFor says what turns on a built-in tool that is not always there.
func settingFor(tool string) string {
	const where = " in errand.yaml or the file that --config names"
	return map[string]string{
		codemode.ToolName:  "codeMode.enabled: true" + where,
		"web_search":       "web_search.provider" + where,
		"fast_edit":        "a fast_edit section" + where,
		"text_edit":        "a profile without disable_edit_tool",
		"update_knowledge": "a " + builtin.KnowledgeFile + " in the workspace, and no --isolated",
	}[tool]
}

func (j *Job) callTool(ctx context.Context, tool *loop.Tool, arguments string) error {
	call, started := loop.Describe("call_1", tool.Name, tool.Kind, j.masker.Mask(arguments)), time.Now()
	j.Result.Usage.ToolCalls++
	j.Emit(schemas.Event{Type: schemas.ToolStarted, Call: call})
	output, err := tool.Call(mcp.ForCaller(j.As(ctx, tool.Name), nil), arguments)
	for _, media := range output.Media {
		output.Text = strings.TrimPrefix(output.Text+"\n["+media.MIME+", which is not text; for an MCP tool, errand mcp call-tool --json has its data]", "\n")
	}
	j.Result.Answer = strings.ToValidUTF8(j.masker.Mask(output.Text), "\uFFFD")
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

func toolFailure(j *Job, name string, err error) error {
	if strings.HasPrefix(err.Error(), "bad arguments") {
		return schemas.Setup("bad_flag", "%v", err).Fix("give --args a JSON object with the tool's arguments")
	}
	if denied := j.Result.Denied; len(denied) > 0 {
		failure := schemas.Fail(schemas.Blocked, "denied", "%v", &workspace.DeniedError{Denial: denied[0]})
		return failure.Fix("see denied in the result")
	}
	return schemas.Fail(schemas.Blocked, "tool_failed", "%s failed: %v", name, err)
}
