package anthropic

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
	"github.com/errand/errand/schemas"
)

type event struct {
	Type    string
	Index   int
	Message struct{ Usage *usage }
	Block   json.RawMessage `json:"content_block"`
	Delta   struct {
		Text, Thinking, Signature string
		PartialJSON               string `json:"partial_json"`
		Citation                  json.RawMessage
		StopReason                string                       `json:"stop_reason"`
		StopDetails               struct{ Explanation string } `json:"stop_details"`
	}
	Usage *usage
}

type usage struct {
	Input       int    `json:"input_tokens"`
	CacheRead   int    `json:"cache_read_input_tokens"`
	CacheWrite  int    `json:"cache_creation_input_tokens"`
	Output      int    `json:"output_tokens"`
	Tier        string `json:"service_tier"`
	Region      string `json:"inference_geo"`
	CacheWrites struct {
		Hour int `json:"ephemeral_1h_input_tokens"`
	} `json:"cache_creation"`
}

// openBlock is a content block between its start and stop events.
type openBlock struct {
	*wire.Block
	start struct {
		Type, ID, Name, Text, Thinking, Signature string
		Input                                     json.RawMessage
	}
	citations []json.RawMessage
}

// stream reads one response into a draft, which may hold the earlier responses of a paused turn.
type stream struct {
	draft       *wire.Draft
	open        map[int]*openBlock
	earlier     schemas.Tokens
	usage       usage
	reason      string
	explanation string
	earlierHour int
	// onlyUsage ends the stream at its first event, which has the counts of the input.
	onlyUsage bool
}

func newStream(draft *wire.Draft) *stream {
	draft.Stop, draft.Ended = "", false
	return &stream{draft: draft, earlier: draft.Usage, earlierHour: draft.Billing.HourCacheTokens, open: map[int]*openBlock{}}
}

func (s *stream) read(data []byte) error {
	if string(data) == wire.Done {
		if s.reason == "" {
			return nil
		}
		return s.finish()
	}
	// Counts are decoded over the earlier ones: a later count replaces, and a missing one stays.
	e := event{Usage: &s.usage}
	e.Message.Usage = &s.usage
	if err := wire.Decode(data, &e); err != nil {
		return err
	}
	s.draft.Usage = s.earlier.Plus(schemas.Tokens{InputTokens: s.usage.Input + s.usage.CacheRead + s.usage.CacheWrite,
		CacheReadTokens: s.usage.CacheRead, CacheWriteTokens: s.usage.CacheWrite, OutputTokens: s.usage.Output})
	s.draft.Billing = providers.Billing{Tier: cmp.Or(s.usage.Tier, s.draft.Billing.Tier),
		HourCacheTokens: s.earlierHour + s.usage.CacheWrites.Hour, InUS: s.usage.Region == "us"}
	switch e.Type {
	case "message":
		return readWhole(data, s.read)
	case "message_start":
		if s.onlyUsage {
			s.draft.Stop, s.draft.Ended = providers.StopEnd, true
		}
	case "error":
		return wire.StreamError(data)
	case "content_block_start":
		return s.start(e.Index, e.Block)
	case "content_block_delta":
		block := s.open[e.Index]
		if block == nil {
			return wire.BadReply("the stream adds to block %d, which it never started", e.Index)
		}
		s.draft.Write(block.Block, e.Delta.Text+e.Delta.Thinking+e.Delta.PartialJSON)
		block.start.Signature += e.Delta.Signature
		if wire.Present(e.Delta.Citation) {
			block.citations = append(block.citations, e.Delta.Citation)
		}
	case "content_block_stop":
		s.stop(e.Index)
	case "message_delta":
		if e.Delta.StopReason != "" {
			s.reason, s.explanation = e.Delta.StopReason, e.Delta.StopDetails.Explanation
		}
	case "message_stop":
		return s.finish()
	}
	return nil
}

// readWhole reads a message as the events that would have streamed it, so that there is one reader of replies.
func readWhole(whole []byte, read func([]byte) error) error {
	var message struct {
		Content     []json.RawMessage
		StopReason  string          `json:"stop_reason"`
		StopDetails json.RawMessage `json:"stop_details"`
		Usage       json.RawMessage
	}
	if err := wire.Decode(whole, &message); err != nil {
		return err
	}
	events := []wire.Object{{"type": "message_start", "message": wire.Object{"usage": message.Usage}}}
	for i, block := range message.Content {
		events = append(events, wire.Object{"type": "content_block_start", "index": i, "content_block": block},
			wire.Object{"type": "content_block_stop", "index": i})
	}
	ending := wire.Object{"stop_reason": message.StopReason, "stop_details": message.StopDetails}
	for _, event := range append(events, wire.Object{"type": "message_delta", "delta": ending}, wire.Object{"type": "message_stop"}) {
		if err := read(wire.JSON(event)); err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) start(index int, raw json.RawMessage) error {
	block := &openBlock{}
	if err := wire.Decode(raw, &block.start); err != nil {
		return err
	}
	part := providers.Part{Kind: providers.Opaque, Name: block.start.Name, Native: raw}
	switch block.start.Type {
	case "text":
		part = providers.Part{Kind: providers.Text}
	case "thinking":
		part = providers.Part{Kind: providers.Reasoning}
	case "tool_use":
		part = providers.Part{Kind: providers.Call, CallID: block.start.ID, Name: block.start.Name}
	}
	block.Block = s.draft.Add(part)
	s.draft.Write(block.Block, block.start.Text+block.start.Thinking)
	s.open[index] = block
	return nil
}

func (s *stream) stop(index int) {
	block := s.open[index]
	delete(s.open, index)
	switch {
	case block == nil:
	case block.Kind == providers.Call:
		if block.Written() == "" && string(block.start.Input) != "{}" {
			s.draft.Write(block.Block, string(block.start.Input))
		}
		s.draft.Whole(block.Block)
	case block.Kind == providers.Reasoning && block.start.Signature != "":
		block.Native = wire.JSON(wire.Object{"signature": block.start.Signature})
	case block.Kind == providers.Text && len(block.citations) > 0:
		block.Native = wire.JSON(wire.Object{"citations": block.citations})
	case block.Kind == providers.Opaque && json.Valid([]byte(block.Written())):
		block.Native = wire.JSON(wire.Object{"type": block.start.Type, "id": block.start.ID, "name": block.start.Name,
			"input": json.RawMessage(block.Written())})
	}
}

func (s *stream) finish() error {
	for index := range s.open {
		s.stop(index)
	}
	s.draft.Ended = true
	err := s.draft.End(s.reason)
	switch s.draft.Stop {
	case providers.StopLength:
		dropOpenSearch(s.draft)
	case providers.StopRefusal:
		s.draft.Refuse(s.explanation)
	}
	return err
}

// dropOpenSearch removes server calls that the reply ended on, since history may not hold one without its result.
func dropOpenSearch(draft *wire.Draft) {
	for i, block := range slices.Backward(draft.Blocks) {
		if block.Kind != providers.Opaque || block.Name == "" {
			return
		}
		draft.Blocks = draft.Blocks[:i]
	}
}
