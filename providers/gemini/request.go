// Package gemini speaks Google's generateContent format.
package gemini

import (
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
)

// unsigned is the documented stand-in for the signature of a call that another model made.
const unsigned = "skip_thought_signature_validator"

// maxContinuations bounds the requests that one reply takes.
const maxContinuations = 16

// Model is a model behind the Gemini API.
type Model struct {
	wire.Config

	turns providers.Memo[[]wire.Turn]
	tools providers.ToolMemo[wire.Body]
}

var (
	userHead  = []byte(`{"role":"user","parts":[`)
	modelHead = []byte(`{"role":"model","parts":[`)
)

// Generate implements providers.Model. A reply that the server asks to continue is continued here.
func (m *Model) Generate(ctx context.Context, request *providers.Request, progress providers.Notify) (*providers.Reply, error) {
	body, err := m.settings(request)
	if err != nil {
		return nil, err
	}
	turns := make([]wire.Turn, 0, len(request.Messages))
	for _, message := range request.Messages {
		turns = append(turns, m.turns.Get(message, m.encode)...)
	}
	body["contents"] = wire.Turns(turns)
	path := "v1beta/models/" + url.PathEscape(strings.TrimPrefix(m.ID, "models/")) + ":streamGenerateContent?alt=sse"
	draft := wire.NewDraft(request, progress)
	for range maxContinuations {
		stream := &stream{draft: draft, earlier: draft.Usage}
		if err := m.Send(ctx, path, nil, body, draft, stream.read); err != nil || !stream.continues {
			return draft.Finish(m.Name, err)
		}
		if stream.token == "" {
			break
		}
		draft.Stop, body["continuationToken"] = "", stream.token
	}
	draft.Stop = providers.StopLength
	return draft.Reply(m.Name), nil
}

func (m *Model) settings(request *providers.Request) (wire.Object, error) {
	thinking, err := m.Thinking(request.Thinking)
	if err != nil {
		return nil, err
	}
	generation := wire.Object{}
	wire.Set(generation, "maxOutputTokens", m.Repairs.OutputLimit(m.MaxOutput))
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
	if m.Economy {
		body["serviceTier"] = "flex"
	}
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
	if thinking.Counted && len(m.Levels) == 0 || m.isVersion2() {
		least, most := 0, 24576
		if strings.Contains(m.ID, "pro") {
			least, most = 128, 32768
		}
		config["thinkingBudget"] = min(max(thinking.Budget, least), most)
		return config
	}
	level := thinking.Level
	switch {
	case level == "none":
		level = "minimal"
	case level == "max" || level == "xhigh" && len(m.Levels) == 0:
		level = "high"
	}
	config["thinkingLevel"] = strings.ToUpper(level)
	return config
}

func (m *Model) isVersion2() bool { return strings.Contains(m.ID, "gemini-2") }

func encodeTools(tools []providers.Tool) wire.Body {
	var declarations wire.Items
	for _, tool := range tools {
		declarations.Add(wire.Object{"name": wire.ToolName(tool.Name), "description": tool.Description, "parametersJsonSchema": tool.Schema})
	}
	return wire.Items{wire.JSON(wire.Object{"functionDeclarations": declarations})}.List()
}

// encode keeps results in a turn of their own, since the server refuses anything after them in the same turn.
func (m *Model) encode(message *providers.Message) (turns []wire.Turn) {
	rest := wire.Turn{Head: modelHead}
	if message.Role == providers.Assistant {
		rest.Blocks = m.encodeAssistant(message)
	} else {
		results, others := m.encodeUser(message)
		rest = wire.Turn{Head: userHead, Blocks: others}
		if len(results) > 0 {
			turns = append(turns, wire.Turn{Head: userHead, Blocks: results, Closed: true})
		}
	}
	if len(turns)+len(rest.Blocks) == 0 {
		rest.Blocks.Add(wire.Object{"text": wire.Empty})
	}
	if len(rest.Blocks) > 0 {
		turns = append(turns, rest)
	}
	return turns
}

// function names a call or its response. An id that errand made up would mean nothing to the server.
func function(part providers.Part, key string, value any) wire.Object {
	object := wire.Object{"name": wire.ToolName(part.Name), key: value}
	if !wire.MadeUp(part.CallID) {
		object["id"] = part.CallID
	}
	return object
}

func (m *Model) encodeUser(message *providers.Message) (results, rest wire.Items) {
	for _, part := range message.Parts {
		text, media := m.Content(part, mediaPart)
		var inResult []wire.Object
		if part.Kind != providers.Result && text != "" {
			rest.Add(wire.Object{"text": text})
		}
		for _, item := range media {
			if part.Kind == providers.Result && m.takesInResult(item) {
				inResult = append(inResult, item)
			} else {
				rest.Add(item)
			}
		}
		if part.Kind == providers.Result {
			key := "output"
			if part.Failed {
				key = "error"
			}
			response := function(part, "response", wire.Object{key: text})
			if len(inResult) > 0 {
				response["parts"] = inResult
			}
			results.Add(wire.Object{"functionResponse": response})
		}
	}
	return results, rest
}

// takesInResult reports whether a result can hold an encoded file. Any other goes in the turn after the results.
func (m *Model) takesInResult(file wire.Object) bool {
	data, _ := file["inlineData"].(wire.Object)
	return !m.isVersion2() && slices.Contains([]any{"image/png", "image/jpeg", "image/webp", "application/pdf"}, data["mimeType"])
}

func mediaPart(media providers.Media) wire.Object {
	kind, format, _ := strings.Cut(media.MIME, "/")
	if kind == "audio" || kind == "video" || wire.IsPDF(media) ||
		wire.IsImage(media) && format != "gif" || format == "heic" || format == "heif" {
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
