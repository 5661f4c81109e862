// Package gemini speaks Google's generateContent format.
package gemini

import (
	"context"
	"encoding/json"
	"net/url"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
)

// unsigned is the documented stand-in for the signature of a call that another model made.
const unsigned = "skip_thought_signature_validator"

// Model is a model behind the Gemini API.
type Model struct {
	wire.Config

	parts providers.Memo[wire.Items]
	tools providers.ToolMemo[wire.Body]
}

var (
	userHead  = []byte(`{"role":"user","parts":[`)
	modelHead = []byte(`{"role":"model","parts":[`)
)

// Generate implements providers.Model.
func (m *Model) Generate(ctx context.Context, request *providers.Request, progress func(providers.Progress)) (*providers.Reply, error) {
	body, err := m.settings(request)
	if err != nil {
		return nil, err
	}
	turns := make([]wire.Turn, len(request.Messages))
	for i, message := range request.Messages {
		turns[i] = wire.Turn{Head: userHead, Blocks: m.parts.Get(message, m.encode)}
		if message.Role == providers.Assistant {
			turns[i].Head = modelHead
		}
	}
	body["contents"] = wire.Turns(turns)
	path := "v1beta/models/" + url.PathEscape(strings.TrimPrefix(m.ID, "models/")) + ":streamGenerateContent?alt=sse"
	draft := wire.NewDraft(request, progress)
	if err := m.Endpoint.Stream(ctx, path, nil, body.Body(), draft, stream{draft}.read); err != nil {
		return nil, err
	}
	return draft.Reply(m.Name), nil
}

func (m *Model) settings(request *providers.Request) (wire.Object, error) {
	thinking, err := m.Thinking(request.Thinking)
	if err != nil {
		return nil, err
	}
	generation := wire.Object{}
	wire.Set(generation, "maxOutputTokens", m.MaxOutput)
	wire.Set(generation, "temperature", m.Params.Temperature)
	wire.Set(generation, "topP", m.Params.TopP)
	wire.Set(generation, "topK", m.Params.TopK)
	wire.Set(generation, "frequencyPenalty", m.Params.FrequencyPenalty)
	wire.Set(generation, "presencePenalty", m.Params.PresencePenalty)
	if n := m.Params.N; n != nil {
		wire.Set(generation, "candidateCount", *n)
	}
	if len(m.Params.StopSequences) > 0 {
		generation["stopSequences"] = m.Params.StopSequences
	}
	if thinking.Level != "" {
		generation["thinkingConfig"] = m.think(thinking)
	}
	body := wire.Object{"generationConfig": generation}
	if !wire.Blank(request.System) {
		body["systemInstruction"] = wire.Object{"role": "user", "parts": []wire.Object{{"text": request.System}}}
	}
	if len(request.Tools) > 0 {
		body["tools"] = m.tools.Get(request.Tools, encodeTools)
	}
	if mode, name := m.ToolChoice(request); mode != "" || name != "" {
		calling := wire.Object{"mode": "ANY"}
		if mode == "none" {
			calling["mode"] = "NONE"
		} else if name != "" {
			calling["allowedFunctionNames"] = []string{name}
		}
		body["toolConfig"] = wire.Object{"functionCallingConfig": calling}
	}
	return body, nil
}

// think gives Gemini 2 a budget within its range, and later models a level.
func (m *Model) think(thinking wire.Thinking) wire.Object {
	config := wire.Object{"includeThoughts": thinking.On()}
	if thinking.Counted || strings.Contains(m.ID, "gemini-2") {
		least, most := 0, 24576
		if strings.Contains(m.ID, "pro") {
			least, most = 128, 32768
		}
		config["thinkingBudget"] = min(max(thinking.Budget, least), most)
		return config
	}
	level := thinking.Level
	switch level {
	case "none":
		level = "minimal"
	case "xhigh", "max":
		level = "high"
	}
	config["thinkingLevel"] = strings.ToUpper(level)
	return config
}

func encodeTools(tools []providers.Tool) wire.Body {
	var declarations wire.Items
	for _, tool := range tools {
		declarations.Add(wire.Object{"name": wire.ToolName(tool.Name), "description": tool.Description, "parametersJsonSchema": tool.Schema})
	}
	return wire.Items{wire.JSON(wire.Object{"functionDeclarations": declarations})}.List()
}

func (m *Model) encode(message *providers.Message) (parts wire.Items) {
	if message.Role == providers.Assistant {
		parts = m.encodeAssistant(message)
	} else {
		parts = m.encodeUser(message)
	}
	if len(parts) == 0 {
		parts.Add(wire.Object{"text": wire.Empty})
	}
	return parts
}

// function names a call or its response. An id that errand made up would mean nothing to the server.
func function(part providers.Part, key string, value any) wire.Object {
	object := wire.Object{"name": wire.ToolName(part.Name), key: value}
	if !wire.MadeUp(part.CallID) {
		object["id"] = part.CallID
	}
	return object
}

func (m *Model) encodeUser(message *providers.Message) wire.Items {
	var results, rest wire.Items
	for _, part := range message.Parts {
		text, media := m.Content(part, mediaPart)
		if part.Kind == providers.Result {
			key := "output"
			if part.Failed {
				key = "error"
			}
			results.Add(wire.Object{"functionResponse": function(part, "response", wire.Object{key: text})})
		} else if text != "" {
			rest.Add(wire.Object{"text": text})
		}
		for _, item := range media {
			rest.Add(item)
		}
	}
	return append(results, rest...)
}

func mediaPart(media providers.Media) wire.Object {
	kind, format, _ := strings.Cut(media.MIME, "/")
	if kind == "audio" || kind == "video" || wire.IsPDF(media) || wire.IsImage(media) && format != "gif" || format == "heic" || format == "heif" {
		return wire.Object{"inlineData": wire.Object{"mimeType": media.MIME, "data": media.Data}}
	}
	return nil
}

func (m *Model) encodeAssistant(message *providers.Message) (parts wire.Items) {
	needsStandIn := !m.Wrote(message)
	for _, part := range message.Parts {
		encoded := m.Native(message, part)
		switch {
		case part.Kind == providers.Call:
			encoded["functionCall"] = function(part, "args", json.RawMessage(wire.Arguments(part)))
			if needsStandIn {
				encoded["thoughtSignature"], needsStandIn = unsigned, false
			}
		case part.Kind == providers.Text && (part.Text != "" || len(encoded) > 0):
			encoded["text"] = part.Text
		case len(encoded) == 0:
			continue
		case part.Kind == providers.Reasoning:
			encoded["text"], encoded["thought"] = part.Text, true
		}
		parts.Add(encoded)
	}
	return parts
}
