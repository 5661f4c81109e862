package scripted

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
)

// sign returns the signature of a piece of reasoning, which any scripted server can check.
func sign(wire, reasoning string) string {
	sum := sha256.Sum256([]byte(wire + reasoning))
	return base64.StdEncoding.EncodeToString(sum[:12])
}

// reasonedMark is in the id of a call that must be sent back with its reasoning. The id ends in
// the number of results before the call, since the rule ends when a compaction drops earlier steps.
const reasonedMark = "_why_"

// turn is a reply on its way out.
type turn struct {
	Reply
	wire string
	key  string
	// binding ends the signature of a thinking block.
	binding string
	// results counts the tool results in the request.
	results int
	// body is the events that carry content, and closing those that end the stream.
	body, closing []object
}

func (r Reply) newTurn(request *Request, checked bool) *turn {
	r.InputTokens = cmp.Or(r.InputTokens, len(request.Body)/4)
	t := &turn{Reply: r, wire: request.Wire, key: rand.Text()[:10]}
	if checked && r.Reasoning != "" {
		t.binding, t.results = request.binding(len(request.History())), len(request.Results())
	}
	return t
}

// wholeMessage returns the reply as Anthropic gives it in a message batch.
func wholeMessage(request *Request, reply Reply) object {
	t, content := reply.newTurn(request, true), []object{}
	if t.Reasoning != "" {
		content = append(content, object{"type": "thinking", "thinking": t.Reasoning, "signature": sign(t.wire, t.Reasoning) + t.binding})
	}
	if t.Text != "" {
		content = append(content, object{"type": "text", "text": t.Text})
	}
	for i, call := range t.Calls {
		content = append(content, object{"type": "tool_use", "id": t.callID(i), "name": call.Name, "input": json.RawMessage(call.text())})
	}
	return object{"id": "msg_" + t.key, "type": "message", "role": "assistant", "model": "scripted", "content": content,
		"stop_reason": t.stop("end_turn", "tool_use", "max_tokens", "refusal"),
		"usage": object{
			"input_tokens": t.InputTokens - t.CachedTokens, "cache_read_input_tokens": t.CachedTokens,
			"output_tokens": OutputTokens, "service_tier": "batch",
		}}
}

func (r Reply) frames(request *Request, checked bool) []string {
	t := r.newTurn(request, checked)
	map[string]func(){"anthropic": t.anthropic, "openai": t.openai, "responses": t.responses, "gemini": t.gemini}[t.wire]()
	events, whole := t.body, !r.Cut && !r.Stall
	if whole {
		events = append(events, t.closing...)
	}
	var frames []string
	for _, event := range events {
		frame := "data: " + encode(event) + "\n\n"
		if kind, named := event["type"].(string); named {
			frame = "event: " + kind + "\n" + frame
		}
		if request.viaBedrock() {
			frame = bedrockFrame(event)
		}
		frames = append(frames, frame)
	}
	if whole && t.wire == "openai" {
		frames = append(frames, "data: [DONE]\n\n")
	}
	return frames
}

func (t *turn) callID(index int) string {
	if t.Reasoning != "" {
		return fmt.Sprint(t.wire, reasonedMark, t.key, index, "_", t.results)
	}
	return fmt.Sprint("call_", t.key, index)
}

// stop picks the wire's word for how the reply ends.
func (t *turn) stop(end, calls, length, refusal string) string {
	switch {
	case t.Truncated:
		return length
	case t.Refusal:
		return refusal
	case len(t.Calls) > 0:
		return calls
	}
	return end
}

// counted adds usage to an event, unless the reply has none.
func (t *turn) counted(event object, key string, usage object) object {
	if t.Tier != "" && t.wire == "gemini" {
		usage["serviceTier"] = t.Tier
	} else if t.Tier != "" {
		event["service_tier"] = t.Tier
	}
	if !t.NoUsage {
		event[key] = usage
	}
	return event
}

func (c Call) text() string {
	if c.Arguments == nil {
		return "{}"
	}
	if text, ok := c.Arguments.(string); ok {
		return text
	}
	return encode(c.Arguments)
}

// pieces splits text between words in a paced reply, and else in two.
func (t *turn) pieces(text string) []string {
	if t.Pace > 0 {
		return strings.SplitAfter(text, " ")
	}
	runes := []rune(text)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}

// words is like pieces, but leaves the text of an unpaced reply whole.
func (t *turn) words(text string) []string {
	if t.Pace > 0 {
		return t.pieces(text)
	}
	return []string{text}
}

func (t *turn) anthropic() {
	t.body = []object{{"type": "message_start", "message": t.counted(
		object{"id": "msg_" + t.key, "type": "message", "role": "assistant", "model": "scripted", "content": []any{}},
		"usage", object{"input_tokens": t.InputTokens - t.CachedTokens, "cache_read_input_tokens": t.CachedTokens, "output_tokens": 1})}}
	index := 0
	block := func(start object, kind, key string, pieces []string, more ...object) {
		t.body = append(t.body, object{"type": "content_block_start", "index": index, "content_block": start})
		var deltas []object
		for _, piece := range pieces {
			deltas = append(deltas, object{"type": kind, key: piece})
		}
		for _, delta := range append(deltas, more...) {
			t.body = append(t.body, object{"type": "content_block_delta", "index": index, "delta": delta})
		}
		t.body = append(t.body, object{"type": "content_block_stop", "index": index})
		index++
	}
	if t.Reasoning != "" {
		block(object{"type": "thinking", "thinking": ""}, "thinking_delta", "thinking", t.words(t.Reasoning),
			object{"type": "signature_delta", "signature": sign(t.wire, t.Reasoning) + t.binding})
	}
	if t.Text != "" {
		block(object{"type": "text", "text": ""}, "text_delta", "text", t.words(t.Text))
	}
	for i, call := range t.Calls {
		block(object{"type": "tool_use", "id": t.callID(i), "name": call.Name, "input": object{}},
			"input_json_delta", "partial_json", t.pieces(call.text()))
	}
	delta := object{"stop_reason": t.stop("end_turn", "tool_use", "max_tokens", "refusal")}
	if t.Refusal {
		delta["stop_details"] = object{"type": "refusal", "explanation": t.Text}
	}
	t.closing = []object{
		t.counted(object{"type": "message_delta", "delta": delta}, "usage", object{"output_tokens": OutputTokens}), {"type": "message_stop"},
	}
}

func (t *turn) openai() {
	chunk := func(choices ...object) object {
		return object{
			"id": "chatcmpl-" + t.key, "object": "chat.completion.chunk", "model": "scripted", "choices": append([]object{}, choices...),
		}
	}
	add := func(delta object) { t.body = append(t.body, chunk(object{"index": 0, "delta": delta})) }
	add(object{"role": "assistant"})
	if t.Reasoning != "" {
		add(object{"reasoning_content": t.Reasoning})
	}
	for _, word := range t.words(t.Text) {
		add(object{"content": word})
	}
	for i, call := range t.Calls {
		add(object{"tool_calls": []object{{"index": i, "id": t.callID(i), "type": "function", "function": object{"name": call.Name}}}})
		for _, piece := range t.pieces(call.text()) {
			add(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}})
		}
	}
	t.closing = []object{
		chunk(object{"index": 0, "delta": object{}, "finish_reason": t.stop("stop", "tool_calls", "length", "content_filter")}),
		t.counted(chunk(), "usage", object{"prompt_tokens": t.InputTokens, "completion_tokens": OutputTokens,
			"prompt_tokens_details": object{"cached_tokens": t.CachedTokens}}),
	}
}

func (t *turn) responses() {
	t.body = []object{{"type": "response.created", "response": object{"id": "resp_" + t.key, "status": "in_progress"}}}
	output := []object{}
	add := func(item object, deltaType string, pieces []string) {
		at := len(output)
		start := object{"type": item["type"], "id": item["id"], "call_id": item["call_id"], "name": item["name"]}
		t.body = append(t.body, object{"type": "response.output_item.added", "output_index": at, "item": start})
		for _, piece := range pieces {
			t.body = append(t.body, object{"type": deltaType, "output_index": at, "delta": piece})
		}
		t.body = append(t.body, object{"type": "response.output_item.done", "output_index": at, "item": item})
		output = append(output, item)
	}
	if t.Reasoning != "" {
		add(object{"type": "reasoning", "id": "rs_" + t.key, "encrypted_content": sign(t.wire, t.Reasoning),
			"summary": []object{{"type": "summary_text", "text": t.Reasoning}}}, "response.reasoning_summary_text.delta", t.words(t.Reasoning))
	}
	if t.Text != "" {
		add(object{"type": "message", "id": "msg_" + t.key, "role": "assistant", "status": "completed",
			"content": []object{{"type": "output_text", "text": t.Text, "annotations": []any{}}}}, "response.output_text.delta", t.words(t.Text))
	}
	for i, call := range t.Calls {
		add(object{
			"type": "function_call", "id": fmt.Sprint("fc_", t.key, i), "call_id": t.callID(i), "name": call.Name, "arguments": call.text(),
		},
			"response.function_call_arguments.delta", t.pieces(call.text()))
	}
	status := t.stop("completed", "completed", "incomplete", "incomplete")
	response := object{"id": "resp_" + t.key, "status": status, "output": output}
	if status == "incomplete" {
		response["incomplete_details"] = object{"reason": t.stop("", "", "max_output_tokens", "content_filter")}
	}
	t.closing = []object{{"type": "response." + status, "response": t.counted(response, "usage",
		object{"input_tokens": t.InputTokens, "output_tokens": OutputTokens, "input_tokens_details": object{"cached_tokens": t.CachedTokens}})}}
}

func (t *turn) gemini() {
	candidate := func(part object) object { return object{"content": object{"role": "model", "parts": []object{part}}} }
	add := func(part object) { t.body = append(t.body, object{"candidates": []object{candidate(part)}}) }
	if t.Reasoning != "" {
		add(object{"text": t.Reasoning, "thought": true})
	}
	for _, word := range t.words(t.Text) {
		add(object{"text": word})
	}
	for i, call := range t.Calls {
		// This format cannot carry broken JSON, so that goes as a string in the object's place.
		var arguments any = call.text()
		if json.Valid([]byte(call.text())) {
			arguments = json.RawMessage(call.text())
		}
		part := object{"functionCall": object{"name": call.Name, "args": arguments}}
		if i == 0 {
			part["thoughtSignature"] = sign(t.wire, "")
		}
		add(part)
	}
	last := candidate(object{"text": ""})
	last["finishReason"] = t.stop("STOP", "STOP", "MAX_TOKENS", "SAFETY")
	t.closing = []object{t.counted(object{"candidates": []object{last}}, "usageMetadata",
		object{"promptTokenCount": t.InputTokens, "cachedContentTokenCount": t.CachedTokens, "candidatesTokenCount": OutputTokens})}
}
