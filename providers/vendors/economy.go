package vendors

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/anthropic"
	"github.com/errand/errand/providers/batches"
	"github.com/errand/errand/providers/wire"
)

// flexStall allows for the queue of a flex tier, in which a request can wait for a quarter of an hour.
const flexStall = 10 * time.Minute

// Economy asks for the vendor's slower tier at half the price, where it has one.
type Economy struct {
	// Pool and Journal are for Anthropic's message batches. Models that share a pool share their batches.
	Pool    *batches.Pool
	Journal *batches.Journal
}

// useEconomy sets the connection's config up for the cheaper tier, and reports whether the vendor has one.
func (c *Connection) useEconomy(economy *Economy, pollDelay time.Duration) bool {
	endpoint := c.config.Endpoint
	switch name := c.vendor.name; {
	case c.Profile.AuthMethod == "oauth":
		return false
	case name == "anthropic":
		c.config.Deliver = anthropic.ViaBatches(&batches.Client{
			Pool: economy.Pool, Journal: economy.Journal, Account: c.Profile.Ref + " " + c.Address, Endpoint: endpoint, PollDelay: pollDelay,
		})
	case name == "openai" || name == "responses" || name == "gemini":
		endpoint.Stall = cmp.Or(endpoint.Stall, flexStall)
	default:
		return false
	}
	c.config.Economy = true
	return true
}

// withTierWarning says once if a reply was not served at the tier that was asked for, and explains a refusal of the tier.
func (c *Connection) withTierWarning(model providers.Model) providers.Model {
	var warn sync.Once
	return providers.ModelFunc(func(ctx context.Context, request *providers.Request, progress providers.Notify) (*providers.Reply, error) {
		reply, err := model.Generate(ctx, request, progress)
		if failure, ok := errors.AsType[*providers.Error](err); ok && failure.Failure == providers.BadRequest &&
			wire.Mentions(failure.Param+" "+failure.Message, "service_tier", "servicetier", "service tier", "flex") {
			failure.Hint = "leave out --economy, or economy in the task or the settings: this server or model has no half-price tier"
		}
		if err == nil && !reply.Billing.HalfPrice() {
			warn.Do(func() {
				progress(providers.Progress{
					Warning: c.config.Name + " did not report the half-price tier that was asked for, so its full price is counted",
				})
			})
		}
		return reply, err
	})
}
