package attempt

import (
	"context"
	"slices"
	"sync"

	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/plugins"
	"github.com/errand/errand/run/tools/registry"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/schemas"
)

// Toolbox is a registry of tools together with the plugins that add to it and veto its calls.
// Plugins and MCP servers start when they are first asked for, and keep their state until the tree is closed.
type Toolbox struct {
	*registry.Registry

	env       *Environment
	workspace *workspace.Workspace

	parent      *Toolbox // A child uses its parent's plugins.
	mu          sync.Mutex
	plugins     plugins.Set // It is nil until they are loaded.
	stopPlugins func()
	// offer is kept for as long as the model stays the same, because a change to the tools would lose the provider's cache.
	offer    *registry.Offer
	offerFor offerKey
}

type offerKey struct {
	model     string
	canSearch bool
}

// Plugins returns the caller's plugins, then the user's and the project's.
func (b *Toolbox) Plugins(ctx context.Context) (plugins.Set, error) {
	if b.parent != nil {
		return b.parent.Plugins(ctx)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.plugins == nil {
		loaded, stop, err := plugins.Load(ctx, b.env.Spec.Settings, b.ScriptHost(), b.env.Warn)
		if err != nil {
			return nil, err
		}
		b.plugins, b.stopPlugins = append(append(plugins.Set{}, b.env.Plugins...), loaded...), stop
	}
	return b.plugins, nil
}

// For returns the tools to offer a profile's model. canSearch says that its vendor can search the web for it.
func (b *Toolbox) For(ctx context.Context, profile *schemas.Profile, canSearch bool) (*registry.Offer, error) {
	key := offerKey{profile.Ref, canSearch}
	if b.offer != nil && b.offerFor == key {
		return b.offer, nil
	}
	loaded, err := b.Plugins(ctx)
	if err != nil {
		return nil, err
	}
	b.offer, err = b.Offer(ctx, registry.Request{
		Profile: profile, CanSearch: canSearch, Extra: slices.Concat(b.env.Tools, loaded.Tools()), Veto: loaded.Veto(b.workspace),
	})
	b.offerFor = key
	return b.offer, err
}

// Offered returns the tools that For returned last.
func (b *Toolbox) Offered() []*loop.Tool {
	if b.offer == nil {
		return nil
	}
	return b.offer.Tools
}

// readOnly returns tools of their own that only look, under the same plugins.
func (b *Toolbox) readOnly() *Toolbox {
	return &Toolbox{Registry: b.ReadOnly(), env: b.env, workspace: b.workspace, parent: b}
}

func (b *Toolbox) close() {
	if b.Close(); b.stopPlugins != nil {
		b.stopPlugins()
	}
}
