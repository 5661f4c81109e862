// Package plugins lets code take part in a run: add tools, rewrite requests, observe responses, choose the model and veto calls.
// A Plugin is written in Go, or loaded from Starlark.
package plugins

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/schemas"
)

// Plugin is a set of tools and hooks, any of which may be nil. Hooks run in the order of their plugins.
type Plugin struct {
	Name  string
	Tools []*loop.Tool

	// ChooseModel returns the model for one request, as a profile's ref or TYPE/ID, or "" to leave it.
	// The first choice wins. An error ends the run.
	ChooseModel func(context.Context, *providers.Request) (string, error)
	// BeforeRequest may change what is sent, and never changes the history. The request and its lists are its own copy,
	// but a message is shared: to change one, put a new one in its place. An error ends the run.
	BeforeRequest func(context.Context, *providers.Request) error
	// AfterResponse sees each reply, and must not change it. An error is a warning.
	AfterResponse func(context.Context, *providers.Reply) error
	// BeforeTool vetoes a call by returning a reason, and so does an error. It may be called from several goroutines at once.
	BeforeTool func(ctx context.Context, name string, arguments json.RawMessage) (veto string, err error)

	// remedy tells the user how to turn the plugin off.
	remedy string
}

// Set is the plugins of a session.
type Set []Plugin

func (p *Plugin) failure(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return schemas.Setup("plugin_failed", "the plugin %s failed: %v", p.Name, err).
		Fix("correct or uninstall it; errand plugins list says where it is")
}

// Choose returns the name of the model that a plugin wants for a request, or "".
func (s Set) Choose(ctx context.Context, request *providers.Request) (string, error) {
	for _, p := range s {
		if p.ChooseModel == nil {
			continue
		}
		if name, err := p.ChooseModel(ctx, request); err != nil {
			return "", p.failure(ctx, err)
		} else if name != "" {
			return name, nil
		}
	}
	return "", nil
}

// Rewrite returns a copy of the request as the plugins want it sent.
func (s Set) Rewrite(ctx context.Context, request *providers.Request) (*providers.Request, error) {
	own := *request
	own.Messages, own.Tools = slices.Clone(own.Messages), slices.Clone(own.Tools)
	for _, p := range s {
		if p.BeforeRequest == nil {
			continue
		}
		if err := p.BeforeRequest(ctx, &own); err != nil {
			return nil, p.failure(ctx, err)
		}
	}
	return &own, nil
}

// Observe shows the plugins a reply.
func (s Set) Observe(ctx context.Context, reply *providers.Reply, warn func(string)) {
	for _, p := range s {
		if p.AfterResponse == nil {
			continue
		}
		if err := p.AfterResponse(ctx, reply); err != nil && ctx.Err() == nil {
			warn(fmt.Sprintf("the plugin %s failed on a response: %v", p.Name, err))
		}
	}
}

// Veto returns the function that puts a call to the plugins and reports a veto as a denial, or nil if none of them can veto.
func (s Set) Veto(w *workspace.Workspace) func(context.Context, string, json.RawMessage) error {
	vetoing := slices.DeleteFunc(slices.Clone(s), func(p Plugin) bool { return p.BeforeTool == nil })
	if len(vetoing) == 0 {
		return nil
	}
	return func(ctx context.Context, name string, arguments json.RawMessage) error {
		for _, p := range vetoing {
			veto, err := p.BeforeTool(ctx, name, arguments)
			denial := schemas.Denial{Action: workspace.ActionTool, Target: name, Flag: p.remedy}
			switch {
			case ctx.Err() != nil:
				return context.Cause(ctx)
			case err != nil:
				denial.Reason = fmt.Sprintf("the plugin %s failed to check the call: %v", p.Name, err)
			case veto != "":
				denial.Reason = fmt.Sprintf("the plugin %s vetoed it: %s", p.Name, veto)
			default:
				continue
			}
			return w.Refuse(ctx, denial)
		}
		return nil
	}
}
