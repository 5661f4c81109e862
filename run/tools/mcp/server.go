// Package mcp is errand's client for Model Context Protocol servers, whose tools it offers to the model.
package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/schemas"
)

const (
	defaultStartup = 20 * time.Second
	defaultTimeout = time.Minute
	maxTools       = 10_000
)

// Server is a started server. If it ends, the next call starts it again.
type Server struct {
	Name   string
	Config schemas.MCPServer
	// Info and Listed are what the server said when it first started. Listed is not filtered.
	Info   *sdk.InitializeResult
	Listed []*sdk.Tool

	w *workspace.Workspace
	// waiting holds the timer of each call in flight, by its progress token.
	waiting sync.Map
	tokens  atomic.Int64

	mu   sync.Mutex
	link *link
}

// Start connects to a server and lists its tools, within the start-up timeout.
func Start(ctx context.Context, w *workspace.Workspace, name string, config schemas.MCPServer) (*Server, error) {
	if err := Check(name, config); err != nil {
		return nil, err
	}
	s := &Server{Name: name, Config: config, w: w}
	link, listed, err := s.open(ctx)
	if ctx.Err() != nil && err != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		failure := schemas.Setup("mcp_failed", "the MCP server %s did not start: %v", name, err)
		if errors.Is(err, errCredentials) {
			return nil, failure.Fix("give a valid token in mcpServers.%s.headers, "+
				"such as Authorization: Bearer ${TOKEN}; errand has no OAuth for servers", name)
		}
		return nil, failure.Fix("try it with errand mcp list-tools %s; "+
			"raise its startupTimeout if it is slow, or set optional: true to run without it", name)
	}
	s.link, s.Info, s.Listed = link, link.session.InitializeResult(), listed
	return s, nil
}

// Check refuses settings that contradict each other.
func Check(name string, config schemas.MCPServer) error {
	var problem string
	switch remote := config.Type == "http" || config.Type == "sse"; {
	case name == "":
		problem = "it has no name"
	case !remote && config.Type != "" && config.Type != "stdio":
		problem = "its type must be stdio, http or sse"
	case !remote && (config.URL != "" || len(config.Headers) > 0):
		problem = "url and headers need type: http or type: sse"
	case !remote && config.Command == "":
		problem = "it needs a command, or a type and a url"
	case remote && config.URL == "":
		problem = "it needs a url"
	case remote && (config.Command != "" || len(config.Args) > 0 || len(config.Env) > 0):
		problem = "command, args and env are only for type: stdio"
	case len(config.EnabledTools) > 0 && len(config.DisabledTools) > 0:
		problem = "it may have enabledTools or disabledTools, and not both"
	default:
		return nil
	}
	return schemas.Setup("bad_config", "the MCP server %q is not valid: %s", name, problem).Fix("correct its entry under mcpServers")
}

func (s *Server) open(ctx context.Context) (*link, []*sdk.Tool, error) {
	limit := cmp.Or(time.Duration(s.Config.StartupTimeout), defaultStartup)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it gave no answer within %s", limit))
	defer cancel()
	link, err := s.connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	listed, err := listTools(ctx, link.session)
	if err != nil {
		return nil, nil, link.abandon(ctx, err)
	}
	return link, listed, nil
}

func listTools(ctx context.Context, session *sdk.ClientSession) (tools []*sdk.Tool, _ error) {
	seen, named := map[string]bool{}, map[string]bool{}
	for cursor := ""; ; {
		page, err := session.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
		if offers := session.InitializeResult().Capabilities; refused(err) && (offers == nil || offers.Tools == nil) {
			return nil, nil // it has only resources or prompts
		}
		if err != nil {
			return nil, err
		}
		for _, tool := range page.Tools {
			if tool != nil && !named[tool.Name] {
				tools, named[tool.Name] = append(tools, tool), true
			}
		}
		switch cursor = page.NextCursor; {
		case len(tools) > maxTools:
			return nil, fmt.Errorf("it lists over %d tools", maxTools)
		case cursor == "" || seen[cursor]: // Some servers give the last page a cursor too.
			return tools, nil
		}
		seen[cursor] = true
	}
}

// current returns the connection, which it opens again if it has ended or is the stale one.
func (s *Server) current(ctx context.Context, stale *link) (*link, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link == nil {
		return nil, errors.New("it was closed")
	}
	if s.link == stale || s.link.ended() {
		s.link.close()
		link, _, err := s.open(ctx)
		if err != nil {
			return nil, fmt.Errorf("it ended, and did not start again: %w", err)
		}
		s.link = link
	}
	return s.link, nil
}

// call runs a tool. The call's timeout starts afresh with each report of progress.
func (s *Server) call(ctx context.Context, name string, arguments json.RawMessage) (*sdk.CallToolResult, error) {
	link, err := s.current(ctx, nil)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(s.timeout(), func() {
		cancel(fmt.Errorf("it gave no answer or progress for %s, so the call timed out and its effect is unknown", s.timeout()))
	})
	defer timer.Stop()
	token := strconv.FormatInt(s.tokens.Add(1), 10)
	s.waiting.Store(token, timer)
	defer s.waiting.Delete(token)

	params := &sdk.CallToolParams{Name: name, Arguments: arguments}
	params.SetProgressToken(token)
	resumed := link.resumed.Load()
	result, err := link.callTool(ctx, params)
	if errors.Is(err, sdk.ErrSessionMissing) && link.resumed.Load() == resumed { // The server has dropped the session, so it ran nothing.
		if link, err = s.current(ctx, link); err != nil {
			return nil, err
		}
		result, err = link.callTool(ctx, params)
	}
	switch {
	case err == nil:
		return result, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case refused(err) && !link.unauthorized():
		return nil, err
	}
	return nil, link.explain(err)
}

func (s *Server) timeout() time.Duration {
	return cmp.Or(time.Duration(s.Config.Timeout), defaultTimeout)
}

func (s *Server) sawProgress(_ context.Context, request *sdk.ProgressNotificationClientRequest) {
	if request.Params == nil {
		return
	}
	if timer, found := s.waiting.Load(fmt.Sprint(request.Params.ProgressToken)); found {
		timer.(*time.Timer).Reset(s.timeout())
	}
}

// Close ends the connection, and the server's process if it has one.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link != nil {
		s.link.close()
		s.link = nil
	}
}
