package vendors

import (
	"cmp"
	"context"
	"time"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/anthropic"
	"github.com/errand/errand/providers/catalog"
	"github.com/errand/errand/schemas"
)

const (
	// searchPrice is what Anthropic charges for one search, in US dollars.
	searchPrice = 0.01
	// hourCacheFactor is what Anthropic charges for a token that is cached for an hour, as a multiple of its input price.
	hourCacheFactor = 2
	// inUSFactor is what Anthropic charges for inference that is kept in the United States, as a multiple of its list price.
	inUSFactor = 1.1
	// maxDefaultOutput bounds the default limit on a reply, since some vendors reserve that much credit or quota.
	maxDefaultOutput = 128_000
)

// fill gives a profile what it leaves to the catalogue. The prices are today's, for a short prompt.
func fill(profile *schemas.Profile, entry catalog.Entry) {
	profile.ContextWindow = cmp.Or(profile.ContextWindow, entry.ContextWindow)
	// Servers count the limit against the window, so it must leave room for the input.
	profile.MaxOutput = cmp.Or(profile.MaxOutput, min(entry.MaxOutput, profile.ContextWindow/3, maxDefaultOutput))
	fillPrices(profile, entry.PriceAt(time.Now(), 0))
}

func fillPrices(profile *schemas.Profile, listed catalog.Price) {
	// Cache prices keep the catalogue's ratio to the price of input.
	scaled := func(price *float64) *float64 {
		if own := profile.InputCostPerMillion; own != nil && price != nil && listed.Input != nil && *listed.Input > 0 {
			return new(*price * *own / *listed.Input)
		}
		return price
	}
	profile.CacheReadCostPerMillion = cmp.Or(profile.CacheReadCostPerMillion, scaled(listed.CacheRead))
	profile.CacheWriteCostPerMillion = cmp.Or(profile.CacheWriteCostPerMillion, scaled(listed.CacheWrite))
	profile.InputCostPerMillion = cmp.Or(profile.InputCostPerMillion, listed.Input)
	profile.OutputCostPerMillion = cmp.Or(profile.OutputCostPerMillion, listed.Output)
}

func priced(profile *schemas.Profile) bool {
	return profile.InputCostPerMillion != nil && profile.OutputCostPerMillion != nil
}

// pricing is the prices that the user set, and the catalogue's for the rest.
type pricing struct {
	own    schemas.Profile
	listed catalog.Entry
}

// metered estimates missing usage, and prices each reply and each discarded one.
func metered(model providers.Model, prices pricing) providers.Model {
	return providers.ModelFunc(func(ctx context.Context, request *providers.Request, progress providers.Notify) (*providers.Reply, error) {
		started := time.Now()
		reply, err := model.Generate(ctx, request, func(p providers.Progress) {
			if p.Discarded != nil {
				prices.price(&p.Discarded.Usage, p.Discarded.Billing, started, 0)
			}
			progress(p)
		})
		if err != nil {
			return nil, err
		}
		usage, searches := &reply.Usage, 0
		if usage.InputTokens <= 0 {
			usage.InputTokens, usage.Estimated = request.EstimateTokens(), true
		}
		if usage.OutputTokens < 0 || usage.OutputTokens == 0 && len(reply.Message.Parts) > 0 {
			usage.OutputTokens, usage.Estimated = reply.Message.EstimateTokens(), true
		}
		for _, part := range reply.Message.Of(providers.Opaque) {
			if part.Name == anthropic.WebSearch {
				searches++
			}
		}
		prices.price(usage, reply.Billing, started, searches)
		return reply, nil
	})
}

// price sets the usage's cost. It keeps one that the vendor reported, unless the user set prices of their own.
// Cached tokens are charged as plain input where their own price is unknown.
func (p *pricing) price(usage *schemas.Tokens, billing providers.Billing, at time.Time, searches int) {
	for _, count := range []*int{&usage.InputTokens, &usage.CacheReadTokens, &usage.CacheWriteTokens, &usage.OutputTokens} {
		*count = max(*count, 0)
	}
	rates := p.own
	fillPrices(&rates, p.listed.PriceAt(at, usage.InputTokens))
	if !priced(&rates) || usage.CostUSD != nil && p.own.InputCostPerMillion == nil && p.own.OutputCostPerMillion == nil {
		return
	}
	input, fresh := rates.InputCostPerMillion, max(0, usage.InputTokens-usage.CacheReadTokens-usage.CacheWriteTokens)
	forAnHour := min(max(billing.HourCacheTokens, 0), usage.CacheWriteTokens)
	dollars := (float64(fresh)**input +
		float64(usage.CacheReadTokens)**cmp.Or(rates.CacheReadCostPerMillion, input) +
		float64(usage.CacheWriteTokens-forAnHour)**cmp.Or(rates.CacheWriteCostPerMillion, input) +
		float64(forAnHour)*hourCacheFactor**input +
		float64(usage.OutputTokens)**rates.OutputCostPerMillion) / 1e6
	if billing.HalfPrice() {
		dollars /= 2
	}
	if billing.InUS && p.own.Type == "anthropic" && p.own.InputCostPerMillion == nil {
		dollars *= inUSFactor
	}
	usage.CostUSD = new(dollars + float64(searches)*searchPrice)
}
