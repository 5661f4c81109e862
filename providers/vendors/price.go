package vendors

import (
	"cmp"
	"context"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/anthropic"
	"github.com/errand/errand/providers/catalog"
	"github.com/errand/errand/schemas"
)

// searchPrice is what Anthropic charges for one search, in US dollars.
const searchPrice = 0.01

// fill gives a profile what it leaves to the catalogue.
func fill(profile *schemas.Profile, entry catalog.Entry) {
	profile.ContextWindow = cmp.Or(profile.ContextWindow, entry.ContextWindow)
	if profile.MaxOutput == 0 {
		// Servers count the limit against the window, so it must leave room for the input.
		profile.MaxOutput = min(entry.MaxOutput, profile.ContextWindow/3)
	}
	// Cache prices keep the catalogue's ratio to the price of input.
	scaled := func(price *float64) *float64 {
		if own := profile.InputCostPerMillion; own != nil && price != nil && entry.Input != nil && *entry.Input > 0 {
			return new(*price * *own / *entry.Input)
		}
		return price
	}
	profile.CacheReadCostPerMillion = cmp.Or(profile.CacheReadCostPerMillion, scaled(entry.CacheRead))
	profile.CacheWriteCostPerMillion = cmp.Or(profile.CacheWriteCostPerMillion, scaled(entry.CacheWrite))
	profile.InputCostPerMillion = cmp.Or(profile.InputCostPerMillion, entry.Input)
	profile.OutputCostPerMillion = cmp.Or(profile.OutputCostPerMillion, entry.Output)
}

func priced(profile *schemas.Profile) bool {
	return profile.InputCostPerMillion != nil && profile.OutputCostPerMillion != nil
}

// metered estimates missing usage and prices each reply. It keeps a cost that the vendor reported,
// unless the user set prices of their own.
func metered(model providers.Model, profile *schemas.Profile, ownPrices bool) providers.Model {
	return providers.ModelFunc(func(ctx context.Context, request *providers.Request, progress func(providers.Progress)) (*providers.Reply, error) {
		reply, err := model.Generate(ctx, request, progress)
		if err != nil {
			return nil, err
		}
		usage := &reply.Usage
		if usage.InputTokens <= 0 {
			usage.InputTokens, usage.Estimated = request.EstimateTokens(), true
		}
		if usage.OutputTokens < 0 || usage.OutputTokens == 0 && len(reply.Message.Parts) > 0 {
			usage.OutputTokens, usage.Estimated = reply.Message.EstimateTokens(), true
		}
		usage.CacheReadTokens, usage.CacheWriteTokens = max(usage.CacheReadTokens, 0), max(usage.CacheWriteTokens, 0)
		if priced(profile) && (usage.CostUSD == nil || ownPrices) {
			usage.CostUSD = new(cost(profile, reply))
		}
		return reply, nil
	})
}

// cost charges cached tokens as plain input where their own price is unknown.
func cost(profile *schemas.Profile, reply *providers.Reply) float64 {
	usage, input := reply.Usage, profile.InputCostPerMillion
	fresh := max(0, usage.InputTokens-usage.CacheReadTokens-usage.CacheWriteTokens)
	dollars := (float64(fresh)**input +
		float64(usage.CacheReadTokens)**cmp.Or(profile.CacheReadCostPerMillion, input) +
		float64(usage.CacheWriteTokens)**cmp.Or(profile.CacheWriteCostPerMillion, input) +
		float64(usage.OutputTokens)**profile.OutputCostPerMillion) / 1e6
	for _, part := range reply.Message.Of(providers.Opaque) {
		if part.Name == anthropic.WebSearch {
			dollars += searchPrice
		}
	}
	return dollars
}
