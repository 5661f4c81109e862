// Package openai speaks the Chat Completions format, in the dialects of the vendors that copy it.
package openai

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
)

// Dialect is how a vendor departs from OpenAI's format. The zero value suits any compatible server.
type Dialect struct {
	// LimitField names the output limit, if not max_completion_tokens.
	LimitField string
	// NoStreamOptions is for a server that refuses to be asked for usage, and sends it anyway.
	NoStreamOptions bool
	// CacheField and CacheHeader are where the key goes that routes a session to its cache.
	CacheField, CacheHeader string
	// CacheMarkers asks for caching in Anthropic's way.
	CacheMarkers bool
	// ShortIDs is for a server that takes only call ids of nine letters and digits.
	ShortIDs bool
	// NeedsReasoning is for a server that wants reasoning_content beside every call, even if empty.
	NeedsReasoning bool
	// ReportsCost says that usage.cost is the bill in US dollars.
	ReportsCost bool
	// ToolStream is for a server that holds back a call, and drops a silent connection, unless asked to stream it.
	ToolStream    bool
	ThinkingStyle ThinkingStyle
	PDF, Audio    bool
}

// ThinkingStyle is how a vendor takes a request to reason.
type ThinkingStyle int

// The styles.
const (
	Effort ThinkingStyle = iota // reasoning_effort
	Switch                      // thinking.type, and reasoning_effort where the model has levels
	Nested                      // a reasoning object
)

const maxCallID = 40

// Model is a model behind a Chat Completions API.
type Model struct {
	wire.Config
	Dialect
	// PathPrefix comes before chat/completions in the address.
	PathPrefix string

	messages providers.Memo[wire.Items]
	tools    providers.ToolMemo[wire.Body]
}

// Generate implements providers.Model.
func (m *Model) Generate(ctx context.Context, request *providers.Request, progress providers.Notify) (*providers.Reply, error) {
	body, err := m.settings(request)
	if err != nil {
		return nil, err
	}
	body["messages"] = m.history(request).List()
	header := http.Header{}
	if m.CacheHeader != "" && request.CacheKey != "" {
		header.Set(m.CacheHeader, request.CacheKey)
	}
	stream := newStream(wire.NewDraft(request, progress), m.ReportsCost)
	err = m.Send(ctx, m.PathPrefix+"chat/completions", header, body, stream.draft, stream.read)
	stream.keepReasoning()
	return stream.draft.Finish(m.Name, cmp.Or(stream.failure, err))
}

func (m *Model) settings(request *providers.Request) (wire.Object, error) {
	thinking, err := m.Thinking(request.Thinking)
	if err != nil {
		return nil, err
	}
	body := wire.Object{"model": m.ID, "stream": true}
	if m.Economy {
		body["service_tier"] = "flex"
	}
	if !m.NoStreamOptions {
		body["stream_options"] = wire.Object{"include_usage": true}
	}
	if m.CacheField != "" {
		wire.Set(body, m.CacheField, request.CacheKey)
	}
	wire.Set(body, cmp.Or(m.LimitField, "max_completion_tokens"), m.Repairs.OutputLimit(m.MaxOutput))
	wire.Set(body, "temperature", m.Params.Temperature)
	wire.Set(body, "top_p", m.Params.TopP)
	wire.Set(body, "top_k", m.Params.TopK)
	wire.Set(body, "frequency_penalty", m.Params.FrequencyPenalty)
	wire.Set(body, "presence_penalty", m.Params.PresencePenalty)
	if n := m.Params.N; n != nil {
		wire.Set(body, "n", *n)
	}
	if len(m.Params.StopSequences) > 0 {
		body["stop"] = m.Params.StopSequences
	}
	if len(request.Tools) > 0 {
		body["tools"] = m.tools.Get(request.Tools, encodeTools)
		wire.Set(body, "tool_stream", m.ToolStream)
	}
	mode, name := m.ToolChoice(request)
	wire.Set(body, "tool_choice", mode)
	if name != "" {
		body["tool_choice"] = wire.Object{"type": "function", "function": wire.Object{"name": name}}
	}
	if thinking.Level != "" {
		m.think(body, thinking)
	}
	return body, nil
}

func (m *Model) think(body wire.Object, thinking wire.Thinking) {
	off := thinking.Level == "none" // A model that always reasons has been given its lowest level.
	switch style := m.ThinkingStyle; {
	case style == Effort:
		body["reasoning_effort"] = thinking.Level
	case style == Switch && off:
		body["thinking"] = wire.Object{"type": "disabled"}
	case style == Switch:
		body["thinking"] = wire.Object{"type": "enabled"}
		if len(m.Levels) > 0 || !m.Reasons {
			body["reasoning_effort"] = thinking.Level
		}
	case off:
		body["reasoning"] = wire.Object{"enabled": false}
	case thinking.Counted:
		body["reasoning"] = wire.Object{"max_tokens": thinking.Budget}
	default:
		body["reasoning"] = wire.Object{"effort": thinking.Level}
	}
}

func encodeTools(tools []providers.Tool) wire.Body {
	var items wire.Items
	for _, tool := range tools {
		items.Add(wire.Object{"type": "function",
			"function": wire.Object{"name": wire.ToolName(tool.Name), "description": tool.Description, "parameters": tool.Schema}})
	}
	return items.List()
}

func (m *Model) history(request *providers.Request) wire.Items {
	items := make(wire.Items, 0, len(request.Messages)+1)
	if !wire.Blank(request.System) {
		items.Add(wire.Object{"role": "system", "content": m.content([]wire.Object{textPart(request.System)}, true)})
	}
	for i, message := range request.Messages {
		if m.CacheMarkers && i+1 == len(request.Messages) && message.Role == providers.User {
			return append(items, m.encodeUser(message, true)...)
		}
		items = append(items, m.messages.Get(message, m.encode)...)
	}
	return items
}

func (m *Model) encode(message *providers.Message) wire.Items {
	if message.Role == providers.Assistant {
		return wire.Items{wire.JSON(m.encodeAssistant(message))}
	}
	return m.encodeUser(message, false)
}

func textPart(text string) wire.Object { return wire.Object{"type": "text", "text": text} }

// content returns parts as one string where it can, since some servers take nothing else.
func (m *Model) content(parts []wire.Object, cacheEnd bool) any {
	if m.CacheMarkers {
		if cacheEnd {
			parts[len(parts)-1]["cache_control"] = wire.Object{"type": "ephemeral"}
		}
		return parts
	}
	var texts []string
	for _, part := range parts {
		text, ok := part["text"].(string)
		if !ok {
			return parts
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, "\n\n")
}

// encodeUser gives each result its own message. Those hold only text, so media follows in the user's.
func (m *Model) encodeUser(message *providers.Message, cacheEnd bool) (items wire.Items) {
	var rest []wire.Object
	for i, part := range message.Parts {
		text, media := m.Content(part, m.mediaPart)
		if part.Kind == providers.Result {
			last := cacheEnd && i+1 == len(message.Parts) && len(rest)+len(media) == 0
			items.Add(wire.Object{"role": "tool", "tool_call_id": m.callID(part.CallID),
				"content": m.content([]wire.Object{textPart(cmp.Or(text, "The content follows."))}, last)})
			text = ""
			if len(media) > 0 {
				text = "Content from the call of " + part.Name + ":"
			}
		}
		if text != "" {
			rest = append(rest, textPart(text))
		}
		rest = append(rest, media...)
	}
	if len(items)+len(rest) == 0 {
		rest = append(rest, textPart(wire.Empty))
	}
	if len(rest) > 0 {
		items.Add(wire.Object{"role": "user", "content": m.content(rest, cacheEnd)})
	}
	return items
}

func (m *Model) mediaPart(media providers.Media) wire.Object {
	audio := func(format string) wire.Object {
		return wire.Object{"type": "input_audio", "input_audio": wire.Object{"data": media.Data, "format": format}}
	}
	switch {
	case wire.IsImage(media):
		return wire.Object{"type": "image_url", "image_url": wire.Object{"url": wire.DataURL(media)}}
	case m.PDF && wire.IsPDF(media):
		return wire.Object{"type": "file", "file": wire.Object{"filename": cmp.Or(media.Name, "file.pdf"), "file_data": wire.DataURL(media)}}
	case m.Audio && slices.Contains([]string{"audio/wav", "audio/wave", "audio/x-wav"}, media.MIME):
		return audio("wav")
	case m.Audio && slices.Contains([]string{"audio/mpeg", "audio/mp3"}, media.MIME):
		return audio("mp3")
	}
	return nil
}

func (m *Model) encodeAssistant(message *providers.Message) wire.Object {
	encoded := wire.Object{"role": "assistant"}
	var calls []wire.Object
	for _, part := range message.Of(providers.Call) {
		call := wire.Object{"type": "function", "id": m.callID(part.CallID),
			"function": wire.Object{"name": wire.ToolName(part.Name), "arguments": wire.Arguments(part)}}
		wire.Set(call, "extra_content", m.Native(message, part)["extra_content"])
		calls = append(calls, call)
	}
	switch text := message.Text(); {
	case !wire.Blank(text):
		encoded["content"] = text
	case len(calls) == 0:
		encoded["content"] = wire.Empty
	default:
		encoded["content"] = ""
	}
	if len(calls) > 0 {
		encoded["tool_calls"] = calls
		if m.NeedsReasoning {
			encoded["reasoning_content"] = ""
		}
	}
	if m.Wrote(message) {
		for _, part := range message.Of(providers.Reasoning) {
			replayReasoning(encoded, part)
		}
	}
	return encoded
}

// callID keeps ids such as functions.add:0, on which some models' templates rely.
func (m *Model) callID(id string) string {
	if len(id) > maxCallID || m.ShortIDs && (len(id) != 9 || wire.CallID(id, 9) != id || strings.ContainsAny(id, "_-")) {
		return wire.Digest(id)
	}
	return id
}
