package run

import (
	"context"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/schemas"
)

// Extensions add to what a session can do.
type Extensions struct {
	// Tools are offered besides the built-in ones.
	Tools []*loop.Tool
	// MCPServers are started besides those in the settings, as when an editor forwards its own.
	MCPServers map[string]schemas.MCPServer
}

// Prepare starts the session's MCP servers now, so that one that fails does so before any run.
func (s *Session) Prepare(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	profile, _ := s.Profile("") // a model that cannot be used is for a run to report
	_, err := s.toolsFor(ctx, &profile, false)
	return err
}

// extensions holds what a session's extensions keep running.
type extensions struct{}

// extendTools returns the tools to offer a model, given the built-in ones.
func (s *Session) extendTools(_ context.Context, _ *schemas.Profile, tools []*loop.Tool) ([]*loop.Tool, error) {
	return s.onlyAllowed(append(tools, s.options.Tools...))
}

// extendModel returns the model that the loop talks to.
func (s *Session) extendModel(model providers.Model) providers.Model { return model }

func (*extensions) close() error { return nil }
