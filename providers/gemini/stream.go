package gemini

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
	"github.com/errand/errand/schemas"
)

type chunk struct {
	Candidates []struct {
		Index                       int
		Content                     struct{ Parts []json.RawMessage }
		FinishReason, FinishMessage string
		ContinuationToken           string
	}
	PromptFeedback struct{ BlockReason string }
	UsageMetadata  struct {
		PromptTokenCount, ToolUsePromptTokenCount, CachedContentTokenCount int
		CandidatesTokenCount, ThoughtsTokenCount                           int
		ServiceTier, TrafficType                                           string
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
type stream struct {
	draft *wire.Draft
	// earlier is the usage of the responses that this one continues.
	earlier schemas.Tokens
	// continues is set when the reply goes on in another request, which must carry the token.
	continues bool
	token     string
}

func (s *stream) read(data []byte) error {
	if string(data) == wire.Done {
		return nil
	}
	var c chunk
	if err := wire.Decode(data, &c); err != nil {
		return err
	}
	if wire.IsError(c.Error) {
		return wire.StreamError(data)
	}
	s.draft.Billing.Tier = cmp.Or(c.UsageMetadata.ServiceTier, c.UsageMetadata.TrafficType, s.draft.Billing.Tier)
	if counts := c.UsageMetadata; counts.PromptTokenCount > 0 {
		s.draft.Usage = s.earlier.Plus(schemas.Tokens{
			InputTokens:     counts.PromptTokenCount + counts.ToolUsePromptTokenCount,
			CacheReadTokens: counts.CachedContentTokenCount,
			OutputTokens:    counts.CandidatesTokenCount + counts.ThoughtsTokenCount,
		})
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
		s.token = cmp.Or(candidate.ContinuationToken, s.token)
		switch candidate.FinishReason {
		case "":
		case "STOP", "CONTINUATION":
			s.draft.Stop, s.continues = providers.StopEnd, candidate.FinishReason == "CONTINUATION"
		case "MAX_TOKENS":
			s.draft.Stop = providers.StopLength
		case "SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII",
			"LANGUAGE", "IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION":
			s.draft.Stop = providers.StopRefusal
		case "ESCALATION", "PUP_LIMITED_DISABLED", "MODEL_ARMOR":
			s.draft.Stop = providers.StopRefusal
			s.draft.Refuse(strings.TrimSpace("The provider blocked the reply: " + candidate.FinishReason + " " + candidate.FinishMessage))
		default:
			return wire.BadReply("the provider ended the reply with %s %.200s", candidate.FinishReason, candidate.FinishMessage)
		}
	}
	return nil
}

func (s *stream) add(raw json.RawMessage) error {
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
	case native != nil: // A signature goes back on the part that it came on.
		s.draft.Write(s.draft.Add(providers.Part{Kind: kind, Native: native}), *p.Text)
	default:
		s.draft.Append(kind, *p.Text)
	}
	return nil
}
