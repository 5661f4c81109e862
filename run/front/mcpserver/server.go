// Package mcpserver offers errand to other agents as one MCP tool, whose input is a task and whose output is its result.
package mcpserver

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/tools/mcp"
	"github.com/errand/errand/schemas"
)

//go:embed description.txt
var description string

// heartbeat is how often a client hears that a task is still running, so that it does not time out.
const heartbeat = 10 * time.Second

// Serve answers one client until its input or ctx ends. Every task runs under options, which it can only narrow.
func Serve(ctx context.Context, options run.Options, in io.Reader, out io.WriteCloser) error {
	options.Started = time.Time{}
	tasks := &tasks{serving: ctx, options: options, turn: make(chan struct{}, 1)}
	server := sdk.NewServer(&sdk.Implementation{Name: "errand", Version: schemas.Version()}, &sdk.ServerOptions{
		Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}},
	})
	server.AddTool(&sdk.Tool{
		Name: "errand", Description: strings.TrimSpace(description), InputSchema: json.RawMessage(schemas.Source("task")),
		Annotations: &sdk.ToolAnnotations{ReadOnlyHint: options.Flags.Permissions == schemas.ReadOnly},
	}, tasks.handle)
	err := server.Run(ctx, mcp.Stdio(in, out))
	tasks.turn <- struct{}{} // A task that was cut short still ends its processes and saves its session.
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err == nil || errors.Is(err, io.EOF) || strings.HasSuffix(err.Error(), io.EOF.Error()):
		return nil
	}
	return schemas.Setup("bad_input", "the MCP client broke off: %v", err)
}

type tasks struct {
	serving context.Context
	options run.Options
	// turn is held by the task that is running. Two at once in one tree would report each other's changes.
	turn chan struct{}
}

func (t *tasks) handle(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(t.serving, func() { cancel(context.Cause(t.serving)) })()

	options := t.options
	if token := request.Params.GetProgressToken(); token != nil {
		var stop func()
		options.OnEvent, stop = reportProgress(ctx, request.Session, token)
		defer stop()
	}
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	arguments := request.Params.Arguments
	if len(arguments) == 0 {
		arguments = []byte("{}")
	}
	var result *schemas.Result
	if task, err := spec.Parse(arguments); err != nil {
		result = run.Failed(options, task, err)
	} else {
		result = run.Once(ctx, options, task)
	}
	text, err := json.Marshal(result)
	return &sdk.CallToolResult{
		Content: []sdk.Content{&sdk.TextContent{Text: string(text)}}, StructuredContent: json.RawMessage(text), IsError: result.ExitCode != 0,
	}, err
}

// reportProgress tells the client of steps and tool calls. A client that is slow to read misses some, and holds nothing up.
func reportProgress(ctx context.Context, client *sdk.ServerSession, token any) (onEvent func(schemas.Event), stop func()) {
	news, done := make(chan string, 64), make(chan struct{})
	go func() {
		defer close(done)
		for count, open := 1.0, true; ; count++ {
			message := "still working"
			select {
			case message, open = <-news:
			case <-time.After(heartbeat):
			}
			if !open {
				return
			}
			// If this fails, the reply will fail too.
			_ = client.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: token, Progress: count, Message: message})
		}
	}()
	onEvent = func(event schemas.Event) {
		message := fmt.Sprintf("step %d", event.Step)
		if event.Type == schemas.ToolStarted {
			message += ": " + event.Call.Name
		} else if event.Type != schemas.StepStarted {
			return
		}
		select {
		case news <- message:
		default:
		}
	}
	return onEvent, func() { close(news); <-done }
}
