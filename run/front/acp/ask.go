package acp

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/schemas"
)

// question is a request for permission.
type question struct {
	toolCall
	content []sdk.ToolCallContent
	options []sdk.PermissionOption
}

func option(kind sdk.PermissionOptionKind, name string) sdk.PermissionOption {
	return sdk.PermissionOption{OptionId: sdk.PermissionOptionId(kind), Kind: kind, Name: name}
}

// approve asks whether an action may go ahead. It shows the gate's own account of it, in full.
func (s *session) approve(ctx context.Context, approval workspace.Approval) (workspace.Decision, error) {
	q, always := question{}, ""
	q.input, _ = json.Marshal(map[string]string{approval.Action: approval.Target})
	switch approval.Action {
	case workspace.ActionWrite:
		q.kind, q.title, always = loop.Edit, "Write "+approval.Target, "Allow all edits"
		q.locations = []sdk.ToolCallLocation{{Path: s.editorPath(approval.Target)}}
		if approval.Edit != nil {
			q.content = append(q.content, s.view.diff(*approval.Edit))
		}
	case workspace.ActionCommand:
		q.kind, q.title, always = loop.Execute, approval.Target, "Allow this command"
		q.content = append(q.content, verbatim("sh", approval.Target))
	case workspace.ActionNetwork:
		q.kind, q.title, always = loop.Fetch, "Reach "+approval.Target, "Allow this address"
	default:
		q.kind, q.title, always = loop.Other, "Call "+approval.Target, "Allow this tool"
	}
	q.options = []sdk.PermissionOption{
		option(sdk.PermissionOptionKindAllowOnce, "Allow once"),
		option(sdk.PermissionOptionKindAllowAlways, always+" in this session"),
		option(sdk.PermissionOptionKindRejectOnce, "Reject"),
	}
	call := s.view.openCall(approval.CallID)
	if call == nil {
		return s.askWithoutCall(ctx, q)
	}
	q.id, q.input = call.id, call.input
	if q.content == nil {
		q.content = append(q.content, verbatim("json", string(call.input)))
	}
	decision, err := s.ask(ctx, q)
	if decision != workspace.Deny {
		s.view.send(sdk.UpdateToolCall(call.id, sdk.WithUpdateStatus(sdk.ToolCallStatusInProgress)))
	}
	return decision, err
}

// askTrust asks whether a project's own settings and plugins may be loaded.
func (s *session) askTrust(ctx context.Context, dir string, needs []string) bool {
	q := question{options: []sdk.PermissionOption{
		option(sdk.PermissionOptionKindAllowAlways, "Trust them until they change"),
		option(sdk.PermissionOptionKindRejectOnce, "Do not trust them"),
	}}
	q.kind, q.title = loop.Other, "Trust the settings and plugins in "+dir
	q.input, _ = json.Marshal(map[string]any{"trust": dir, "sets": needs})
	q.content = []sdk.ToolCallContent{
		sdk.ToolContent(sdk.TextBlock("This project sets things that can run programs as you, " +
			"or send your code and keys elsewhere. Read its files before you agree:")),
		verbatim("", strings.Join(needs, "\n")),
	}
	if file := config.FileIn(dir); file != "" {
		q.locations = append(q.locations, sdk.ToolCallLocation{Path: s.editorPath(file)})
	}
	plugins, _ := config.PluginFiles(filepath.Join(dir, ".errand", "plugins")) // Loading has just listed them.
	for _, file := range plugins {
		q.locations = append(q.locations, sdk.ToolCallLocation{Path: s.editorPath(file)})
	}
	decision, _ := s.askWithoutCall(ctx, q) // No answer is a no.
	return decision != workspace.Deny
}

// askWithoutCall asks a question that belongs to no tool call. The protocol needs one, so it gets its own.
func (s *session) askWithoutCall(ctx context.Context, q question) (workspace.Decision, error) {
	key := "question-" + persist.NewID()
	s.view.startCall(key, &q.toolCall)
	decision, err := s.ask(ctx, q)
	s.view.finishCall(key, &schemas.Outcome{OK: decision != workspace.Deny})
	return decision, err
}

func (s *session) ask(ctx context.Context, q question) (workspace.Decision, error) {
	call := sdk.ToolCallUpdate{
		ToolCallId: q.id, Title: sdk.PatchSet(q.title), Kind: sdk.PatchSet(sdk.ToolKind(q.kind)),
		Status: sdk.PatchSet(sdk.ToolCallStatusPending), RawInput: sdk.PatchSet(q.input),
	}
	if q.content != nil {
		call.Content = sdk.PatchSet(q.content)
	}
	if q.locations != nil {
		call.Locations = sdk.PatchSet(q.locations)
	}
	response, err := s.server.conn.RequestPermission(ctx, sdk.RequestPermissionRequest{SessionId: s.id, ToolCall: call, Options: q.options})
	if err != nil {
		return workspace.Deny, clientError(err)
	}
	if response.Outcome.Cancelled != nil { // It may arrive before the cancel itself.
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.cancelPrompt != nil {
			s.cancelPrompt()
		}
		return workspace.Deny, context.Canceled
	}
	if selected := response.Outcome.Selected; selected != nil {
		switch sdk.PermissionOptionKind(selected.OptionId) {
		case sdk.PermissionOptionKindAllowOnce:
			return workspace.AllowOnce, nil
		case sdk.PermissionOptionKindAllowAlways:
			return workspace.AllowAlways, nil
		}
	}
	return workspace.Deny, nil
}

// clientError words the client's failure for the model.
func clientError(err error) error {
	if failure, ok := errors.AsType[*sdk.RequestError](err); ok {
		return errors.New("the editor answered: " + shorten(failure.Message+" "+string(failure.Data)))
	}
	return err
}
