package attempt

import (
	"cmp"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/keepalive"
	"github.com/errand/errand/run/internal/fold"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/schemas"
)

// clearing returns what the loop needs to decide when old results are worth clearing. A model without prices gets
// the usual ratios of a cache, because it is often a local one that takes time to read a history again.
func (a Attempt) clearing() loop.Clearing {
	save := func(content string) (string, error) { return fold.Save(a.Tree.Workspace, content) }
	prices := a.Model.Profile
	if input := prices.InputCostPerMillion; input != nil && *input > 0 {
		return loop.Clearing{
			Save: save, CacheRead: *cmp.Or(prices.CacheReadCostPerMillion, input), CacheWrite: *cmp.Or(prices.CacheWriteCostPerMillion, input),
		}
	}
	return loop.Clearing{Save: save, CacheRead: 0.1, CacheWrite: 1.25}
}

// cacheKeeper returns the model with its cache kept warm. The plugins' hooks and the recorder wrap the keeper,
// so it repeats what was really sent, and its reads are not recorded.
func (a Attempt) cacheKeeper() *keepalive.Keeper {
	prices, emit := a.Model.Profile, a.emitter()
	price := *cmp.Or(prices.CacheReadCostPerMillion, prices.InputCostPerMillion, new(0.0)) / 1e6
	return &keepalive.Keeper{
		Model: a.Model.Model, Life: a.Model.CacheLife,
		Affords: func(tokens int) bool { return a.Budget.AffordsInput(tokens, price) },
		OnRead: func(reply *providers.Reply) {
			a.Budget.Spend(reply.Model, reply.Usage)
			emit(schemas.Event{Type: schemas.UsageReported, Model: reply.Model, Usage: &reply.Usage})
		},
	}
}
