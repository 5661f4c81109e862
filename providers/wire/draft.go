package wire

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/schemas"
)

// Draft is a reply that is still streaming in.
type Draft struct {
	// Stop is empty until the stream has shown that the reply is whole.
	Stop providers.Stop
	// Ended is set by the stream's last event.
	Ended bool
	// Usage stays zero if the server reports none.
	Usage   schemas.Tokens
	Billing providers.Billing
	Blocks  []*Block

	request  *providers.Request
	progress func(providers.Progress)
	// calls are the blocks that are calls, of which the first few have been announced.
	calls     []*Block
	announced int
	// advanced is set by output from the model, and cleared by the watch for stalls.
	advanced bool
}

// Block is a part of a Draft. Its text or arguments grow through Draft.Write.
type Block struct {
	providers.Part
	written strings.Builder
	whole   bool
}

// Written returns the block's text or arguments so far.
func (b *Block) Written() string { return b.written.String() }

// NewDraft starts the reply to a request.
func NewDraft(request *providers.Request, progress providers.Notify) *Draft {
	return &Draft{request: request, progress: progress}
}

// Report passes on news that is no part of the reply.
func (d *Draft) Report(news providers.Progress) { d.progress(news) }

// Add starts a block. A call gets an id that is unique in the conversation.
func (d *Draft) Add(part providers.Part) *Block {
	block := &Block{Part: part}
	if part.Kind == providers.Call {
		if part.CallID == "" || d.taken(part.CallID) {
			block.CallID = NewCallID()
		}
		d.calls = append(d.calls, block)
	}
	d.advanced = d.advanced || part.Kind == providers.Call || part.Kind == providers.Opaque
	d.Blocks = append(d.Blocks, block)
	return block
}

func (d *Draft) taken(id string) bool {
	return slices.ContainsFunc(d.calls, func(call *Block) bool { return call.CallID == id }) ||
		hasCall(d.request.Messages, func(call *providers.Part) bool { return call.CallID == id })
}

// Write adds to a block's text or arguments.
func (d *Draft) Write(block *Block, text string) {
	if text == "" {
		return
	}
	d.advanced = true
	block.written.WriteString(text)
	switch block.Kind {
	case providers.Text:
		d.progress(providers.Progress{Text: text})
	case providers.Reasoning:
		d.progress(providers.Progress{Reasoning: text})
	}
}

// Append adds text to the last block if that is of this kind and has no native data, else to a new one.
func (d *Draft) Append(kind providers.Kind, text string) {
	if text == "" {
		return
	}
	if n := len(d.Blocks); n == 0 || d.Blocks[n-1].Kind != kind || d.Blocks[n-1].Native != nil {
		d.Add(providers.Part{Kind: kind})
	}
	d.Write(d.Blocks[len(d.Blocks)-1], text)
}

// Whole marks a call whose arguments parse as finished. Calls are announced in their order only.
func (d *Draft) Whole(call *Block) {
	call.whole = call.whole || isObject(call.Written())
	for d.announced < len(d.calls) && d.calls[d.announced].whole {
		part := d.part(d.calls[d.announced])
		d.announced++
		d.progress(providers.Progress{Call: &part})
	}
}

// End sets how the reply stopped from the vendor's word for it, or returns the failure that the word stands for.
// Servers add words of their own, so a word is judged by its parts.
func (d *Draft) End(reason string) error {
	switch {
	case Mentions(reason, "context_window", "context_length"):
		return &providers.Error{Failure: providers.ContextOverflow, Hint: hintOverflow,
			Message: "the conversation filled the model's context window in mid-reply"}
	case Mentions(reason, "refus", "filter", "safety", "sensitive", "guardrail", "moderat", "block", "prohibit", "recitation", "policy"):
		d.Stop = providers.StopRefusal
	case Mentions(reason, "length", "max_token", "maxtoken", "max_output", "token_limit", "truncat"):
		d.Stop = providers.StopLength
	case IsFailure(reason):
		return BadReply("the provider ended the reply with %.200q", reason)
	case d.Stop != "":
	case len(d.calls) == 0 && Mentions(reason, "tool_call", "tool_use", "function_call"):
		return BadReply("the reply ended with %.200q but holds no call", reason)
	default:
		d.Stop = providers.StopEnd
	}
	return nil
}

// IsFailure reports whether a vendor's reason for ending a reply looks like an error.
func IsFailure(reason string) bool {
	return Mentions(reason, "error", "fail", "abort", "cancel", "timeout",
		"timed", "deadline", "overload", "insufficient", "unavailable", "exhaust",
		"exceed", "limit", "throttl", "quota", "invalid", "malformed",
		"unexpected", "interrupt", "exception", "crash", "disconnect", "incomplete")
}

// Finish returns the reply of the model called name, or err if that is set. A request that a content
// filter blocked becomes a refusal. What a failed reply is known to have used is reported.
func (d *Draft) Finish(name string, err error) (*providers.Reply, error) {
	if failure, ok := errors.AsType[*providers.Error](err); ok && failure.Blocked {
		d.Stop = providers.StopRefusal
		d.Refuse(failure.Error())
	} else if err != nil {
		providers.Discard(d.Reply(name), d.progress)
		return nil, err
	}
	return d.Reply(name), nil
}

// Refuse replaces the reply with the reason for declining it.
func (d *Draft) Refuse(reason string) {
	d.Blocks = nil
	d.Append(providers.Text, reason)
}

func (d *Draft) part(block *Block) providers.Part {
	part := block.Part
	switch part.Kind {
	case providers.Text, providers.Reasoning:
		part.Text = block.Written()
	case providers.Call:
		part.Arguments = block.Written()
		if Blank(part.Arguments) && d.Stop != providers.StopLength {
			part.Arguments = "{}"
		}
		for _, tool := range d.request.Tools {
			if ToolName(tool.Name) == part.Name {
				part.Name = tool.Name
				break
			}
		}
	}
	return part
}

// Reply returns the finished reply of the model called name.
func (d *Draft) Reply(name string) *providers.Reply {
	message := &providers.Message{Role: providers.Assistant, Origin: name}
	for _, block := range d.Blocks {
		if part := d.part(block); part.Kind == providers.Call || part.Text != "" || part.Native != nil {
			message.Parts = append(message.Parts, part)
		}
	}
	return &providers.Reply{Message: message, Stop: d.Stop, Model: name, Usage: d.Usage, Billing: d.Billing}
}

// Decode parses an event of the stream.
func Decode(data []byte, event any) error {
	if err := json.Unmarshal(data, event); err != nil {
		// The rest of the event has been read, and a count that is missing is estimated.
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && Mentions(wrong.Field, "usage") {
			return nil
		}
		if failure := errorIn(data); failure != nil {
			return failure
		}
		return BadReply("the stream holds an event that cannot be read (%v): %s", err, excerpt(string(data)))
	}
	return nil
}

// Present reports whether an optional field holds a value.
func Present(field json.RawMessage) bool { return len(field) > 0 && string(field) != "null" }
