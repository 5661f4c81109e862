package openai

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
	"github.com/errand/errand/schemas"
)

type chunk struct {
	Choices []struct {
		Index        int
		Delta        delta
		FinishReason string `json:"finish_reason"`
		Error        json.RawMessage
	}
	Usage *usage
	Groq  struct{ Usage *usage } `json:"x_groq"`
	Error json.RawMessage
}

type delta struct {
	// Content is a string, or from Mistral a list of typed chunks.
	Content          any
	Refusal          string
	Reasoning        string
	ReasoningContent *string       `json:"reasoning_content"`
	ReasoningDetails []wire.Object `json:"reasoning_details"`
	ToolCalls        []callDelta   `json:"tool_calls"`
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
	Input      struct {
		Cached  int `json:"cached_tokens"`
		Written int `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
	Output struct {
		Reasoning int `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`
	Cost any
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
	ending      string
}

func newStream(draft *wire.Draft, reportsCost bool) *stream {
	return &stream{draft: draft, reportsCost: reportsCost, calls: map[int]openCall{}}
}

func (s *stream) read(data []byte) error {
	if string(bytes.TrimSpace(data)) == "[DONE]" {
		s.draft.Ended = true
		if s.draft.Stop == "" && s.answered {
			return s.finish("stop") // some servers never send a reason
		}
		return nil
	}
	var c chunk
	if err := wire.Decode(data, &c); err != nil {
		return err
	}
	if wire.Present(c.Error) {
		return wire.StreamError(data)
	}
	if counts := cmp.Or(c.Usage, c.Groq.Usage); counts != nil {
		s.count(counts)
	}
	for _, choice := range c.Choices {
		if choice.Index != 0 {
			continue
		}
		if wire.Present(choice.Error) {
			return wire.StreamError(choice.Error)
		}
		s.answered = true
		s.add(&choice.Delta)
		if choice.FinishReason != "" {
			return s.finish(choice.FinishReason)
		}
	}
	return nil
}

func (s *stream) count(counts *usage) {
	tokens := schemas.Tokens{InputTokens: counts.Prompt, OutputTokens: counts.Completion,
		CacheReadTokens: cmp.Or(counts.Input.Cached, counts.CacheHit), CacheWriteTokens: counts.Input.Written}
	if counts.Total == counts.Prompt+counts.Completion+counts.Output.Reasoning {
		tokens.OutputTokens += counts.Output.Reasoning // xAI counts reasoning apart
	}
	if cost, ok := counts.Cost.(float64); ok && s.reportsCost && cost > 0 {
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

func (s *stream) finish(reason string) error {
	if reason != "stop" { // which some servers send after the real one
		s.ending = reason
	}
	switch {
	case reason == "error" || reason == "network_error" || reason == "insufficient_system_resource" || reason == "abort":
		return wire.BadReply("the provider ended the reply with %q", reason)
	case s.refused || reason == "content_filter" || reason == "sensitive":
		s.draft.Stop = providers.StopRefusal
	case reason == "length" || reason == "model_length" || reason == "max_tokens":
		s.draft.Stop = providers.StopLength
	case s.draft.Stop == "":
		s.draft.Stop = providers.StopEnd
		if s.latest != nil {
			s.draft.Whole(s.latest)
		}
	}
	return nil
}
