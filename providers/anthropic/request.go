// Package anthropic speaks Anthropic's Messages format, directly, through Google Vertex AI or through Amazon Bedrock.
package anthropic

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
)

// Version is the version of the format, which every request names.
const Version = "2023-06-01"

// CacheLife is how long a cached prompt is kept after its last use.
const CacheLife = 5 * time.Minute

// WebSearch is the name of the vendor's search tool, and of the opaque part that each search leaves.
const WebSearch = "web_search"

const (
	defaultMaxOutput = 8192
	minBudget        = 1024
	maxCallID        = 64
	maxImage         = 5 << 20 * 3 / 4 // the limit is on its base64
	maxPauses        = 8
	maxSearches      = 8
)

// Model is a model behind the Messages API.
type Model struct {
	wire.Config
	// Vertex says that the endpoint is a publisher's collection of models on Vertex AI.
	Vertex bool
	// Bedrock says that the endpoint is Amazon Bedrock's runtime.
	Bedrock bool

	blocks providers.Memo[wire.Items]
	tools  providers.ToolMemo[wire.Items]
}

// Generate implements providers.Model. A turn that the server pauses is resumed here.
func (m *Model) Generate(ctx context.Context, request *providers.Request, progress providers.Notify) (*providers.Reply, error) {
	body, err := m.settings(request)
	if err != nil {
		return nil, err
	}
	path, header := "v1/messages", http.Header{"Anthropic-Version": {Version}}
	switch {
	case m.Vertex:
		path, header = url.PathEscape(m.ID)+":streamRawPredict", nil
		body["anthropic_version"], body["stream"] = "vertex-2023-10-16", true
		if request.WebSearch { // Vertex AI still treats the tool as a beta.
			header = http.Header{"Anthropic-Beta": {"web-search-2025-03-05"}}
		}
	case m.Bedrock:
		path = "model/" + url.QueryEscape(m.ID) + "/invoke-with-response-stream"
		body["anthropic_version"] = "bedrock-2023-05-31"
	default:
		body["model"], body["stream"] = m.ID, true
	}
	draft := wire.NewDraft(request, progress)
	messages := request.Messages
	for range maxPauses {
		body["messages"] = m.history(messages)
		stream := newStream(draft)
		stream.onlyUsage = request.OnlyCache
		if err := m.Send(ctx, path, header, body, draft, stream.read); err != nil || stream.reason != "pause_turn" {
			return draft.Finish(m.Name, err)
		}
		messages = append(slices.Clip(request.Messages), draft.Reply(m.Name).Message)
	}
	draft.Stop = providers.StopLength
	dropOpenSearch(draft)
	return draft.Reply(m.Name), nil
}

func (m *Model) settings(request *providers.Request) (wire.Object, error) {
	thinking, err := m.Thinking(request.Thinking)
	if err != nil {
		return nil, err
	}
	limit := m.Repairs.OutputLimit(cmp.Or(m.MaxOutput, defaultMaxOutput))
	body := wire.Object{"max_tokens": limit}
	if !wire.Blank(request.System) {
		body["system"] = wire.Items{m.cached(wire.JSON(textBlock(request.System)))}.List()
	}
	if tools := m.offer(request); len(tools) > 0 {
		body["tools"] = tools.List()
	}
	if len(m.Params.StopSequences) > 0 {
		body["stop_sequences"] = m.Params.StopSequences
	}
	m.think(body, thinking, limit)
	// A change to the thinking settings would miss the cache, and a budget needs a limit above it.
	if settings, _ := body["thinking"].(wire.Object); request.OnlyCache && settings["budget_tokens"] == nil {
		body["max_tokens"] = 1
	}
	// Thinking rules out sampling parameters and forced calls.
	if !thinking.On() && !m.NoSampling {
		wire.Set(body, "temperature", m.Params.Temperature)
		wire.Set(body, "top_k", m.Params.TopK)
		if m.Params.Temperature == nil || !m.Described { // Claude takes only one of the two.
			wire.Set(body, "top_p", m.Params.TopP)
		}
	}
	switch mode, name := m.ToolChoice(request); {
	case mode == "none":
		body["tool_choice"] = wire.Object{"type": "none"}
	case thinking.On() || m.NoForcedCalls:
	case mode == "required":
		body["tool_choice"] = wire.Object{"type": "any"}
	case name != "":
		body["tool_choice"] = wire.Object{"type": "tool", "name": name}
	}
	return body, nil
}

func (m *Model) offer(request *providers.Request) wire.Items {
	tools := m.tools.Get(request.Tools, func(tools []providers.Tool) (items wire.Items) {
		for _, tool := range tools {
			item := wire.Object{"name": wire.ToolName(tool.Name), "description": tool.Description, "input_schema": tool.Schema}
			// Otherwise Claude holds back a large argument until it is whole, which looks like a stall.
			wire.Set(item, "eager_input_streaming", m.Described)
			items.Add(item)
		}
		return slices.Clip(items)
	})
	if request.WebSearch && !slices.ContainsFunc(request.Tools, func(tool providers.Tool) bool { return tool.Name == WebSearch }) {
		tools.Add(wire.Object{"type": "web_search_20250305", "name": WebSearch, "max_uses": maxSearches})
	}
	return tools
}

func (m *Model) think(body wire.Object, thinking wire.Thinking, limit int) {
	switch {
	case thinking.Level == "" && !m.ThinksUnasked, thinking.Off && !m.NoBudget: // These think only when asked to.
	case thinking.Off && m.BetweenTools:
		body["thinking"] = wire.Object{"type": "between_tools"}
	case thinking.Off && slices.Contains(m.Levels, "none"):
		body["thinking"] = wire.Object{"type": "disabled"}
	case !m.Adaptive || thinking.Counted && !m.NoBudget:
		budget := thinking.Budget
		if budget >= limit {
			budget = limit * 3 / 4
		}
		budget = max(budget, minBudget)
		if budget >= limit {
			body["max_tokens"] = budget + limit
		}
		body["thinking"] = wire.Object{"type": "enabled", "budget_tokens": budget}
	default:
		adaptive := wire.Object{"type": "adaptive"}
		if m.NoBudget { // Without a summary these models send nothing while they think, which looks like a stall.
			adaptive["display"] = "summarized"
		}
		body["thinking"] = adaptive
		switch thinking.Level {
		case "", "adaptive":
		case "none", "minimal":
			body["output_config"] = wire.Object{"effort": "low"}
		default:
			body["output_config"] = wire.Object{"effort": thinking.Level}
		}
	}
}

var (
	userHead      = []byte(`{"role":"user","content":[`)
	assistantHead = []byte(`{"role":"assistant","content":[`)
)

// history marks the ends of the last two user turns for caching. The last writes the cache; the one
// before is where the previous request wrote it, which may be further back than a marker looks.
func (m *Model) history(messages []*providers.Message) wire.Body {
	turns := make([]wire.Turn, len(messages))
	markers := 2
	for i, message := range slices.Backward(messages) {
		blocks := m.blocks.Get(message, m.encode)
		if message.Role == providers.Assistant {
			turns[i] = wire.Turn{Head: assistantHead, Blocks: blocks}
			continue
		}
		if markers > 0 && (i+1 == len(messages) || messages[i+1].Role == providers.Assistant) {
			markers--
			last := len(blocks) - 1
			blocks = append(blocks[:last:last], m.cached(blocks[last]))
		}
		turns[i] = wire.Turn{Head: userHead, Blocks: blocks}
	}
	return wire.Turns(turns)
}

// cached marks a block for the cache. The wait for a batch often outlasts the usual five minutes.
func (m *Model) cached(block json.RawMessage) json.RawMessage {
	if m.Economy {
		return slices.Concat(block[:len(block)-1], []byte(`,"cache_control":{"type":"ephemeral","ttl":"1h"}}`))
	}
	return slices.Concat(block[:len(block)-1], []byte(`,"cache_control":{"type":"ephemeral"}}`))
}

func textBlock(text string) wire.Object { return wire.Object{"type": "text", "text": text} }

func (m *Model) encode(message *providers.Message) (blocks wire.Items) {
	for _, part := range message.Parts {
		if message.Role == providers.Assistant {
			if block := m.assistantBlock(message, part); block != nil {
				blocks.Add(block)
			}
			continue
		}
		text, content := m.Content(part, mediaBlock)
		if text != "" {
			content = slices.Insert(content, 0, textBlock(text))
		}
		if part.Kind == providers.Result {
			result := wire.Object{"type": "tool_result", "tool_use_id": wire.CallID(part.CallID, maxCallID), "content": content}
			wire.Set(result, "is_error", part.Failed)
			content = []wire.Object{result}
		}
		for _, block := range content {
			blocks.Add(block)
		}
	}
	if len(blocks) == 0 {
		blocks.Add(textBlock(wire.Empty))
	}
	return blocks
}

func (m *Model) assistantBlock(message *providers.Message, part providers.Part) wire.Object {
	block := m.Native(message, part)
	switch {
	case part.Kind == providers.Call:
		return wire.Object{"type": "tool_use", "id": wire.CallID(part.CallID, maxCallID), "name": wire.ToolName(part.Name),
			"input": json.RawMessage(wire.Arguments(part))}
	case part.Kind == providers.Text && !wire.Blank(part.Text):
		block["type"], block["text"] = "text", part.Text
	case part.Kind == providers.Reasoning && block["signature"] != nil:
		block["type"], block["thinking"] = "thinking", part.Text
	case part.Kind == providers.Opaque && block["type"] != nil:
	default:
		return nil
	}
	return block
}

func mediaBlock(media providers.Media) wire.Object {
	source := wire.Object{"type": "base64", "media_type": media.MIME, "data": media.Data}
	switch {
	case wire.IsImage(media) && len(media.Data) <= maxImage:
		return wire.Object{"type": "image", "source": source}
	case wire.IsPDF(media):
		return wire.Object{"type": "document", "source": source}
	}
	return nil
}
