package run

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/plugins"
	"github.com/errand/errand/run/tools/codemode"
	"github.com/errand/errand/run/tools/mcp"
	"github.com/errand/errand/schemas"
)

// Extensions add to what a session can do.
type Extensions struct {
	// Tools are offered besides the built-in ones.
	Tools []*loop.Tool
	// MCPServers are started besides those in the settings, as when an editor forwards its own.
	MCPServers map[string]schemas.MCPServer
	// Plugins have the hooks that Starlark plugins have, and come before those.
	Plugins []Plugin
}

// extensions holds what a session's extensions keep running.
type extensions struct {
	servers mcp.Pool
	repl    codemode.REPL
	scripts []*plugins.Script
	plugins plugins.Set // nil until they are loaded
	// unlisted are the MCP tools that only scripts can call.
	unlisted []*loop.Tool
}

// Prepare starts the session's MCP servers and plugins now, so that one that fails does so before any run.
func (s *Session) Prepare(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	profile, _ := s.Profile("") // a model that cannot be used is for a run to report
	_, err := s.toolsFor(ctx, &profile, false)
	if err != nil {
		masked := *schemas.AsError(err)
		masked.Message = s.masker.Mask(masked.Message)
		return &masked
	}
	return nil
}

// MCPServers returns the servers that a profile's model has: the settings', the profile's own and the caller's.
func (s *Session) MCPServers(profile *schemas.Profile) (map[string]schemas.MCPServer, error) {
	config.EachServerSecret(s.options.MCPServers, s.masker.AddSetting)
	servers := map[string]schemas.MCPServer{}
	for _, more := range []map[string]schemas.MCPServer{s.settings.MCPServers, profile.MCPServers, s.options.MCPServers} {
		for _, name := range slices.Sorted(maps.Keys(more)) {
			if _, taken := servers[name]; taken {
				return nil, schemas.Setup("bad_config", "duplicate MCP server: two are named %q", name).
					Fix("rename or remove one: the top level of the settings, the model's profile and the editor share one set of names")
			}
			servers[name] = more[name]
		}
	}
	return servers, nil
}

// CodeMode returns the settings of starlark_repl for a profile's model.
func (s *Session) CodeMode(profile *schemas.Profile) schemas.CodeMode {
	return *cmp.Or(profile.CodeMode, s.settings.CodeMode, &schemas.CodeMode{})
}

// extendTools returns the tools to offer a model, given the built-in ones.
func (s *Session) extendTools(ctx context.Context, profile *schemas.Profile, tools []*loop.Tool) ([]*loop.Tool, error) {
	x, settings := &s.extensions, s.CodeMode(profile)
	if err := s.loadPlugins(ctx); err != nil {
		return nil, err
	}
	tools = append(tools, s.options.Tools...)
	for _, plugin := range x.plugins {
		tools = append(tools, plugin.Tools...)
	}
	if settings.Enabled { // a stand-in, until the tools that scripts may call are known
		tools = append(tools, &loop.Tool{Tool: providers.Tool{Name: codemode.ToolName}})
	}
	served, err := s.serverTools(ctx, profile, tools)
	if err == nil {
		tools, err = s.onlyAllowed(append(tools, served...))
	}
	if err != nil {
		return nil, err
	}
	vet := x.plugins.Vetter(s.workspace)
	var fromServers []*loop.Tool
	for i, tool := range tools {
		if tools[i] = plugins.Vetted(tool, vet); slices.Contains(served, tool) {
			fromServers = append(fromServers, tools[i])
		}
	}
	x.unlisted = nil
	at := slices.IndexFunc(tools, named(codemode.ToolName))
	if !settings.Enabled || at < 0 {
		return tools, nil
	}
	host := s.scriptHost()
	host.Vet, host.Withheld, host.Tools = vet, s.withheld, slices.Delete(slices.Clone(tools), at, at+1)
	if codemode.LooksUp(settings, fromServers) {
		x.unlisted, tools = fromServers, tools[:len(tools)-len(fromServers)]
	}
	tools[at] = plugins.Vetted(x.repl.Tool(host, settings, x.unlisted), vet)
	return tools, nil
}

func named(name string) func(*loop.Tool) bool {
	return func(tool *loop.Tool) bool { return tool.Name == name }
}

// serverTools starts no server if --tools names only tools that are known already.
func (s *Session) serverTools(ctx context.Context, profile *schemas.Profile, known []*loop.Tool) ([]*loop.Tool, error) {
	servers, err := s.MCPServers(profile)
	needed := s.toolNames == nil || slices.ContainsFunc(s.toolNames, func(name string) bool { return !slices.ContainsFunc(known, named(name)) })
	if err != nil || !needed {
		return nil, err
	}
	return s.extensions.servers.Tools(ctx, s.workspace, servers, s.warn)
}

func (s *Session) scriptHost() codemode.Host {
	return codemode.Host{Workspace: s.workspace, Env: s.settings.Env, Editor: s.options.Files.Write != nil}
}

func (x *extensions) close() {
	x.repl.Close()
	for _, script := range x.scripts {
		script.Close()
	}
	x.servers.Close()
}
