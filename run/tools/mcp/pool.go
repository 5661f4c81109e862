package mcp

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
	"github.com/errand/errand/run/internal/parallel"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/schemas"
)

const maxDescriptionBytes = 8000

//go:embed instructions.txt
var instructionsFormat string

// Pool is the servers of one session. The zero Pool has none.
type Pool struct {
	running map[string]*Server
	// failed holds the optional servers that did not start, so that none is waited for twice.
	failed map[string]schemas.MCPServer
}

// Tools returns the tools of the wanted servers, in a fixed order. It starts those that are not yet running, in parallel.
func (p *Pool) Tools(
	ctx context.Context, w *workspace.Workspace, wanted map[string]schemas.MCPServer, warn func(string),
) ([]*loop.Tool, error) {
	names := slices.Sorted(maps.Keys(wanted))
	for _, name := range names {
		if err := Check(name, wanted[name]); err != nil {
			return nil, err
		}
	}
	if err := p.start(ctx, w, names, wanted, warn); err != nil {
		return nil, err
	}
	var tools []*loop.Tool
	taken := map[string]bool{}
	for _, name := range names {
		if server := p.running[name]; server != nil {
			tools = append(tools, server.tools(taken, warn)...)
		}
	}
	return tools, nil
}

func (p *Pool) start(
	parent context.Context, w *workspace.Workspace, names []string, wanted map[string]schemas.MCPServer, warn func(string),
) error {
	if p.running == nil {
		p.running, p.failed = map[string]*Server{}, map[string]schemas.MCPServer{}
	}
	for name, server := range p.running {
		if !reflect.DeepEqual(server.Config, wanted[name]) { // It was started with another model's settings.
			server.Close()
			delete(p.running, name)
		}
	}
	ctx, giveUp := context.WithCancelCause(parent)
	defer giveUp(nil)
	started, failures := make([]*Server, len(names)), make([]error, len(names))
	var starting sync.WaitGroup
	for i, name := range names {
		if p.running[name] != nil || reflect.DeepEqual(p.failed[name], wanted[name]) {
			continue
		}
		starting.Go(func() {
			defer func() {
				if failures[i] != nil && !wanted[name].Optional {
					giveUp(failures[i])
				}
			}()
			defer parallel.Recover(&failures[i])
			started[i], failures[i] = Start(ctx, w, name, wanted[name])
		})
	}
	starting.Wait()
	for i, name := range names {
		if started[i] != nil {
			p.running[name] = started[i]
		} else if failures[i] != nil && ctx.Err() == nil {
			p.failed[name] = wanted[name]
			warn("going on without an optional server: " + schemas.AsError(failures[i]).Message)
		}
	}
	return context.Cause(ctx)
}

// Instructions returns what the running servers tell a model about their use, as a paragraph for each.
func (p *Pool) Instructions() string {
	var all strings.Builder
	for _, name := range slices.Sorted(maps.Keys(p.running)) {
		server := p.running[name]
		if given := strings.TrimSpace(server.Info.Instructions); given != "" {
			fmt.Fprintf(&all, "\n\n"+strings.TrimSpace(instructionsFormat), name, text.Head(server.w.Mask(given), maxDescriptionBytes))
		}
	}
	return all.String()
}

// Close ends every server.
func (p *Pool) Close() {
	var closing sync.WaitGroup
	for _, server := range p.running {
		closing.Go(server.Close)
	}
	closing.Wait()
}

// Enabled reports whether the server's filters let a tool through.
func (s *Server) Enabled(tool string) bool {
	return !slices.Contains(s.Config.DisabledTools, tool) && (len(s.Config.EnabledTools) == 0 || slices.Contains(s.Config.EnabledTools, tool))
}

// tools returns the enabled tools, under names that are not yet taken.
func (s *Server) tools(taken map[string]bool, warn func(string)) (tools []*loop.Tool) {
	seen := map[string]bool{}
	for _, listed := range s.Listed {
		repeated := seen[listed.Name]
		seen[listed.Name] = true
		if !s.Enabled(listed.Name) {
			continue
		}
		if repeated {
			warn(fmt.Sprintf("the MCP server %s lists the tool %s twice, and the first is used", s.Name, listed.Name))
			continue
		}
		name := s.toolName(listed.Name)
		if taken[name] {
			name = wire.ToolName(name + "_" + wire.Digest(s.Name+"/"+listed.Name))
		}
		taken[name] = true
		tools = append(tools, s.tool(name, listed))
	}
	for _, name := range slices.Concat(s.Config.EnabledTools, s.Config.DisabledTools) {
		if !seen[name] {
			warn(fmt.Sprintf("the MCP server %s has no tool %q to filter%s", s.Name, name, schemas.Suggest(name, slices.Sorted(maps.Keys(seen)))))
		}
	}
	return tools
}

// toolName returns SERVER__TOOL in a form that every provider takes.
func (s *Server) toolName(tool string) string {
	return wire.ToolName(strings.Map(func(r rune) rune {
		if strings.ContainsRune(" ./:", r) {
			return '_'
		}
		return r
	}, s.Name+"__"+tool))
}

// Tool returns one enabled tool, by the server's own name for it.
func (s *Server) Tool(name string) (*loop.Tool, error) {
	var names []string
	for _, listed := range s.Listed {
		if listed.Name == name && s.Enabled(name) {
			return s.tool(s.toolName(name), listed), nil
		}
		names = append(names, listed.Name)
	}
	if slices.Contains(names, name) {
		return nil, schemas.Setup("bad_flag", "the tool %s of the MCP server %s is filtered out", name, s.Name).
			Fix("change the server's enabledTools or disabledTools")
	}
	return nil, schemas.Setup("bad_flag", "the MCP server %s has no tool %q%s", s.Name, name, schemas.Suggest(name, names)).
		Fix("see errand mcp list-tools %s", s.Name)
}

// ReadOnly reports whether a server marks a tool so.
func ReadOnly(tool *sdk.Tool) bool { return tool.Annotations != nil && tool.Annotations.ReadOnlyHint }

func (s *Server) tool(name string, listed *sdk.Tool) *loop.Tool {
	masker := s.w.Masker()
	schema, err := json.Marshal(listed.InputSchema)
	if err != nil || listed.InputSchema == nil {
		schema = []byte(`{"type":"object"}`)
	}
	description := text.Head(masker.Mask(cmp.Or(listed.Description, listed.Title)), maxDescriptionBytes)
	return &loop.Tool{
		Tool: providers.Tool{Name: name, Description: description, Schema: masker.MaskJSON(schema)},
		Kind: loop.Other, ReadOnly: ReadOnly(listed),
		Run: func(ctx context.Context, arguments json.RawMessage) (loop.Output, error) {
			if !ReadOnly(listed) {
				if err := s.w.Check(ctx, workspace.ActionTool, name); err != nil {
					return loop.Output{}, err
				}
			}
			result, err := s.call(ctx, listed.Name, s.w.ArgumentsInCopy(arguments))
			if err != nil {
				return loop.Output{}, errors.New(text.Head(masker.Mask("the MCP server "+s.Name+" failed: "+err.Error()), maxTextBytes))
			}
			return render(ctx, s.w, result), nil
		},
	}
}
