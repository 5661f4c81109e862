package catalog

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/errand/errand/providers/internal/untyped"
)

// liteLLMModel is one value of LiteLLM's model_prices_and_context_window.json.
type liteLLMModel map[string]any

// readLiteLLM returns the models that take tools, by VENDOR/ID.
func readLiteLLM(data []byte) (map[string]Entry, error) {
	var models map[string]liteLLMModel
	if err := json.Unmarshal(data, &models); err != nil {
		return nil, fmt.Errorf("LiteLLM's list of models cannot be read: %w", err)
	}
	entries := map[string]Entry{}
	for _, key := range slices.Sorted(maps.Keys(models)) {
		model := models[key]
		vendor, mode := model.text("litellm_provider"), model.text("mode")
		if _, wanted := priceListNames[vendor]; !wanted || mode != "chat" && mode != "responses" || !model.is("supports_function_calling") {
			continue
		}
		entry := Entry{ContextWindow: int(model.number("max_input_tokens")), MaxOutput: int(model.number("max_output_tokens")),
			Retires: model.text("deprecation_date"), Traits: model.traits(vendor), Prices: model.prices()}
		if entry.MaxOutput >= entry.ContextWindow { // The list repeats the window where it knows no limit.
			entry.MaxOutput = 0
		}
		entries[vendor+"/"+strings.ToLower(strings.TrimPrefix(key, vendor+"/"))] = entry
	}
	return entries, nil
}

func (m liteLLMModel) text(key string) string {
	text, _ := m[key].(string)
	return text
}

func (m liteLLMModel) number(key string) float64 {
	number, _ := m[key].(float64)
	return number
}

// is and isNot are both false for a key that the model lacks.
func (m liteLLMModel) is(key string) bool    { return m[key] == true }
func (m liteLLMModel) isNot(key string) bool { return m[key] == false }

func (m liteLLMModel) traits(vendor string) Traits {
	traits := Traits{Described: true, Reasons: m.is("supports_reasoning"), TakesMedia: m.is("supports_vision") || m.is("supports_audio_input"),
		Levels: untyped.List[string](m["reasoning_effort_levels"]), NeedsResponses: m.text("mode") == "responses"}
	if vendor == "anthropic" {
		traits.Adaptive = m.is("supports_adaptive_thinking")
		traits.NoBudget = traits.Adaptive && !m.is("supports_legacy_thinking")
		traits.ThinksUnasked = m.is("thinking_always_on") || m.is("thinking_on_by_default")
		traits.BetweenTools = m.is("supports_between_tools_thinking")
		traits.NoSampling, traits.NoForcedCalls = m.isNot("supports_sampling_params"), m.isNot("supports_forced_tool_use")
	}
	// For these vendors the list marks only how a model departs from low, medium and high.
	if traits.Levels == nil && traits.Reasons && (vendor == "openai" || vendor == "gemini" || traits.Adaptive) {
		for _, level := range []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"} {
			key := "supports_" + level + "_reasoning_effort"
			usual := level == "low" || level == "medium" || level == "high" ||
				level == "none" && traits.Adaptive && (traits.BetweenTools || !m.is("thinking_always_on"))
			if m.is(key) || usual && !m.isNot(key) {
				traits.Levels = append(traits.Levels, level)
			}
		}
	}
	return traits
}

func (m liteLLMModel) prices() []Price {
	base := m.price("", Price{})
	if base.Input == nil || base.Output == nil {
		return nil
	}
	prices := []Price{base}
	for key := range m {
		var thousands int
		if _, err := fmt.Sscanf(key, "input_cost_per_token_above_%dk_tokens", &thousands); err == nil && strings.HasSuffix(key, "k_tokens") {
			tier := m.price(strings.TrimPrefix(key, "input_cost_per_token"), base)
			tier.Above = thousands * 1000
			prices = append(prices, tier)
		}
	}
	slices.SortFunc(prices, func(a, b Price) int { return a.Above - b.Above })
	offPeak, _ := m["off_peak_pricing"].(map[string]any)
	reduced := liteLLMModel(offPeak).price("", base)
	for _, window := range append(untyped.List[map[string]any](offPeak["windows"]), offPeak) {
		var weekdays []int
		for _, day := range untyped.List[float64](window["weekdays"]) {
			weekdays = append(weekdays, int(day))
		}
		for _, span := range untyped.List[string](window["hours_utc"]) {
			start, end, _ := strings.Cut(span, "-")
			reduced.Hours = append(reduced.Hours, Hours{start, end, weekdays})
		}
	}
	if len(reduced.Hours) > 0 {
		prices = append(prices, reduced)
	}
	return prices
}

// price returns base with the rates whose keys end in suffix.
func (m liteLLMModel) price(suffix string, base Price) Price {
	for key, rate := range map[string]**float64{"input_cost_per_token": &base.Input, "output_cost_per_token": &base.Output,
		"cache_read_input_token_cost": &base.CacheRead, "cache_creation_input_token_cost": &base.CacheWrite} {
		// A cache rate of 0 means that there is no rate of its own.
		if perToken, ok := m[key+suffix].(float64); ok && (perToken > 0 || perToken == 0 && !strings.HasPrefix(key, "cache")) {
			*rate = new(math.Round(perToken*1e12) / 1e6)
		}
	}
	return base
}
