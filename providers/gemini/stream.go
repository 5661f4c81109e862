package gemini

import (
	"encoding/json"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
	"github.com/errand/errand/schemas"
)

type chunk struct {
	Candidates []struct {
		Index                       int
		Content                     struct{ Parts []json.RawMessage }
		FinishReason, FinishMessage string
	}
	PromptFeedback struct{ BlockReason string }
	UsageMetadata  struct {
		PromptTokenCount, ToolUsePromptTokenCount, CachedContentTokenCount int
		CandidatesTokenCount, ThoughtsTokenCount                           int
	}
	Error json.RawMessage
}

type part struct {
	Text             *string
	Thought          bool
	ThoughtSignature string
	FunctionCall     *struct {
		ID, Name string
		Args     json.RawMessage
	}
}

// stream is read to its end: it has no closing event, and text may follow a finish reason.
type stream struct{ draft *wire.Draft }

func (s stream) read(data []byte) error {
	var c chunk
	if err := wire.Decode(data, &c); err != nil {
		return err
	}
	if wire.Present(c.Error) {
		return wire.StreamError(data)
	}
	if counts := c.UsageMetadata; counts.PromptTokenCount > 0 {
		s.draft.Usage = schemas.Tokens{
			InputTokens:     counts.PromptTokenCount + counts.ToolUsePromptTokenCount,
			CacheReadTokens: counts.CachedContentTokenCount,
			OutputTokens:    counts.CandidatesTokenCount + counts.ThoughtsTokenCount,
		}
	}
	if reason := c.PromptFeedback.BlockReason; reason != "" {
		s.draft.Stop = providers.StopRefusal
		s.draft.Refuse("The provider blocked the prompt: " + reason)
	}
	for _, candidate := range c.Candidates {
		if candidate.Index != 0 {
			continue
		}
		for _, raw := range candidate.Content.Parts {
			if err := s.add(raw); err != nil {
				return err
			}
		}
		switch candidate.FinishReason {
		case "":
		case "STOP":
			s.draft.Stop = providers.StopEnd
		case "MAX_TOKENS":
			s.draft.Stop = providers.StopLength
		case "SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "LANGUAGE", "IMAGE_SAFETY":
			s.draft.Stop = providers.StopRefusal
		default:
			return wire.BadReply("the provider ended the reply with %s %.200s", candidate.FinishReason, candidate.FinishMessage)
		}
	}
	return nil
}

func (s stream) add(raw json.RawMessage) error {
	var p part
	if err := wire.Decode(raw, &p); err != nil {
		return err
	}
	var native json.RawMessage
	if p.ThoughtSignature != "" {
		native = wire.JSON(wire.Object{"thoughtSignature": p.ThoughtSignature})
	}
	kind := providers.Text
	if p.Thought {
		kind = providers.Reasoning
	}
	switch {
	case p.FunctionCall != nil:
		call := s.draft.Add(providers.Part{Kind: providers.Call, CallID: p.FunctionCall.ID, Name: p.FunctionCall.Name, Native: native})
		if wire.Present(p.FunctionCall.Args) {
			s.draft.Write(call, string(wire.JSON(p.FunctionCall.Args)))
		}
		s.draft.Whole(call)
	case p.Text == nil:
		s.draft.Add(providers.Part{Kind: providers.Opaque, Native: raw})
	case native != nil: // a signature goes back on the part that it came on
		s.draft.Write(s.draft.Add(providers.Part{Kind: kind, Native: native}), *p.Text)
	default:
		s.draft.Append(kind, *p.Text)
	}
	return nil
}
