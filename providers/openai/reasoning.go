package openai

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
)

// nativeReasoning says how a message's reasoning came, which is how it goes back.
type nativeReasoning struct {
	// Field is reasoning_content, reasoning, or content for Mistral's chunks.
	Field string `json:"field,omitempty"`
	// Details are OpenRouter's blocks, which hold the upstream model's signatures.
	Details []wire.Object `json:"details,omitempty"`
	// Blocks are Claude's signed thinking, as LiteLLM passes it on.
	Blocks []thinkingBlock `json:"blocks,omitempty"`
}

type thinkingBlock struct {
	Type      string  `json:"type"`
	Thinking  *string `json:"thinking,omitempty"`
	Signature string  `json:"signature,omitempty"`
	Data      string  `json:"data,omitempty"`
}

func replayReasoning(message wire.Object, part providers.Part) {
	var native nativeReasoning
	if json.Unmarshal(part.Native, &native) != nil {
		return
	}
	switch {
	case len(native.Details) > 0:
		message["reasoning_details"] = native.Details
	case len(native.Blocks) > 0:
		message["thinking_blocks"] = native.Blocks
	case native.Field == "content":
		chunks := []wire.Object{{"type": "thinking", "thinking": []wire.Object{textPart(part.Text)}}}
		if text, _ := message["content"].(string); text != "" {
			chunks = append(chunks, textPart(text))
		}
		message["content"] = chunks
	case native.Field == "reasoning" || native.Field == "reasoning_content":
		message[native.Field] = part.Text
	}
}

// reasoning gathers a reply's reasoning into one block.
type reasoning struct {
	block   *wire.Block
	field   string
	details []*detail
	// signed are the whole thinking blocks, and unsigned is the text of the one that is still open.
	signed   []thinkingBlock
	unsigned strings.Builder
}

// detail is one of OpenRouter's blocks. Its text comes in fragments, and then its signature.
type detail struct {
	fields wire.Object
	prose  strings.Builder
}

func (s *stream) reason(field, text string) {
	if s.reasoning.block == nil {
		s.reasoning.block = s.draft.Add(providers.Part{Kind: providers.Reasoning})
	}
	s.reasoning.field = cmp.Or(s.reasoning.field, field)
	s.draft.Write(s.reasoning.block, text)
}

func proseKey(fields wire.Object) string {
	switch fields["type"] {
	case "reasoning.text":
		return "text"
	case "reasoning.summary":
		return "summary"
	}
	return ""
}

func (r *reasoning) addDetail(fragment wire.Object) {
	key := proseKey(fragment)
	index, _ := fragment["index"].(float64)
	var last *detail
	if n := len(r.details); n > 0 && key != "" && proseKey(r.details[n-1].fields) == key {
		if lastIndex, _ := r.details[n-1].fields["index"].(float64); lastIndex == index {
			last = r.details[n-1]
		}
	}
	if last == nil {
		last = &detail{fields: wire.Object{}}
		r.details = append(r.details, last)
	}
	for name, value := range fragment {
		if text, ok := value.(string); ok && name == key {
			last.prose.WriteString(text)
		} else if value != nil && value != "" {
			last.fields[name] = value
		}
	}
}

// addThinking joins the fragments of a block. The last has the signature, and may repeat all the text.
func (r *reasoning) addThinking(fragment thinkingBlock) {
	if text := fragment.Thinking; text != nil && (fragment.Signature == "" || *text != r.unsigned.String()) {
		r.unsigned.WriteString(*text)
	}
	if fragment.Signature != "" {
		fragment.Thinking = new(r.unsigned.String())
		r.unsigned.Reset()
	}
	if fragment.Signature != "" || fragment.Data != "" {
		r.signed = append(r.signed, fragment)
	}
}

// keepReasoning stores on the reasoning block what sending it back needs.
func (s *stream) keepReasoning() {
	if s.reasoning.block == nil {
		return
	}
	native := nativeReasoning{Field: s.reasoning.field, Blocks: s.reasoning.signed}
	for _, detail := range s.reasoning.details {
		if key := proseKey(detail.fields); key != "" {
			detail.fields[key] = detail.prose.String()
		}
		native.Details = append(native.Details, detail.fields)
	}
	s.reasoning.block.Native = wire.JSON(native)
}
