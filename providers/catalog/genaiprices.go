package catalog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// pricedModel is a model in the data of pydantic/genai-prices.
type pricedModel struct {
	ID     string
	Match  matchClause
	Window int `json:"context_window"`
	// Prices is one set of rates, or a list of them with constraints.
	Prices json.RawMessage
}

type matchClause struct {
	Equals, Contains, Regex string
	StartsWith              string `json:"starts_with"`
	EndsWith                string `json:"ends_with"`
	Or, And                 []matchClause
}

func (c matchClause) matches(id string) bool {
	switch {
	case len(c.Or) > 0:
		return slices.ContainsFunc(c.Or, func(clause matchClause) bool { return clause.matches(id) })
	case len(c.And) > 0:
		return !slices.ContainsFunc(c.And, func(clause matchClause) bool { return !clause.matches(id) })
	case c.Regex != "":
		pattern, err := regexp2.Compile(c.Regex) // The patterns are Python's, and some look ahead.
		if err != nil {
			return false
		}
		pattern.MatchTimeout = time.Second
		matched, _ := pattern.MatchString(id)
		return matched
	case c.Contains != "":
		return strings.Contains(id, strings.ToLower(c.Contains))
	case c.StartsWith != "":
		return strings.HasPrefix(id, strings.ToLower(c.StartsWith))
	case c.EndsWith != "":
		return strings.HasSuffix(id, strings.ToLower(c.EndsWith))
	}
	return strings.EqualFold(id, c.Equals)
}

// readGenAIPrices returns the models of each provider. Version 2 of the data is a list of providers, and version 3 wraps it in an object.
func readGenAIPrices(data []byte) (map[string][]pricedModel, error) {
	var document struct {
		Providers []struct {
			ID     string
			Models []pricedModel
		}
	}
	var target any = &document
	if isList(data) {
		target = &document.Providers
	}
	if err := json.Unmarshal(data, target); err != nil {
		return nil, fmt.Errorf("the data of genai-prices cannot be read: %w", err)
	}
	models := map[string][]pricedModel{}
	for _, provider := range document.Providers {
		models[provider.ID] = provider.Models
	}
	return models, nil
}

func isList(data []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) }

// tieredRate is a number, or a base with higher rates for long prompts.
type tieredRate struct {
	Base  float64
	Tiers []struct {
		Start int
		Price float64
	}
}

func (r *tieredRate) UnmarshalJSON(data []byte) error {
	type fields tieredRate
	if json.Unmarshal(data, &r.Base) == nil {
		return nil
	}
	return json.Unmarshal(data, (*fields)(r))
}

// above returns the rate for a prompt of just over that many tokens.
func (r *tieredRate) above(tokens int) *float64 {
	if r == nil {
		return nil
	}
	rate, start := r.Base, 0
	for _, tier := range r.Tiers {
		if start < tier.Start && tier.Start <= tokens {
			rate, start = tier.Price, tier.Start
		}
	}
	return &rate
}

type constrainedRates struct {
	Constraint struct {
		StartDate string `json:"start_date"`
		StartTime string `json:"start_time"`
		EndTime   string `json:"end_time"`
	}
	Prices struct {
		Input      *tieredRate `json:"input_mtok"`
		Output     *tieredRate `json:"output_mtok"`
		CacheRead  *tieredRate `json:"cache_read_mtok"`
		CacheWrite *tieredRate `json:"cache_write_mtok"`
	}
}

// prices returns nil unless the model is priced by its input and output tokens, in a form that is understood.
func (m *pricedModel) prices() (prices []Price) {
	sets := make([]constrainedRates, 1)
	var target any = &sets[0].Prices
	if isList(m.Prices) {
		target = &sets
	}
	if json.Unmarshal(m.Prices, target) != nil {
		return nil
	}
	if strings.HasSuffix(m.ID, ":free") {
		return []Price{{Input: new(0.0), Output: new(0.0)}}
	}
	for _, set := range sets {
		rates, price := set.Prices, Price{From: set.Constraint.StartDate}
		if rates.Input == nil || rates.Output == nil {
			return nil
		}
		if set.Constraint.StartTime != "" {
			start, startErr := time.Parse("15:04:05Z07:00", set.Constraint.StartTime)
			end, endErr := time.Parse("15:04:05Z07:00", set.Constraint.EndTime)
			if startErr != nil || endErr != nil {
				return nil
			}
			price.Hours = []Hours{{Start: start.UTC().Format("15:04"), End: end.UTC().Format("15:04")}}
		}
		starts := []int{0}
		for _, tier := range slices.Concat(rates.Input.Tiers, rates.Output.Tiers) {
			starts = append(starts, tier.Start)
		}
		slices.Sort(starts)
		for _, start := range slices.Compact(starts) {
			price.Above, price.Input, price.Output = start, rates.Input.above(start), rates.Output.above(start)
			price.CacheRead, price.CacheWrite = rates.CacheRead.above(start), rates.CacheWrite.above(start)
			prices = append(prices, price)
		}
	}
	return prices
}
