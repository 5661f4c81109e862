package catalog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// priceListNames maps each vendor in the catalogue to its name in genai-prices. LiteLLM uses errand's names.
var priceListNames = map[string]string{
	"anthropic": "anthropic", "openai": "openai", "gemini": "google", "groq": "groq", "cerebras": "cerebras",
	"openrouter": "openrouter", "zai": "zai", "xai": "x-ai", "mistral": "mistral", "deepseek": "deepseek", "cloudflare": "cloudflare",
}

// openRouterNames maps the first part of an id at OpenRouter to the model's own vendor.
var openRouterNames = map[string]string{"anthropic": "anthropic", "openai": "openai", "google": "gemini", "z-ai": "zai", "x-ai": "xai",
	"mistralai": "mistral", "deepseek": "deepseek"}

const credit = "# Generated from BerriAI/litellm (MIT licence, " +
	"copyright Berri AI) and pydantic/genai-prices (MIT licence, copyright Pydantic Services Inc.). DO NOT EDIT.\n"

// Build returns the table for a day. LiteLLM's list gives sizes, traits and retirement dates. genai-prices
// gives dated prices, OpenRouter's models, and the models that LiteLLM does not have yet.
func Build(liteLLM, genAIPrices []byte, day time.Time) (string, error) {
	entries, err := readLiteLLM(liteLLM)
	if err != nil {
		return "", err
	}
	priceLists, err := readGenAIPrices(genAIPrices)
	if err != nil {
		return "", err
	}
	for _, vendor := range slices.Sorted(maps.Keys(priceListNames)) {
		described, priced := idsOf(entries, vendor), priceLists[priceListNames[vendor]]
		if (vendor == "anthropic" || vendor == "openai") && (len(described) == 0 || len(priced) == 0) {
			return "", fmt.Errorf("a source has no models of %s, so its format has probably changed", vendor)
		}
		for _, id := range described {
			entries[vendor+"/"+id] = withListedPrice(entries[vendor+"/"+id], id, priced)
		}
		addUndescribed(entries, vendor, described, priced)
	}
	correct(entries)
	describeOpenRouter(entries)
	var table strings.Builder
	table.WriteString(header + day.UTC().Format(time.DateOnly) + "\n" + credit)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		row, err := json.Marshal(entries[name])
		if err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
		if isChatModel(name) {
			fmt.Fprintf(&table, "%s\t%s\n", name, row)
		}
	}
	return table.String(), nil
}

func idsOf(entries map[string]Entry, vendor string) (ids []string) {
	for name := range entries {
		if id, ok := strings.CutPrefix(name, vendor+"/"); ok {
			ids = append(ids, id)
		}
	}
	return ids
}

// isChatModel is false for the names of models that cannot hold a conversation with tools.
func isChatModel(name string) bool {
	return !slices.ContainsFunc([]string{
		"\t", "\n", "/ft:", ":batch", "-image", "-tts", "transcribe", "realtime", "-live", "embed", "banana", "-ocr", "-guard",
	},
		func(part string) bool { return strings.Contains(name, part) })
}

// withListedPrice takes the price from genai-prices if that names the model or dates a change of price.
// LiteLLM's off-peak hours stay, since only they know the day of the week.
func withListedPrice(entry Entry, id string, priced []pricedModel) Entry {
	at := slices.IndexFunc(priced, func(model pricedModel) bool { return model.Match.matches(id) })
	if at < 0 || slices.ContainsFunc(entry.Prices, func(price Price) bool { return price.Hours != nil }) {
		return entry
	}
	prices := priced[at].prices()
	if prices != nil && strings.EqualFold(priced[at].ID, undated(id)) ||
		slices.ContainsFunc(prices, func(price Price) bool { return price.From != "" }) {
		entry.Prices = prices
	}
	return entry
}

// addUndescribed adds the models that only genai-prices has. Each gets the traits of its nearest relative, if it has one.
func addUndescribed(entries map[string]Entry, vendor string, described []string, priced []pricedModel) {
	current := slices.DeleteFunc(slices.Clone(described),
		func(id string) bool { return entries[vendor+"/"+id].Retires != "" || !isChatModel(id) })
	for _, model := range priced {
		id := strings.ToLower(model.ID)
		entry, prices := entries[vendor+"/"+nearestRelative(id, current)], model.prices()
		switch {
		case prices == nil || slices.Contains(described, id):
			continue
		case vendor == "gemini" && !strings.HasPrefix(id, "gem"): // Google's list includes other makers' models on Vertex AI.
			continue
		case vendor == "openai" && !entry.Described: // A local server with a model such as gpt-oss uses this type too.
			continue
		case vendor == "openrouter":
			entry = Entry{}
		}
		// Some windows in this source include the reply, so a relative's is kept if it is smaller.
		entry.ContextWindow = min(cmp.Or(model.Window, entry.ContextWindow), cmp.Or(entry.ContextWindow, model.Window))
		entry.Prices = prices
		entries[vendor+"/"+id] = entry
	}
}

// describeOpenRouter gives each of OpenRouter's models the traits that it has at its own vendor.
func describeOpenRouter(entries map[string]Entry) {
	for _, id := range idsOf(entries, "openrouter") {
		maker, model, _ := strings.Cut(id, "/")
		if maker == "anthropic" {
			model = strings.ReplaceAll(model, ".", "-")
		}
		if own := entries[openRouterNames[maker]+"/"+model]; own.Described {
			entry := entries["openrouter/"+id]
			entry.ContextWindow, entry.MaxOutput = cmp.Or(entry.ContextWindow, own.ContextWindow), cmp.Or(entry.MaxOutput, own.MaxOutput)
			entry.Traits = Traits{Described: true, Reasons: own.Reasons, TakesMedia: own.TakesMedia, Levels: own.Levels}
			entries["openrouter/"+id] = entry
		}
	}
}

// correct adds what neither source says. The facts are from the live probes that Pydantic AI records in its model profiles.
func correct(entries map[string]Entry) {
	levels := func(list string) func(*Traits) {
		return func(t *Traits) { t.Reasons, t.Levels = true, strings.Fields(list) }
	}
	for _, correction := range []struct {
		names  string
		change func(*Traits)
	}{
		{`^anthropic/claude-sonnet-5-6`, func(t *Traits) { t.BetweenTools, t.Levels = false, strings.Fields("low medium high xhigh max") }},
		{`^openai/gpt-(5\.[6-9]|[6-9])`, func(t *Traits) { t.NeedsResponses = true }},
		{`^gemini/gemini-2`, func(t *Traits) { t.Levels = nil }}, // These take only a budget.
		{`^gemini/gemini-3-pro`, levels("low high")},
		{`^gemini/gemma-4`, levels("minimal high")},
		{`^(groq|cerebras|cloudflare)/.*gpt-oss`, levels("low medium high")},
		{`^groq/qwen/qwen3`, levels("none default")},
		{`^xai/grok-4\.3`, levels("none low medium high")},
		{`^xai/grok-(4\.[56]|build-latest)`, levels("low medium high")},
		{`^xai/grok-4\.7`, levels("low medium high xhigh")},
		{`^zai/glm-4\.[56]`, func(t *Traits) { t.Reasons = true }},
		{`^zai/glm-5\.2`, levels("none high max")},
		{`^deepseek/deepseek-(v4|flash)`, levels("none low high max")},
		{`^mistral/zai-glm-(5-3|5$|latest)`, levels("low high")},
		{`^mistral/deepseek-v4`, levels("none low high xhigh")},
	} {
		names := regexp.MustCompile(correction.names)
		for name, entry := range entries {
			if names.MatchString(name) {
				correction.change(&entry.Traits)
				entries[name] = entry
			}
		}
	}
}
