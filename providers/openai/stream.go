package openai

import (
	"cmp"
	"encoding/json"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
	"github.com/errand/errand/schemas"
)

type chunk struct {
	Choices []struct {
		Index int
		Delta *delta
		// Message takes the place of Delta in a reply that was not streamed.
		Message      *delta
		FinishReason string `json:"finish_reason"`
		// NativeReason is the upstream vendor's own, which OpenRouter may pass on as stop.
		NativeReason string `json:"native_finish_reason"`
		Error        json.RawMessage
	}
	Tier  string `json:"service_tier"`
	Usage *usage
	Groq  struct{ Usage *usage } `json:"x_groq"`
	Error json.RawMessage
}

type delta struct {
	// Content is a string, or from Mistral a list of typed chunks.
	Content          any
	Refusal          string
	Reasoning        string
	ReasoningContent *string         `json:"reasoning_content"`
	ReasoningDetails []wire.Object   `json:"reasoning_details"`
	ThinkingBlocks   []thinkingBlock `json:"thinking_blocks"`
	ToolCalls        []callDelta     `json:"tool_calls"`
}

type callDelta struct {
	Index    int
	ID       string
	Function struct {
		Name string
		// Arguments is a fragment of JSON in a string, or from some servers the object itself.
		Arguments json.RawMessage
	}
	Extra json.RawMessage `json:"extra_content"`
}

type usage struct {
	Prompt     int `json:"prompt_tokens"`
	Completion int `json:"completion_tokens"`
	Total      int `json:"total_tokens"`
	CacheHit   int `json:"prompt_cache_hit_tokens"`
	// CacheWrite is how LiteLLM passes on Anthropic's count.
	CacheWrite int `json:"cache_creation_input_tokens"`
	Input      struct {
		Cached  int `json:"cached_tokens"`
		Written int `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
	Output struct {
		Reasoning int `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`
	Cost any
	// With OwnKey, Cost is only OpenRouter's fee, and the upstream vendor bills the rest.
	OwnKey  bool `json:"is_byok"`
	Details struct {
		Upstream float64 `json:"upstream_inference_cost"`
	} `json:"cost_details"`
}

// openCall is a call under the id that the server gave it.
type openCall struct {
	*wire.Block
	id string
}

type stream struct {
	draft       *wire.Draft
	reportsCost bool
	reasoning   reasoning
	calls       map[int]openCall
	latest      *wire.Block
	answered    bool
	refused     bool
	// failure is held until the stream ends, since the usage comes after the finish reason.
	failure error
}

func newStream(draft *wire.Draft, reportsCost bool) *stream {
	return &stream{draft: draft, reportsCost: reportsCost, calls: map[int]openCall{}}
}

func (s *stream) read(data []byte) error {
	if string(data) == wire.Done {
		s.draft.Ended = true
		if s.draft.Stop == "" && s.answered {
			s.finish("stop") // Some servers never send a reason.
		}
		return nil
	}
	var c chunk
	if err := wire.Decode(data, &c); err != nil {
		return err
	}
	s.draft.Billing.Tier = cmp.Or(c.Tier, s.draft.Billing.Tier)
	if counts := cmp.Or(c.Usage, c.Groq.Usage); counts != nil {
		s.count(counts)
	}
	if wire.IsError(c.Error) {
		s.failure = nil // The error says more than the finish reason before it.
		return wire.StreamError(data)
	}
	for _, choice := range c.Choices {
		if choice.Index != 0 {
			continue
		}
		if wire.IsError(choice.Error) {
			return wire.StreamError(choice.Error)
		}
		if choice.Delta == nil && choice.Message != nil && len(s.draft.Blocks) == 0 {
			for i := range choice.Message.ToolCalls {
				choice.Message.ToolCalls[i].Index = i
			}
			choice.Delta, choice.FinishReason = choice.Message, cmp.Or(choice.FinishReason, "stop")
		}
		s.answered = true
		s.add(cmp.Or(choice.Delta, &delta{}))
		if choice.FinishReason == "stop" && wire.IsFailure(choice.NativeReason) {
			s.finish(choice.NativeReason)
		} else if choice.FinishReason != "" {
			s.finish(choice.FinishReason)
		}
	}
	return nil
}

func (s *stream) count(counts *usage) {
	tokens := schemas.Tokens{InputTokens: counts.Prompt, OutputTokens: counts.Completion,
		CacheReadTokens: cmp.Or(counts.Input.Cached, counts.CacheHit), CacheWriteTokens: cmp.Or(counts.Input.Written, counts.CacheWrite)}
	if counts.Total == counts.Prompt+counts.Completion+counts.Output.Reasoning {
		tokens.OutputTokens += counts.Output.Reasoning // The counts of xAI leave reasoning out of the completion.
	}
	cost, _ := counts.Cost.(float64)
	if counts.OwnKey {
		cost += counts.Details.Upstream
	}
	if s.reportsCost && cost > 0 && (!counts.OwnKey || counts.Details.Upstream > 0) {
		tokens.CostUSD = &cost
	}
	s.draft.Usage = tokens
}

func (s *stream) add(d *delta) {
	switch {
	case d.ReasoningContent != nil && (*d.ReasoningContent != "" || d.Reasoning == ""):
		s.reason("reasoning_content", *d.ReasoningContent)
	case d.Reasoning != "" || len(d.ReasoningDetails) > 0:
		s.reason("reasoning", d.Reasoning)
	}
	for _, fragment := range d.ReasoningDetails {
		s.reasoning.addDetail(fragment)
	}
	for _, fragment := range d.ThinkingBlocks {
		s.reason("reasoning_content", "")
		s.reasoning.addThinking(fragment)
	}
	s.addContent(d.Content, false)
	s.refused = s.refused || d.Refusal != ""
	s.draft.Append(providers.Text, d.Refusal)
	for i := range d.ToolCalls {
		s.addCall(&d.ToolCalls[i])
	}
}

func (s *stream) addContent(content any, thinking bool) {
	switch content := content.(type) {
	case string:
		if thinking {
			s.reason("content", content)
		} else {
			s.draft.Append(providers.Text, content)
		}
	case []any:
		for _, chunk := range content {
			s.addContent(chunk, thinking)
		}
	case map[string]any:
		s.addContent(content["thinking"], true)
		s.addContent(content["text"], thinking)
	}
}

func (s *stream) addCall(d *callDelta) {
	call, known := s.calls[d.Index]
	// Some servers give every call index 0: a new id, or with no ids a new name, tells them apart.
	if !known || d.ID != "" && d.ID != call.id && d.Function.Name != "" ||
		d.ID == "" && d.Function.Name != "" && len(d.Function.Arguments) > len(`""`) && json.Valid([]byte(call.Written())) {
		if s.latest != nil {
			s.draft.Whole(s.latest)
		}
		call = openCall{s.draft.Add(providers.Part{Kind: providers.Call, CallID: d.ID}), d.ID}
		s.calls[d.Index], s.latest = call, call.Block
	}
	call.Name = cmp.Or(call.Name, d.Function.Name)
	if wire.Present(d.Extra) {
		call.Native = wire.JSON(wire.Object{"extra_content": d.Extra})
	}
	var fragment string
	if json.Unmarshal(d.Function.Arguments, &fragment) != nil {
		fragment = string(d.Function.Arguments)
	}
	s.draft.Write(call.Block, fragment)
}

// finish takes each finish reason. Some servers send stop after the real one, which does not replace it.
func (s *stream) finish(reason string) {
	if s.refused {
		s.draft.Stop = providers.StopRefusal
	}
	s.failure = cmp.Or(s.failure, s.draft.End(reason))
	if s.failure == nil && s.draft.Stop == providers.StopEnd && s.latest != nil {
		s.draft.Whole(s.latest)
	}
}
