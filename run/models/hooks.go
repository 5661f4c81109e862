package models

import (
	"context"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/plugins"
	"github.com/errand/errand/schemas"
)

// Hooks are the plugins that see each request and each reply.
type Hooks struct {
	Plugins plugins.Set
	// Context returns the context that a hook runs in.
	Context func(context.Context) context.Context
	Warn    func(string)
}

// WithHooks returns a model that lets the plugins rewrite each request, send it to another model, and see the reply.
func (s *Set) WithHooks(usual providers.Model, hooks Hooks) providers.Model {
	if len(hooks.Plugins) == 0 || usual == nil {
		return usual
	}
	return providers.ModelFunc(func(ctx context.Context, request *providers.Request, progress providers.Notify) (*providers.Reply, error) {
		model, hookCtx := usual, hooks.Context(ctx)
		name, err := hooks.Plugins.Choose(hookCtx, request)
		if err == nil {
			request, err = hooks.Plugins.Rewrite(hookCtx, request)
		}
		if err != nil {
			return nil, err
		}
		if name != "" && !s.Replayed {
			connection, err := s.Named(name)
			if err != nil {
				failure := *schemas.AsError(err)
				failure.Message = "a plugin chose the model " + name + ": " + failure.Message
				return nil, &failure
			}
			model, request.WebSearch = s.Chain(connection), request.WebSearch && connection.NativeSearch
		}
		reply, err := model.Generate(ctx, request, progress)
		if err == nil {
			hooks.Plugins.Observe(hookCtx, reply, hooks.Warn)
		}
		return reply, err
	})
}
