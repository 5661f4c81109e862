// Package fallback carries a conversation on with another model when one fails.
package fallback

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/errand/errand/providers"
)

// Named is a model and the name to announce it by.
type Named struct {
	Name  string
	Model providers.Model
}

// New returns a model that asks the first of models, of which there is at least one, and after a
// failure stays with the next. A conversation that is too long is left to the caller to shorten.
func New(models ...Named) providers.Model {
	var current atomic.Int32
	return providers.ModelFunc(func(ctx context.Context, request *providers.Request, progress providers.Notify) (*providers.Reply, error) {
		for at := current.Load(); ; at++ {
			reply, err := models[at].Model.Generate(ctx, request, progress)
			failure, failed := errors.AsType[*providers.Error](err)
			if !failed || failure.NoFallback || failure.Failure == providers.ContextOverflow || ctx.Err() != nil || int(at)+1 == len(models) {
				return reply, err
			}
			current.CompareAndSwap(at, at+1)
			progress(providers.Progress{Fallback: &providers.Fallback{Model: models[at+1].Name, Cause: err}})
		}
	})
}
