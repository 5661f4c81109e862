package scripted

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// The rules in this file are the vendors', as their SDKs and public reports give them. They are kept
// apart from errand's catalogue, so that a mistake there fails a test.

// Model returns the id of the model that is asked.
func (r *Request) Model() string {
	if id := str(r.JSON()["model"]); id != "" {
		return id
	}
	path, _, _ := strings.Cut(r.Path, "?")
	for _, suffix := range []string{":streamRawPredict", ":streamGenerateContent", bedrockSuffix} {
		path = strings.TrimSuffix(path, suffix)
	}
	id, _ := url.PathUnescape(path[strings.LastIndex(path, "/")+1:])
	return id
}

var patterns sync.Map

// asks reports whether the model's id matches a regular expression.
func (r *Request) asks(pattern string) bool {
	compiled, known := patterns.Load(pattern)
	if !known {
		compiled, _ = patterns.LoadOrStore(pattern, regexp.MustCompile(pattern))
	}
	return compiled.(*regexp.Regexp).MatchString(r.Model())
}

// field returns the value at a dotted path in the body, or nil.
func (r *Request) field(path string) any {
	var value any = r.JSON()
	for key := range strings.SplitSeq(path, ".") {
		parent, _ := value.(object)
		value = parent[key]
	}
	return value
}

// levels lists the reasoning levels that each model takes. The first match counts.
var levels = [][2]string{
	{`^claude-(opus|sonnet)-4-6`, "low medium high max"},
	{`claude-`, "low medium high xhigh max"},
	{`^gpt-6(-astra|\.1-sol|\.[23]-)`, "low medium high xhigh max"},
	{`^gpt-6`, "none low medium high xhigh max"},
	{`^gpt-5\.1`, "none low medium high"},
	{`^gpt-5\.[2-6]`, "none low medium high xhigh"},
	{`gpt-oss`, "low medium high"},
	{`^gemini-4-(hydrogen|neon)`, "LOW MEDIUM HIGH XHIGH"},
	{`^gemini-(3\.1-pro|3\.[78]-flash|4)`, "LOW MEDIUM HIGH"},
	{`^gemini-3`, "MINIMAL LOW MEDIUM HIGH"},
	{`^glm-5\.[34]`, "low high max"},
	{`^grok-4\.[56]`, "low medium high"},
	{`^grok-4\.7`, "low medium high xhigh"},
	{`^mistral-large-(latest|4)`, "low medium high"},
	{`^deepseek-(v4|flash)`, "low high max"},
	{`^qwen/qwen3`, "none default"},
}

const (
	claudeWithoutBudget = `claude-(opus-4-[78]|(opus|sonnet|haiku|fable|mythos)-5)`
	claudeAlwaysThinks  = `claude-(fable|mythos|opus-5[-.][56]|sonnet-5[-.][56])`
	claudeNeverForced   = `claude-((fable|mythos)-5-[12]|(opus|sonnet)-5-[56])`
	claudeBindsThinking = `claude-(fable-5-[12]|mythos-5-2|(opus|sonnet)-5-[56]|haiku-5-5)`
)

// settingsFault says why the model that is asked would refuse the request's settings, or is empty.
func (r *Request) settingsFault() string {
	for _, path := range []string{
		"reasoning_effort", "reasoning.effort", "output_config.effort", "generationConfig.thinkingConfig.thinkingLevel",
	} {
		at := slices.IndexFunc(levels, func(row [2]string) bool { return r.asks(row[0]) })
		// OpenRouter picks the nearest level itself.
		if level := str(r.field(path)); level != "" && at >= 0 &&
			!slices.Contains(strings.Fields(levels[at][1]), level) && (r.Wire != "openai" || path != "reasoning.effort") {
			return fmt.Sprintf("Unsupported value: '%s' does not support '%s' with this model. Supported values are: %s.",
				path, level, levels[at][1])
		}
	}
	switch r.Wire {
	case "anthropic":
		return r.claudeFault()
	case "gemini":
		return r.geminiFault()
	case "openai":
		return r.chatFault()
	}
	effort := r.field("reasoning.effort")
	if r.body["temperature"] != nil && effort != "none" && (r.asks(`^gpt-(5\.[56]|6)`) || effort != nil && r.asks(`^gpt-5`)) {
		return "Unsupported parameter: 'temperature' is not supported with this model."
	}
	return ""
}

func (r *Request) claudeFault() string {
	kind, choice := r.field("thinking.type"), r.field("tool_choice.type")
	budget, _ := r.field("thinking.budget_tokens").(float64)
	limit, _ := r.body["max_tokens"].(float64)
	switch {
	case kind == "disabled" && r.asks(`claude-sonnet-5-5`):
		return `"thinking.type.disabled" is not supported for this model. Use "thinking.type.between_tools".`
	case kind == "disabled" && r.asks(claudeAlwaysThinks),
		kind == "between_tools" && r.asks(claudeAlwaysThinks) && !r.asks(`claude-sonnet-5-5`),
		kind == "adaptive" && r.asks(`claude-(3|(opus|sonnet|haiku)-4-[015])`):
		return fmt.Sprintf(`"thinking.type.%s" is not supported for this model.`, kind)
	case kind == "enabled" && r.asks(claudeWithoutBudget):
		return `"thinking.type.enabled" is not supported for this model. Use "thinking.type.adaptive".`
	case kind == "enabled" && (budget < 1024 || budget >= limit):
		return "`max_tokens` must be greater than `thinking.budget_tokens`, which must be at least 1024"
	case (choice == "any" || choice == "tool") && (kind == "enabled" || r.asks(claudeNeverForced)):
		return "tool_choice: a forced tool choice is not supported for this model or with thinking"
	}
	return r.claudeSamplingFault()
}

func (r *Request) claudeSamplingFault() string {
	for _, name := range []string{"temperature", "top_p", "top_k"} {
		if r.body[name] != nil && r.asks(claudeWithoutBudget) {
			return fmt.Sprintf("`%s` is deprecated for this model.", name)
		}
	}
	if r.body["temperature"] != nil && r.body["top_p"] != nil && r.asks(`claude-.*-4-[56]`) {
		return "`temperature` and `top_p` cannot both be specified for this model."
	}
	return ""
}

func (r *Request) geminiFault() string {
	for _, turn := range r.History() {
		parts := objects(turn["parts"])
		isResult := func(part object) bool { return part["functionResponse"] != nil }
		if slices.ContainsFunc(parts, isResult) && !isResult(parts[len(parts)-1]) {
			return "Requests ending with a model turn are not supported."
		}
		if r.asks(`^gemini-2`) && slices.ContainsFunc(parts, func(part object) bool {
			return isResult(part) && objects(part["functionResponse"])[0]["parts"] != nil
		}) {
			return "Multimodal function responses are not supported for this model."
		}
	}
	return ""
}

func (r *Request) chatFault() string {
	effort := r.body["reasoning_effort"]
	switch {
	case r.body["tools"] != nil && effort != "none" && (r.asks(`^gpt-(5\.6|6)`) || effort != nil && r.asks(`^gpt-5\.4`)):
		return "Function tools with reasoning_effort are not supported for " +
			r.Model() + " in /v1/chat/completions. Please use /v1/responses instead."
	case r.body["max_tokens"] != nil && r.asks(`^gpt-[56]`):
		return "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
	case r.field("thinking.type") == "disabled" && r.asks(`^glm-5\.[34]`):
		return "thinking.type: this model always thinks, and disabled is not supported"
	case (r.field("reasoning.enabled") == false || r.field("reasoning.effort") == "none") && r.asks(claudeAlwaysThinks):
		return "Reasoning is mandatory for this endpoint and cannot be disabled."
	case r.asks(`^deepseek-(v4|flash)`) && r.field("thinking.type") != "disabled" &&
		slices.ContainsFunc(r.History(),
			func(message object) bool { return message["tool_calls"] != nil && message["reasoning_content"] == nil }):
		return "The `reasoning_content` in the thinking mode must be passed back to the API."
	case r.asks(`^mistral-`):
		return r.mistralFault()
	}
	return ""
}

func (r *Request) mistralFault() string {
	for _, name := range []string{"stream_options", "max_completion_tokens"} {
		if r.body[name] != nil {
			return name + ": Extra inputs are not permitted"
		}
	}
	for _, e := range r.entries {
		if e.kind == "call" && (len(e.id) != 9 || strings.ContainsAny(e.id, "_-.:")) {
			return "Tool call id was " + e.id + " but must be a-z, A-Z, 0-9, with a length of 9."
		}
	}
	return ""
}

// binding returns what ties a thinking block in the message at that position to all that came before
// it. It is empty for a model that does not check this.
func (r *Request) binding(position int) string {
	if r.Wire != "anthropic" || !r.asks(claudeBindsThinking) {
		return ""
	}
	prefix := encode([]any{r.body["system"], r.body["tools"], r.History()[:position]})
	return "." + sign(r.Wire,
		strings.NewReplacer(`"cache_control":{"type":"ephemeral"},`, "", `"cache_control":{"ttl":"1h","type":"ephemeral"},`, "").Replace(prefix))
}
