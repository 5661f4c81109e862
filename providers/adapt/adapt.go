// Package adapt keeps one thing that a provider refuses from failing every request: a tool's
// schema, signed reasoning that no longer fits its history, a file, or an optional setting.
package adapt

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
)

// maxRepairs bounds how often one request is changed and sent again.
const maxRepairs = 12

type adapter struct {
	model providers.Model
	name  string
	tools atomic.Pointer[toolPlan]
	// standIns replace the messages that were refused, in every later request too.
	standIns    providers.Memo[*providers.Message]
	hasStandIns atomic.Bool
	asked       atomic.Bool
}

// New returns the model called name, with its requests adapted to what it accepts.
func New(model providers.Model, name string) providers.Model {
	a := &adapter{model: model, name: name}
	a.tools.Store(&toolPlan{})
	return a
}

func (a *adapter) Generate(ctx context.Context, request *providers.Request, progress providers.Notify) (*providers.Reply, error) {
	var warned []string
	if a.asked.Swap(true) && len(request.Messages) > 1 { // An earlier step has said these.
		warned = a.tools.Load().offer(request.Tools).warnings
	}
	for attempt := 1; ; attempt++ {
		plan := a.tools.Load()
		offer := plan.offer(request.Tools)
		for _, warning := range offer.warnings {
			if !slices.Contains(warned, warning) {
				progress(providers.Progress{Warning: warning})
			}
		}
		warned = offer.warnings
		adapted := *request
		adapted.Tools, adapted.Messages = offer.tools, a.history(request.Messages)
		reply, err := a.model.Generate(ctx, &adapted, progress)
		failure, failed := errors.AsType[*providers.Error](err)
		if !failed || failure.NoFallback || attempt > maxRepairs {
			return reply, err
		}
		if next := plan.after(failure, request.Tools); next != nil {
			a.tools.CompareAndSwap(plan, next)
		} else if warning := a.repair(err, failure, request.Messages); warning != "" {
			progress(providers.Progress{Warning: warning})
		} else {
			return nil, failure
		}
		progress(providers.Progress{Retry: &providers.Retry{Attempt: attempt, Cause: failure}})
	}
}

func (a *adapter) history(messages []*providers.Message) []*providers.Message {
	if !a.hasStandIns.Load() {
		return messages
	}
	messages = slices.Clone(messages)
	for i, message := range messages {
		if standIn, ok := a.standIns.Load(message); ok {
			messages[i] = standIn
		}
	}
	return messages
}

// repair removes or changes what a failure points at, and says what that was. It returns "" if it cannot.
func (a *adapter) repair(err error, failure *providers.Error, messages []*providers.Message) string {
	refused := failure.Failure == providers.BadRequest
	switch message := failure.Message; {
	case failure.TooLarge && a.replace(a.olderMedia(messages), withoutMedia):
		return a.name + " refused a request as too large, so the older images and files were left out"
	case refused && wire.Mentions(message, "signature", "thinking` block", "thinking block", "bound to a different conversation",
		"encrypted content", "encrypted_content", "reasoning item", "'reasoning'") && a.replace(messages, a.withoutReasoning):
		return a.name + " refused its earlier reasoning, so the conversation goes on without it"
	case refused && wire.Mentions(message, "image", "pdf", "audio", "video", " media", "media_type", "mime", "multimodal", "multi-modal",
		"content[].type", "content must be a string") && a.replace(messages, withoutMedia):
		return a.name + " refused an image or file, so those in the conversation so far were left out: " + message
	}
	if refusal, ok := errors.AsType[*wire.Refusal](err); ok {
		return refusal.Repair()
	}
	return ""
}

// olderMedia returns the older half of the messages that still hold media, or the only one.
func (a *adapter) olderMedia(messages []*providers.Message) (older []*providers.Message) {
	for i, current := range a.history(messages) {
		if hasMedia(current) {
			older = append(older, messages[i])
		}
	}
	return older[:(len(older)+1)/2]
}

// replace stores the stand-ins that change returns, and reports whether there were any.
func (a *adapter) replace(messages []*providers.Message, change func(*providers.Message) *providers.Message) (changed bool) {
	for i, current := range a.history(messages) {
		if standIn := change(current); standIn != nil {
			a.standIns.Store(messages[i], standIn)
			a.hasStandIns.Store(true)
			changed = true
		}
	}
	return changed
}

// withoutReasoning clears a message's origin, after which no wire sends its reasoning or native data.
func (a *adapter) withoutReasoning(message *providers.Message) *providers.Message {
	if message.Origin != a.name || !slices.ContainsFunc(message.Parts, func(part providers.Part) bool { return part.Native != nil }) {
		return nil
	}
	return &providers.Message{Role: message.Role, Parts: message.Parts}
}

func hasMedia(message *providers.Message) bool {
	return slices.ContainsFunc(message.Parts, func(part providers.Part) bool { return len(part.Media) > 0 })
}

func withoutMedia(message *providers.Message) *providers.Message {
	if !hasMedia(message) {
		return nil
	}
	parts := slices.Clone(message.Parts)
	for i, part := range parts {
		for _, media := range part.Media {
			parts[i].Text += "\n" + wire.Unreadable(media)
		}
		parts[i].Media = nil
	}
	return &providers.Message{Role: message.Role, Parts: parts}
}
