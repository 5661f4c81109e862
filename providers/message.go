package providers

import (
	"encoding/json"
	"strings"
)

// Role says who a message is from.
type Role string

// The roles. All results of one reply's calls are in the single User message that follows it,
// in the order of the calls and before any text. Two messages in a row may have the same role.
const (
	User      Role = "user"
	Assistant Role = "assistant"
)

// Message is one turn. It never changes once it is in a request, so its address may key a cache.
// Its JSON form is a stored format: sessions, exports and recordings hold it.
type Message struct {
	Role  Role   `json:"role"`
	Parts []Part `json:"parts"`
	// Origin is the TYPE/ID that wrote an assistant message. Reasoning and Native data go back only to it.
	Origin string `json:"origin,omitempty"`
}

// Kind says what a part holds.
type Kind string

// The kinds of part.
const (
	Text      Kind = "text"
	Reasoning Kind = "reasoning"
	Call      Kind = "call"
	Result    Kind = "result"
	File      Kind = "file"   // Media from the user
	Opaque    Kind = "opaque" // only Native: a block that the vendor wants back, such as its own search
)

// Part is one block of a message.
type Part struct {
	Kind Kind `json:"kind"`
	// Text is the text, the reasoning, or a result's output.
	Text string `json:"text,omitempty"`
	// CallID and Name are set on a call and on its result.
	CallID string `json:"call_id,omitempty"`
	Name   string `json:"name,omitempty"`
	// Arguments is a call's JSON as the model wrote it, which may be invalid.
	Arguments string `json:"arguments,omitempty"`
	// Failed marks a result as an error.
	Failed bool `json:"failed,omitempty"`
	// Media belongs to a file part or a result.
	Media []Media `json:"media,omitempty"`
	// Native is what only the origin's wire understands: signatures, encrypted reasoning, item ids.
	Native json.RawMessage `json:"native,omitempty"`
}

// Media is an image, PDF, sound or video. A wire that cannot carry one says so in text instead.
type Media struct {
	MIME string `json:"mime"`
	Name string `json:"name,omitempty"`
	Data []byte `json:"data"`
}

// UserText returns a user message that holds only text.
func UserText(text string) *Message {
	return &Message{Role: User, Parts: []Part{{Kind: Text, Text: text}}}
}

// Text returns the message's visible text.
func (m *Message) Text() string {
	var text strings.Builder
	for _, part := range m.Parts {
		if part.Kind == Text {
			text.WriteString(part.Text)
		}
	}
	return text.String()
}

// Of returns the message's parts of one kind.
func (m *Message) Of(kind Kind) []Part {
	var parts []Part
	for _, part := range m.Parts {
		if part.Kind == kind {
			parts = append(parts, part)
		}
	}
	return parts
}

const (
	bytesPerToken  = 4
	tokensPerMedia = 1500
)

// EstimateTokens guesses the size of the message, for when no provider has counted it.
func (m *Message) EstimateTokens() int {
	tokens := 4
	for i := range m.Parts {
		part := &m.Parts[i]
		tokens += (len(part.Text)+len(part.Name)+len(part.Arguments))/bytesPerToken + len(part.Media)*tokensPerMedia
	}
	return tokens
}

// EstimateTokens guesses the size of the request, for when no provider has counted it.
func (r *Request) EstimateTokens() int {
	tokens := len(r.System) / bytesPerToken
	for _, tool := range r.Tools {
		tokens += (len(tool.Name) + len(tool.Description) + len(tool.Schema)) / bytesPerToken
	}
	for _, message := range r.Messages {
		tokens += message.EstimateTokens()
	}
	return tokens
}
