// Package providers defines what errand asks of a language model. The packages below it hold one
// wire format each, the vendors as data, and wrappers that add behaviour to any Model.
package providers

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/errand/errand/schemas"
)

// Model answers a conversation. It is safe for concurrent use.
type Model interface {
	// Generate returns one whole reply, or an *Error, or the cause of ctx's end. It never changes
	// the request. It calls progress, which is never nil, on the calling goroutine.
	Generate(ctx context.Context, request *Request, progress Notify) (*Reply, error)
}

// ModelFunc makes a function a Model.
type ModelFunc func(ctx context.Context, request *Request, progress Notify) (*Reply, error)

// Generate calls f.
func (f ModelFunc) Generate(ctx context.Context, request *Request, progress Notify) (*Reply, error) {
	return f(ctx, request, progress)
}

// Request is a conversation that ends with a user or tool message.
type Request struct {
	System   string
	Messages []*Message
	Tools    []Tool
	// Thinking is a level such as low or high, a number of tokens, or "" for the profile's own.
	Thinking string
	// CacheKey is the same for all requests of a session, for vendors that route by it.
	CacheKey string
	// WebSearch asks for the vendor's own search tool, where there is one.
	WebSearch bool
	// OnlyCache asks for no reply, and only renews the prompt in the cache. It is for models that have a cache life.
	OnlyCache bool
}

// Tool is a tool as the model sees it. Each wire adapts the schema to what its vendors accept.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
}

// Reply is a model's answer to one request.
type Reply struct {
	// Message is never nil. It may have no parts, and each of its calls has an id that is unique in the session.
	Message *Message `json:"message"`
	Stop    Stop     `json:"stop"`
	// Model is the TYPE/ID that answered, which after a fallback is not the one first asked.
	Model   string         `json:"model"`
	Usage   schemas.Tokens `json:"usage"`
	Billing Billing        `json:"-"`
}

// Billing is what the vendor reported about the rates of a reply.
type Billing struct {
	// Tier is the vendor's own word, or "".
	Tier string
	// HourCacheTokens is how many of the tokens written to the cache stay there for an hour, which costs more.
	HourCacheTokens int
	// InUS says that the account keeps inference in the United States, which costs more.
	InUS bool
}

// HalfPrice reports whether the tier is flex or batch.
func (b Billing) HalfPrice() bool {
	tier := strings.ToLower(b.Tier)
	return strings.HasSuffix(tier, "flex") || tier == "batch"
}

// Stop says why a reply ended. Whether to run tools is decided by the calls in it, not by this.
type Stop string

// The reasons for a reply to end.
const (
	StopEnd     Stop = "end"
	StopLength  Stop = "length"  // the output limit cut it off: none of its calls may run
	StopRefusal Stop = "refusal" // the model or a filter declined
)

// Notify is told the progress of a request.
type Notify = func(Progress)

// Progress is news of a request in flight. One group of fields is set.
type Progress struct {
	Text      string
	Reasoning string
	// Call is a tool call whose arguments are whole. The reply may still fail, or be cut off.
	Call *Part
	// Retry and Fallback void all earlier progress of this request.
	Retry    *Retry
	Fallback *Fallback
	// Warning is something that the caller should know, such as a tool that had to be left out.
	Warning string
	// Discarded is a reply that failed or was rejected, and that the provider has counted all the same.
	Discarded *Discarded
}

// Discarded is the usage of a reply that the caller does not get. No later reply includes it.
type Discarded struct {
	// Model is the TYPE/ID that wrote it.
	Model   string
	Usage   schemas.Tokens
	Billing Billing
}

// Discard reports the usage of a reply that is not returned, if it is known.
func Discard(reply *Reply, progress Notify) {
	if reply.Usage.InputTokens > 0 || reply.Usage.OutputTokens > 0 {
		progress(Progress{Discarded: &Discarded{Model: reply.Model, Usage: reply.Usage, Billing: reply.Billing}})
	}
}

// Retry announces that a request will be sent again.
type Retry struct {
	Attempt int // from 1
	Delay   time.Duration
	Cause   error
}

// Fallback announces that another model takes over.
type Fallback struct {
	Model string
	Cause error
}
