package wire

import (
	"encoding/json"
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
	Usage  schemas.Tokens
	Blocks []*Block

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
func NewDraft(request *providers.Request, progress func(providers.Progress)) *Draft {
	return &Draft{request: request, progress: progress}
}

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

// CheckReason returns the failure, if any, that a whole reply amounts to given the vendor's reason for ending it.
func (d *Draft) CheckReason(reason string) error {
	switch reason {
	case "model_context_window_exceeded":
		return &providers.Error{Failure: providers.ContextOverflow, Hint: hintOverflow,
			Message: "the conversation filled the model's context window in mid-reply"}
	case "tool_calls", "tool_use", "function_call":
		if len(d.calls) == 0 && d.Stop == providers.StopEnd {
			return BadReply("the reply ended with %q but holds no call", reason)
		}
	}
	return nil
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
	return &providers.Reply{Message: message, Stop: d.Stop, Model: name, Usage: d.Usage}
}

// Decode parses an event of the stream.
func Decode(data []byte, event any) error {
	if err := json.Unmarshal(data, event); err != nil {
		if failure := errorIn(data); failure != nil {
			return failure
		}
		return BadReply("the stream holds an event that cannot be read (%v): %s", err, excerpt(string(data)))
	}
	return nil
}

// Present reports whether an optional field holds a value.
func Present(field json.RawMessage) bool { return len(field) > 0 && string(field) != "null" }
