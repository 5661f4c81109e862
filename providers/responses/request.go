// Package responses speaks OpenAI's Responses format, with nothing stored on the server.
package responses

import (
	"cmp"
	"context"
	"slices"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
)

const (
	maxCallID = 64
	namespace = "errand"
)

// Model is a model behind a Responses API.
type Model struct {
	wire.Config
	// Subscription says that a ChatGPT plan pays. Such requests take no limits or sampling
	// parameters, and their tools must be in a namespace.
	Subscription bool

	items providers.Memo[wire.Items]
	tools providers.ToolMemo[wire.Body]
}

// Generate implements providers.Model.
func (m *Model) Generate(ctx context.Context, request *providers.Request, progress providers.Notify) (*providers.Reply, error) {
	body, err := m.settings(request)
	if err != nil {
		return nil, err
	}
	input := make(wire.Items, 0, 2*len(request.Messages))
	for _, message := range request.Messages {
		input = append(input, m.items.Get(message, m.encode)...)
	}
	body["input"] = input.List()
	stream := &stream{draft: wire.NewDraft(request, progress), items: map[int]*openItem{}}
	return stream.draft.Finish(m.Name, m.Send(ctx, "responses", nil, body, stream.draft, stream.read))
}

func (m *Model) settings(request *providers.Request) (wire.Object, error) {
	thinking, err := m.Thinking(request.Thinking)
	if err != nil {
		return nil, err
	}
	body := wire.Object{"model": m.ID, "stream": true, "store": false}
	if m.Economy {
		body["service_tier"] = "flex"
	}
	wire.Set(body, "instructions", request.System)
	wire.Set(body, "prompt_cache_key", request.CacheKey)
	if !m.NeverReasons() {
		body["include"] = []string{"reasoning.encrypted_content"}
	}
	if thinking.On() {
		body["reasoning"] = wire.Object{"effort": thinking.Level, "summary": "auto"}
	} else if thinking.Off {
		body["reasoning"] = wire.Object{"effort": thinking.Level}
	}
	if !m.Subscription {
		wire.Set(body, "max_output_tokens", m.Repairs.OutputLimit(m.MaxOutput))
		wire.Set(body, "temperature", m.Params.Temperature)
		wire.Set(body, "top_p", m.Params.TopP)
	}
	if len(request.Tools) > 0 {
		body["tools"] = m.tools.Get(request.Tools, m.encodeTools)
	}
	mode, name := m.ToolChoice(request)
	wire.Set(body, "tool_choice", mode)
	if name != "" {
		body["tool_choice"] = wire.Object{"type": "function", "name": name}
	}
	return body, nil
}

// encodeTools turns strict mode off, since it would make every optional argument required.
func (m *Model) encodeTools(tools []providers.Tool) wire.Body {
	var items wire.Items
	for _, tool := range tools {
		items.Add(wire.Object{"type": "function", "name": wire.ToolName(tool.Name), "description": tool.Description,
			"parameters": tool.Schema, "strict": false})
	}
	if m.Subscription {
		items = wire.Items{wire.JSON(wire.Object{"type": "namespace", "name": namespace, "description": "The agent's tools.", "tools": items})}
	}
	return items.List()
}

func (m *Model) encode(message *providers.Message) wire.Items {
	if message.Role == providers.Assistant {
		return m.encodeAssistant(message)
	}
	var items wire.Items
	var rest []wire.Object
	for _, part := range message.Parts {
		text, media := m.Content(part, mediaPart)
		content := media
		if text != "" {
			content = slices.Insert(media, 0, textPart(text))
		}
		if part.Kind != providers.Result {
			rest = append(rest, content...)
			continue
		}
		result := wire.Object{"type": "function_call_output", "call_id": wire.CallID(part.CallID, maxCallID), "output": text}
		if len(media) > 0 {
			result["output"] = content
		}
		items.Add(result)
	}
	if len(items)+len(rest) == 0 {
		rest = append(rest, textPart(wire.Empty))
	}
	if len(rest) > 0 {
		items.Add(wire.Object{"role": "user", "content": rest})
	}
	return items
}

func textPart(text string) wire.Object { return wire.Object{"type": "input_text", "text": text} }

func mediaPart(media providers.Media) wire.Object {
	switch {
	case wire.IsImage(media):
		return wire.Object{"type": "input_image", "image_url": wire.DataURL(media), "detail": "auto"}
	case wire.IsPDF(media):
		return wire.Object{"type": "input_file", "filename": cmp.Or(media.Name, "file.pdf"), "file_data": wire.DataURL(media)}
	}
	return nil
}

// encodeAssistant sends reasoning only with the item that followed it, and an item's id only after
// its reasoning: the server refuses either one alone.
func (m *Model) encodeAssistant(message *providers.Message) (items wire.Items) {
	var held wire.Items
	reasoned := false
	for _, part := range message.Parts {
		item := m.Native(message, part)
		if !reasoned && (part.Kind == providers.Text || part.Kind == providers.Call) {
			delete(item, "id")
		}
		switch {
		case part.Kind == providers.Call:
			delete(item, "extra_content") // It comes from a session that reached this model by Chat Completions.
			item["type"], item["call_id"] = "function_call", wire.CallID(part.CallID, maxCallID)
			item["name"], item["arguments"] = wire.ToolName(part.Name), wire.Arguments(part)
		case part.Kind == providers.Text && !wire.Blank(part.Text):
			// OpenAI can do without the type, but llama.cpp cannot.
			item["type"], item["role"], item["content"] = "message", "assistant", part.Text
			if item["id"] != nil {
				item["status"] = "completed"
				item["content"] = []wire.Object{{"type": "output_text", "text": part.Text, "annotations": []any{}}}
			}
		case item["type"] != nil:
			held.Add(item)
			reasoned = reasoned || part.Kind == providers.Reasoning
			continue
		default:
			continue
		}
		items, held = append(items, held...), nil
		items.Add(item)
	}
	if len(items) == 0 {
		items.Add(wire.Object{"type": "message", "role": "assistant", "content": wire.Empty})
	}
	return items
}
