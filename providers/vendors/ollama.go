package vendors

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
)

const (
	ollamaPort = "11434"
	// ollamaWindow is the window that errand asks for where it can, unless the profile has one.
	ollamaWindow = 32768
	// smallestWindow is the least that any version of Ollama gives a model.
	smallestWindow = 2048
)

// ollamaRoot returns the endpoint of Ollama's own API.
func ollamaRoot(compatible *wire.Endpoint) *wire.Endpoint {
	root, address := *compatible, *compatible.URL
	address.Path = strings.TrimSuffix(address.Path, "/v1")
	root.URL = &address
	return &root
}

// windowCheck turns Ollama's silent loss of old messages into an overflow, which the caller can
// answer by shortening the conversation.
type windowCheck struct {
	model providers.Model
	root  *wire.Endpoint
	id    string
	// window is 0 until the server has been asked, and -1 if it would not say.
	window atomic.Int64
}

func (g *windowCheck) Generate(ctx context.Context, request *providers.Request, progress providers.Notify) (*providers.Reply, error) {
	text := textTokens(request)
	// The estimate is low for code, and the reply needs room too.
	needed := text * 5 / 4
	if window := int(g.window.Load()); window > 0 && needed > window {
		return nil, overflow(text, fmt.Sprintf("a window of %d", window))
	}
	reply, err := g.model.Generate(ctx, request, progress)
	if err != nil || needed <= smallestWindow {
		return reply, err
	}
	if g.window.Load() == 0 { // Only now is the model sure to be loaded.
		g.window.Store(g.ask(ctx))
	}
	window, counted := int(g.window.Load()), reply.Usage.InputTokens
	switch {
	case window > 0 && needed > window:
		err = overflow(text, fmt.Sprintf("a window of %d", window))
	case text > max(smallestWindow, window/2) && 0 < counted && counted < text*3/5:
		err = overflow(text, fmt.Sprintf("room for only %d", counted))
	default:
		return reply, nil
	}
	providers.Discard(reply, progress)
	return nil, err
}

// textTokens leaves out media and reasoning, which a model's template may drop.
func textTokens(request *providers.Request) int {
	bare := *request
	bare.Messages = nil
	size := 0
	for _, message := range request.Messages {
		for _, part := range message.Parts {
			if part.Kind != providers.Reasoning {
				size += len(part.Text) + len(part.Arguments)
			}
		}
	}
	return bare.EstimateTokens() + size/4
}

func (g *windowCheck) ask(ctx context.Context) int64 {
	var loaded struct {
		Models []struct {
			Name   string
			Window int64 `json:"context_length"`
		}
	}
	if g.root.Get(ctx, "api/ps", &loaded) == nil {
		for _, model := range loaded.Models {
			if model.Window > 0 && (strings.EqualFold(model.Name, g.id) || strings.EqualFold(model.Name, g.id+":latest")) {
				return model.Window
			}
		}
	}
	return -1
}

func overflow(tokens int, room string) error {
	return &providers.Error{Failure: providers.ContextOverflow,
		Message: fmt.Sprintf("the conversation has about %d tokens and Ollama has %s, so it would drop messages without saying so", tokens, room),
		Hint: fmt.Sprintf("start Ollama with OLLAMA_CONTEXT_LENGTH=%d or more, or set num_ctx in the model's Modelfile",
			max(ollamaWindow, 2*tokens))}
}
