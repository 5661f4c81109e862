package scripted

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/errand/errand/providers/internal/untyped"
)

// Request is a request as the model got it.
type Request struct {
	// Wire is anthropic, openai, responses or gemini.
	Wire   string
	Path   string
	Header http.Header
	Body   []byte
	// Index counts the requests that reached the script, from 0.
	Index int

	parse   sync.Once
	body    object
	entries []entry
}

// entry is one thing in a history, in terms that all wires share.
type entry struct {
	// kind is system, user, assistant, call, result or reasoning.
	kind string
	// id pairs a call and its result.
	id        string
	text      string
	signature string
	// message is the position of the message that holds it.
	message int
}

// JSON returns the decoded body, or nil if it is not a JSON object.
func (r *Request) JSON() map[string]any {
	r.parse.Do(func() {
		if json.Unmarshal(r.Body, &r.body) == nil {
			r.readHistory()
		}
	})
	return r.body
}

// History returns the messages, input items or contents, as the wire has them.
func (r *Request) History() []map[string]any { return messagesIn(r.JSON()) }

func messagesIn(body object) []object {
	return slices.Concat(objects(body["messages"]), objects(body["input"]), objects(body["contents"]))
}

// Results returns the text of every tool result, in order.
func (r *Request) Results() []string { return r.texts("result") }

// System returns the system prompt.
func (r *Request) System() string { return strings.Join(r.texts("system"), "\n") }

// Text returns all that the user said.
func (r *Request) Text() string { return strings.Join(r.texts("user"), "\n") }

// Tools returns the names of the tools on offer.
func (r *Request) Tools() []string {
	var names []string
	for _, tool := range r.tools() {
		names = append(names, str(tool["name"]))
	}
	return names
}

// Schema returns the schema of a tool's arguments, or nil.
func (r *Request) Schema(name string) map[string]any {
	for _, tool := range r.tools() {
		for _, key := range []string{"input_schema", "parameters", "parametersJsonSchema"} {
			if schema, ok := tool[key].(object); ok && tool["name"] == name {
				return schema
			}
		}
	}
	return nil
}

func (r *Request) tools() (tools []object) {
	for _, tool := range objects(r.JSON()["tools"]) {
		nested := slices.Concat(objects(tool["function"]), objects(tool["functionDeclarations"]), objects(tool["tools"]))
		if nested == nil {
			nested = []object{tool}
		}
		tools = append(tools, nested...)
	}
	return tools
}

func (r *Request) texts(kind string) (texts []string) {
	r.JSON()
	for _, e := range r.entries {
		if e.kind == kind {
			texts = append(texts, e.text)
		}
	}
	return texts
}

func str(value any) string {
	text, _ := value.(string)
	return text
}

// objects returns the objects in a list, or a lone object as a list.
func objects(value any) []object { return untyped.List[object](value) }

// flatten joins the text in a string or in blocks.
func flatten(value any) string {
	texts := []string{str(value)}
	for _, block := range objects(value) {
		texts = append(texts, str(block["text"]), flatten(block["parts"]), str(block["output"]), str(block["error"]))
	}
	return strings.Join(texts, "")
}

func (r *Request) readHistory() {
	if system := flatten(r.body["system"]) + flatten(r.body["instructions"]) + flatten(r.body["systemInstruction"]); system != "" {
		r.entries = append(r.entries, entry{kind: "system", text: system, message: -1})
	}
	for at, message := range messagesIn(r.body) {
		role := strings.Replace(str(message["role"]), "model", "assistant", 1)
		add := func(e entry) {
			e.message = at
			r.entries = append(r.entries, e)
		}
		if role == "tool" {
			add(entry{kind: "result", id: str(message["tool_call_id"]), text: flatten(message["content"])})
			continue
		}
		if text := str(message["reasoning_content"]); text != "" {
			add(entry{kind: "reasoning", text: text, signature: sign(r.Wire, text)})
		}
		if text := str(message["content"]); text != "" {
			add(entry{kind: role, text: text})
		}
		for _, block := range slices.Concat([]object{message}, objects(message["content"]),
			objects(message["parts"]), objects(message["tool_calls"])) {
			if e := entryOf(role, block); e.kind != "" {
				add(e)
			}
		}
	}
}

func entryOf(role string, block object) entry {
	switch block["type"] {
	case "tool_use":
		return entry{kind: "call", id: str(block["id"]), text: encode(block["input"])}
	case "function":
		function, _ := block["function"].(object)
		return entry{kind: "call", id: str(block["id"]), text: str(function["arguments"])}
	case "function_call":
		return entry{kind: "call", id: str(block["call_id"]), text: str(block["arguments"])}
	case "tool_result":
		return entry{kind: "result", id: str(block["tool_use_id"]), text: flatten(block["content"])}
	case "function_call_output":
		return entry{kind: "result", id: str(block["call_id"]), text: flatten(block["output"])}
	case "thinking":
		return entry{kind: "reasoning", text: flatten(block["thinking"]), signature: str(block["signature"])}
	case "reasoning":
		return entry{kind: "reasoning", text: flatten(block["summary"]), signature: str(block["encrypted_content"])}
	}
	if call, ok := block["functionCall"].(object); ok {
		return entry{kind: "call", id: str(call["name"]), text: encode(call["args"]), signature: str(block["thoughtSignature"])}
	}
	if response, ok := block["functionResponse"].(object); ok {
		return entry{kind: "result", id: str(response["name"]), text: flatten(response["response"])}
	}
	if text, ok := block["text"].(string); ok {
		return entry{kind: role, text: text}
	}
	return entry{}
}

// fault says why a real provider would refuse the request, or is empty.
func (r *Request) fault() string {
	history := r.History()
	switch {
	case len(history) == 0:
		return "the body is not JSON with at least one message"
	case r.Wire == "anthropic" && r.body["max_tokens"] == nil:
		return "max_tokens is required"
	case bytes.Count(r.Body, []byte(`"cache_control":{`)) > 4:
		return "more than 4 blocks have cache_control"
	}
	for at, message := range history {
		blocks := len(objects(message["content"])) + len(objects(message["parts"])) + len(objects(message["tool_calls"]))
		if message["role"] != nil && blocks == 0 && str(message["content"]) == "" {
			return fmt.Sprintf("message %d must be non-empty", at)
		}
	}
	return cmp.Or(r.pairingFault(), r.contentFault(), r.settingsFault())
}

func (r *Request) pairingFault() string {
	var waiting []string
	answering := false
	for _, e := range r.entries {
		switch at := slices.Index(waiting, e.id); {
		case e.kind == "result" && at < 0:
			return fmt.Sprintf("tool result %s has no tool call", e.id)
		case e.kind == "result":
			waiting = slices.Delete(waiting, at, at+1)
			answering = len(waiting) > 0
		case len(waiting) > 0 && (answering || e.kind == "user"):
			return fmt.Sprintf("tool call %s has no result", waiting[0])
		case e.kind == "call":
			waiting = append(waiting, e.id)
		}
	}
	if len(waiting) > 0 {
		return fmt.Sprintf("tool call %s has no result", waiting[0])
	}
	return ""
}

func (r *Request) contentFault() string {
	reasoned, results, lastCall, ids := false, 0, -1, map[string]bool{}
	for _, e := range r.entries {
		switch e.kind {
		case "reasoning":
			binding, valid := strings.CutPrefix(e.signature, sign(r.Wire, e.text))
			reasoned = true
			if !valid && r.Wire != "openai" {
				return "invalid signature in thinking block"
			}
			if binding != "" && binding != r.binding(e.message) {
				return "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
			}
		case "result":
			reasoned = false
			results++
		case "call":
			moved := !strings.HasSuffix(e.id, fmt.Sprint("_", results))
			if fault := r.callFault(e, reasoned || moved, e.message != lastCall, ids[e.id]); fault != "" {
				return fault
			}
			lastCall, ids[e.id] = e.message, true
		default:
			if r.Wire == "anthropic" && strings.TrimSpace(e.text) == "" {
				return "text content blocks must be non-empty"
			}
		}
	}
	return ""
}

func (r *Request) callFault(call entry, reasoned, first, repeated bool) string {
	var arguments object
	switch {
	case json.Unmarshal([]byte(call.text), &arguments) != nil || arguments == nil:
		return fmt.Sprintf("the arguments of tool call %s are not a JSON object", call.id)
	case r.Wire == "gemini":
		if first && call.signature != sign(r.Wire, "") && call.signature != "skip_thought_signature_validator" {
			return "function call is missing a thought_signature"
		}
	case repeated:
		return fmt.Sprintf("tool call id %s is not unique", call.id)
	// A model that binds its reasoning takes a history without it, which is the way to go on after an edit.
	case !reasoned && strings.HasPrefix(call.id, r.Wire+reasonedMark) && !r.asks(claudeBindsThinking):
		return fmt.Sprintf("tool call %s came with reasoning that was not sent back", call.id)
	}
	return ""
}
