package plugins

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/tools/codemode"
	"github.com/errand/errand/run/tools/codemode/interpreter"
	"github.com/errand/errand/run/tools/mcp"
	"github.com/errand/errand/schemas"
)

//go:embed prelude.star
var prelude string

const (
	hookTimeout     = 30 * time.Second
	maxPrintedChars = 2000
)

// The functions that a Starlark plugin may define.
const (
	chooseModel   = "choose_model"
	beforeRequest = "before_request"
	afterResponse = "after_response"
	beforeTool    = "before_tool"
)

// Script is a Starlark plugin in its interpreter.
type Script struct {
	Plugin
	source *Source
	warn   func(string)

	mu      sync.Mutex
	machine codemode.Machine
	globals []string // nil until the plugin's code has run in the current process
}

// Start runs a plugin's code. What it prints goes to warn.
func Start(ctx context.Context, source *Source, host codemode.Host, warn func(string)) (*Script, error) {
	s := &Script{Plugin: Plugin{Name: source.Name, remedy: remedy(source)}, source: source, warn: warn, machine: codemode.Machine{Host: host}}
	var definitions []toolDefinition
	err := s.call(ctx, hookTimeout, &definitions, "_errand_list_tools")
	for _, definition := range definitions {
		if _, bad := schemas.Compile(definition.Schema); bad != nil {
			err = fmt.Errorf("the parameters of the tool %s are not a JSON Schema: %w", definition.Name, bad)
		}
		s.Tools = append(s.Tools, s.tool(definition))
	}
	if err == nil && !s.bindHooks() && len(s.Tools) == 0 {
		err = fmt.Errorf("it adds no tool, and defines none of %s, %s, %s and %s", chooseModel, beforeRequest, afterResponse, beforeTool)
	}
	if err != nil {
		s.Close()
		return nil, s.failure(ctx, err)
	}
	return s, nil
}

func (s *Script) bindHooks() (bound bool) {
	for _, name := range s.globals {
		switch name {
		case chooseModel:
			s.ChooseModel = s.choose
		case beforeRequest:
			s.BeforeRequest = s.rewrite
		case afterResponse:
			s.AfterResponse = s.observe
		case beforeTool:
			s.BeforeTool = s.askBeforeTool
		default:
			continue
		}
		bound = true
	}
	return bound
}

// Close ends the interpreter.
func (s *Script) Close() { s.machine.Close() }

// call calls one of the plugin's functions. It first runs the plugin's code if the interpreter is new, as after a crash.
func (s *Script) call(ctx context.Context, limit time.Duration, result any, function string, arguments ...any) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it timed out after %s", limit))
	defer cancel()
	printed := &codemode.Tail{Limit: maxPrintedChars}
	masking := s.machine.Workspace.Masker().Writer(printed)
	defer func() {
		masking.Close()
		if text := strings.TrimSpace(printed.String()); text != "" {
			s.warn("the plugin " + s.Name + " says: " + text)
		}
		if errors.Is(err, codemode.ErrGone) {
			s.globals = nil
		}
	}()
	script := &codemode.Script{Printed: masking}
	if s.globals == nil {
		if s.globals, err = s.load(ctx, script); err != nil {
			return err
		}
	}
	encoded, err := s.machine.Call(ctx, script, function, arguments...)
	if output, isTool := result.(*loop.Output); isTool {
		*output, result = script.Output, &output.Text
	}
	if err == nil && json.Unmarshal(encoded, result) != nil {
		err = fmt.Errorf("%s cannot return %.200s; to do nothing, return None", strings.TrimPrefix(function, "_errand_"), encoded)
	}
	return err
}

func (s *Script) load(ctx context.Context, script *codemode.Script) ([]string, error) {
	if _, err := s.machine.Run(ctx, script, interpreter.Chunk{Name: "library:prelude", Code: prelude}); err != nil {
		return nil, err
	}
	globals, err := s.machine.Run(ctx, script,
		interpreter.Chunk{Name: s.source.main, Code: s.source.files[s.source.main], Files: s.source.files})
	if err != nil {
		return nil, err // Run lists the globals even after an error, and a half-loaded plugin must not count as loaded.
	}
	return globals, nil
}

type toolDefinition struct {
	providers.Tool
	Timeout float64
}

func (s *Script) tool(definition toolDefinition) *loop.Tool {
	return &loop.Tool{Tool: definition.Tool, Kind: loop.Other,
		Run: func(ctx context.Context, arguments json.RawMessage) (output loop.Output, err error) {
			w := s.machine.Workspace
			err = s.call(ctx, time.Duration(definition.Timeout*float64(time.Second)), &output, "_errand_run_tool", definition.Name, arguments)
			output.Text = mcp.Bound(ctx, w, w.Mask(output.Text))
			if err != nil {
				err = errors.New(mcp.Bound(ctx, w, w.Mask(err.Error())))
			}
			return output, err
		}}
}

type callView struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

func (s *Script) askBeforeTool(ctx context.Context, name string, arguments json.RawMessage) (veto string, err error) {
	err = s.call(ctx, hookTimeout, &veto, beforeTool, callView{name, arguments})
	return veto, err
}

func (s *Script) choose(ctx context.Context, request *providers.Request) (name string, err error) {
	err = s.call(ctx, hookTimeout, &name, chooseModel, viewOf(request))
	return name, err
}

func (s *Script) rewrite(ctx context.Context, request *providers.Request) error {
	var changed requestView
	if err := s.call(ctx, hookTimeout, &changed, "_errand_rewrite", viewOf(request)); err != nil {
		return err
	}
	return changed.apply(request)
}

func (s *Script) observe(ctx context.Context, reply *providers.Reply) error {
	calls := []callView{}
	for _, call := range reply.Message.Of(providers.Call) {
		calls = append(calls, callView{call.Name, loop.Describe("", "", "", call.Arguments).Arguments})
	}
	return s.call(ctx, hookTimeout, new(any), "_errand_observe", map[string]any{
		"model": reply.Model, "stop": reply.Stop, "text": reply.Message.Text(), "calls": calls, "usage": reply.Usage,
	})
}

// requestView is a request as Starlark sees it.
type requestView struct {
	System   *string       `json:"system"`
	Thinking string        `json:"thinking"`
	Tools    []string      `json:"tools"`
	Messages []messageView `json:"messages"`
}

// messageView is a piece of text in the history. The role of a tool's result is "tool".
type messageView struct {
	Role string `json:"role"`
	Text string `json:"text"`
}

func roleOf(message *providers.Message, part providers.Part) string {
	return map[providers.Kind]string{providers.Text: string(message.Role), providers.Result: "tool"}[part.Kind]
}

func viewOf(request *providers.Request) requestView {
	view := requestView{System: &request.System, Thinking: request.Thinking, Tools: []string{}, Messages: []messageView{}}
	for _, tool := range request.Tools {
		view.Tools = append(view.Tools, tool.Name)
	}
	for _, message := range request.Messages {
		for _, part := range message.Parts {
			if role := roleOf(message, part); role != "" {
				view.Messages = append(view.Messages, messageView{role, part.Text})
			}
		}
	}
	return view
}

// apply makes the request agree with the view. Only texts change, so calls stay paired with their results.
func (view *requestView) apply(request *providers.Request) error {
	if view.System == nil || view.Tools == nil {
		return errors.New(beforeRequest + " must return the whole request, or None")
	}
	errReordered := errors.New(beforeRequest + " may change the text of messages and add user messages at the end, and nothing else")
	request.System, request.Thinking = *view.System, view.Thinking
	request.Tools = slices.DeleteFunc(request.Tools, func(tool providers.Tool) bool { return !slices.Contains(view.Tools, tool.Name) })
	rest := view.Messages
	for i, message := range request.Messages {
		changed := *message
		changed.Parts = slices.Clone(message.Parts)
		for j, part := range message.Parts {
			role := roleOf(message, part)
			if role == "" {
				continue
			}
			if len(rest) == 0 || rest[0].Role != role {
				return errReordered
			}
			if rest[0].Text != part.Text {
				changed.Parts[j].Text, request.Messages[i] = rest[0].Text, &changed
			}
			rest = rest[1:]
		}
	}
	for _, added := range rest {
		if added.Role != string(providers.User) {
			return errReordered
		}
		request.Messages = append(request.Messages, providers.UserText(added.Text))
	}
	return nil
}
