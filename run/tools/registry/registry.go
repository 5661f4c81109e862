// Package registry decides which tools a model is offered: the built-in ones, the caller's, the MCP servers' and code mode.
package registry

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/tools"
	"github.com/errand/errand/run/tools/codemode"
	"github.com/errand/errand/run/tools/mcp"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/schemas"
)

// Options say what a Registry has to offer.
type Options struct {
	Settings  *config.Settings
	Workspace *workspace.Workspace
	// Only, unless it is nil, names the only tools to offer.
	Only []string
	// ReadOnly leaves out all but the built-in tools that only look.
	ReadOnly bool
	// Attended is true when a person can be asked, and Editor when an editor holds the files.
	Attended, Editor bool
	// Servers are started besides those in the settings.
	Servers map[string]schemas.MCPServer
	Warn    func(string)
}

// Registry holds the tools of one workspace, with what they remember and the processes that they keep running.
type Registry struct {
	// BuiltIn are errand's own tools.
	BuiltIn *tools.Set

	options Options
	servers mcp.Pool
	repl    codemode.REPL
}

// Request asks for the tools of one model.
type Request struct {
	Profile *schemas.Profile
	// CanSearch is true if the model's vendor can search the web for it.
	CanSearch bool
	// Extra are the caller's and the plugins' tools.
	Extra []*loop.Tool
	// Veto, if set, is asked before each call, and stops it by returning an error.
	Veto tools.Veto
}

// Offer is the tools of one model.
type Offer struct {
	Tools []*loop.Tool
	// Unlisted are left out of requests, and still work when they are called.
	Unlisted []*loop.Tool
	// Instructions are what the MCP servers want the model to know, as paragraphs to end the system prompt with.
	Instructions string
	// NativeSearch is true if the vendor's search takes the place of web_search.
	NativeSearch bool

	options *Options
	builtIn *tools.Set
	// foreign names the tools that are not built in, whose calls are never translated.
	foreign []string
	veto    tools.Veto
	// known names every tool, whether or not Only allows it.
	known []string
}

// New returns a Registry. It starts nothing.
func New(options Options) *Registry {
	return &Registry{options: options, BuiltIn: tools.New(options.Workspace, options.Settings.CacheDir)}
}

// ReadOnly returns a Registry of tools that only look at the same workspace. They remember nothing of what r's tools saw.
func (r *Registry) ReadOnly() *Registry {
	options := r.options
	options.ReadOnly = true
	return New(options)
}

// Offer returns a model's tools. It starts the MCP servers that are not yet running.
func (r *Registry) Offer(ctx context.Context, request Request) (*Offer, error) {
	offer := &Offer{options: &r.options, builtIn: r.BuiltIn, veto: request.Veto}
	if r.options.ReadOnly {
		for _, tool := range r.BuiltIn.Tools() {
			if tool.ReadOnly && r.options.allows(tool.Name) {
				offer.Tools = append(offer.Tools, withVeto(tool, request.Veto))
			}
		}
		return offer, nil
	}
	offer.NativeSearch = r.searchesNatively(request)
	all, err := r.builtInTools(request.Profile, offer.NativeSearch)
	if err != nil {
		return nil, err
	}
	all = append(all, request.Extra...)
	ownPatch := !request.Profile.DisableEditTool && !slices.ContainsFunc(all, named(applyPatch))
	if ownPatch {
		all = append(all, r.BuiltIn.ApplyPatch())
	}
	scripts := CodeMode(r.options.Settings, request.Profile)
	if scripts.Enabled { // This holds the tool's place until the tools that scripts may call are known.
		all = append(all, &loop.Tool{Tool: providers.Tool{Name: codemode.ToolName}})
	}
	served, err := r.serverTools(ctx, request.Profile, all)
	if err == nil {
		err = offer.keepAllowed(append(all, served...))
	}
	if err != nil {
		return nil, err
	}
	fromServers := 0
	for i, tool := range offer.Tools {
		offer.Tools[i] = withVeto(tool, request.Veto)
		if slices.Contains(served, tool) {
			fromServers++
		}
	}
	callable := slices.Clone(offer.Tools)
	if own := len(offer.Tools) - fromServers; codemode.LooksUp(scripts, offer.Tools[own:]) {
		offer.Tools, offer.Unlisted = offer.Tools[:own:own], offer.Tools[own:]
	}
	for _, tool := range slices.Concat(request.Extra, served) {
		offer.foreign = append(offer.foreign, tool.Name)
	}
	if fromServers > 0 {
		offer.Instructions = r.servers.Instructions()
	}
	if at := slices.IndexFunc(offer.Tools, named(codemode.ToolName)); scripts.Enabled && at >= 0 {
		host := r.ScriptHost()
		host.Veto, host.Withheld, host.Tools = request.Veto, offer.Withheld, slices.Delete(callable, at, at+1)
		offer.Tools[at] = withVeto(r.repl.Tool(host, scripts, offer.Unlisted), request.Veto)
	} else if offer.Unlisted != nil {
		offer.Tools = append(offer.Tools, lookupTools(slices.Clone(offer.Unlisted))...)
	}
	offer.unlist(r.redundant())
	if ownPatch && r.options.Only == nil && !knowsApplyPatch(request.Profile.Underlying()) {
		offer.unlist([]string{applyPatch})
	}
	return offer, nil
}

// Translate returns a call that was written for another agent's tool as a call of the built-in one.
func (o *Offer) Translate(name, arguments string) (string, string) {
	if slices.Contains(o.foreign, name) {
		return name, arguments
	}
	own, translated := o.builtIn.Translate(name, arguments)
	if slices.Contains(o.foreign, own) { // A plugin's tool has taken the built-in one's name.
		return name, arguments
	}
	return own, translated
}

// ScriptHost returns what a Starlark script needs in order to work in the workspace.
func (r *Registry) ScriptHost() codemode.Host {
	return codemode.Host{Workspace: r.options.Workspace, Env: r.options.Settings.Env, Editor: r.options.Editor}
}

// Close ends the interpreter and the MCP servers.
func (r *Registry) Close() {
	r.repl.Close()
	r.servers.Close()
}

// CodeMode returns the settings of starlark_repl for a profile's model.
func CodeMode(settings *config.Settings, profile *schemas.Profile) schemas.CodeMode {
	return *cmp.Or(profile.CodeMode, settings.CodeMode, &schemas.CodeMode{})
}

// Servers returns the MCP servers of a profile's model: the settings', the profile's own and the caller's.
func (r *Registry) Servers(profile *schemas.Profile) (map[string]schemas.MCPServer, error) {
	servers := map[string]schemas.MCPServer{}
	for _, more := range []map[string]schemas.MCPServer{r.options.Settings.MCPServers, profile.MCPServers, r.options.Servers} {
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

// serverTools starts no server if Only names just tools that are known already.
func (r *Registry) serverTools(ctx context.Context, profile *schemas.Profile, known []*loop.Tool) ([]*loop.Tool, error) {
	servers, err := r.Servers(profile)
	only := r.options.Only
	needed := only == nil || slices.ContainsFunc(only, func(name string) bool { return !slices.ContainsFunc(known, named(name)) })
	if err != nil || !needed {
		return nil, err
	}
	return r.servers.Tools(ctx, r.options.Workspace, servers, r.options.Warn)
}

func named(name string) func(*loop.Tool) bool {
	return func(tool *loop.Tool) bool { return tool.Name == name }
}
