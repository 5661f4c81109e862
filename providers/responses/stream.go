package responses

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
	"github.com/errand/errand/schemas"
)

type event struct {
	Type string
	// Object is set in place of Type in a reply that was not streamed.
	Object   string
	Index    int `json:"output_index"`
	Delta    any
	Item     json.RawMessage
	Error    json.RawMessage
	Response response
}

type response struct {
	Tier       string `json:"service_tier"`
	Status     string
	Output     []json.RawMessage
	Error      json.RawMessage
	Incomplete struct{ Reason string } `json:"incomplete_details"`
	Usage      struct {
		Input   int `json:"input_tokens"`
		Output  int `json:"output_tokens"`
		Details struct {
			Cached  int `json:"cached_tokens"`
			Written int `json:"cache_write_tokens"`
		} `json:"input_tokens_details"`
	}
}

type item struct {
	Type, ID, Name, Namespace, Phase, Status string
	CallID                                   string `json:"call_id"`
	Encrypted                                string `json:"encrypted_content"`
	Arguments                                any
	Content, Summary                         []struct{ Text, Refusal string }
}

type openItem struct {
	*wire.Block
	done bool
}

type stream struct {
	draft   *wire.Draft
	items   map[int]*openItem
	refused bool
}

func (s *stream) read(data []byte) error {
	if string(data) == wire.Done {
		return nil
	}
	var e event
	if err := wire.Decode(data, &e); err != nil {
		return err
	}
	if e.Type == "error" || wire.IsError(e.Error) {
		return wire.StreamError(data)
	}
	if e.Type == "" && e.Object == "response" {
		if err := wire.Decode(data, &e.Response); err != nil {
			return err
		}
		if status := e.Response.Status; status == "queued" || status == "in_progress" {
			return wire.BadReply("the server answered with a response that is still %s", status)
		}
		e.Type = "response.completed"
	}
	delta, _ := e.Delta.(string)
	switch e.Type {
	case "response.output_item.added", "response.output_item.done":
		return s.readItem(e.Index, e.Item, e.Type == "response.output_item.done")
	case "response.output_text.delta", "response.refusal.delta":
		s.refused = s.refused || e.Type == "response.refusal.delta"
		s.draft.Write(s.at(e.Index, providers.Part{Kind: providers.Text}).Block, delta)
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
		s.draft.Write(s.at(e.Index, providers.Part{Kind: providers.Reasoning}).Block, delta)
	case "response.reasoning_summary_part.added":
		if open := s.items[e.Index]; open != nil && open.Written() != "" {
			s.draft.Write(open.Block, "\n\n")
		}
	case "response.function_call_arguments.delta":
		if open := s.items[e.Index]; open != nil {
			s.draft.Write(open.Block, delta)
		}
	case "response.failed", "response.completed", "response.incomplete":
		return s.finish(cmp.Or(e.Response.Status, strings.TrimPrefix(e.Type, "response.")), &e.Response)
	}
	return nil
}

// at returns the open item at an index, which it starts as part if there is none.
func (s *stream) at(index int, part providers.Part) *openItem {
	if open := s.items[index]; open == nil || open.done || open.Kind != part.Kind {
		s.items[index] = &openItem{Block: s.draft.Add(part)}
	}
	return s.items[index]
}

func (s *stream) readItem(index int, raw json.RawMessage, done bool) error {
	var it item
	if err := wire.Decode(raw, &it); err != nil {
		return err
	}
	part := providers.Part{Kind: providers.Opaque}
	switch it.Type {
	case "message":
		part.Kind = providers.Text
	case "reasoning":
		part.Kind = providers.Reasoning
	case "function_call":
		part = providers.Part{Kind: providers.Call, CallID: it.CallID, Name: it.Name}
	}
	open := s.at(index, part)
	if !done {
		return nil
	}
	open.done = true
	whole, _ := it.Arguments.(string)
	for _, content := range append(it.Summary, it.Content...) {
		whole += content.Text + content.Refusal
		s.refused = s.refused || content.Refusal != ""
	}
	if rest, extends := strings.CutPrefix(whole, open.Written()); extends {
		s.draft.Write(open.Block, rest) // No delta brought this part.
	}
	switch {
	case part.Kind == providers.Text || part.Kind == providers.Call:
		native := wire.Object{}
		wire.Set(native, "id", it.ID)
		wire.Set(native, "phase", it.Phase)
		wire.Set(native, "namespace", it.Namespace)
		if part.Kind == providers.Call || open.Written() != "" {
			open.Native = wire.JSON(native)
		}
		if part.Kind == providers.Call && it.Status != "incomplete" {
			s.draft.Whole(open.Block)
		}
	case part.Kind == providers.Opaque || it.Encrypted != "" || len(it.Content) > 0:
		// Reasoning without content is only a reference to what the server did not store.
		open.Native = raw
	}
	return nil
}

func (s *stream) finish(status string, r *response) error {
	s.draft.Billing.Tier = r.Tier
	s.draft.Usage = schemas.Tokens{InputTokens: r.Usage.Input, OutputTokens: r.Usage.Output,
		CacheReadTokens: r.Usage.Details.Cached, CacheWriteTokens: r.Usage.Details.Written}
	if wire.IsError(r.Error) {
		return wire.StreamError(r.Error)
	}
	if len(s.items) == 0 {
		for index, raw := range r.Output {
			if err := s.readItem(index, raw, true); err != nil {
				return err
			}
		}
	}
	s.draft.Ended = true
	if s.refused {
		s.draft.Stop = providers.StopRefusal
	} else if status == "incomplete" {
		s.draft.Stop = providers.StopLength
	}
	if status == "incomplete" {
		status = r.Incomplete.Reason
	}
	return s.draft.End(status)
}
