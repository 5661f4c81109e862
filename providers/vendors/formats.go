package vendors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/anthropic"
	"github.com/errand/errand/providers/gemini"
	"github.com/errand/errand/providers/openai"
	"github.com/errand/errand/providers/responses"
	"github.com/errand/errand/providers/wire"
)

// wireModel returns the model in its vendor's wire format.
func (c *Connection) wireModel() providers.Model {
	config := c.config
	switch c.vendor.format {
	case messagesFormat:
		if id := c.Profile.Underlying(); strings.Contains(id, "claude-") && !strings.Contains(id, "claude-3") {
			config.MaxOutput = cmp.Or(config.MaxOutput, 32000) // Every model since version 4 takes this.
		}
		return &anthropic.Model{Config: config, Vertex: c.vendor.name == vertexType, Bedrock: c.vendor.name == bedrockType}
	case geminiFormat:
		return &gemini.Model{Config: config}
	}
	viaResponses := &responses.Model{Config: config, Subscription: c.Profile.AuthMethod == "oauth"}
	if viaResponses.Subscription {
		return viaResponses
	}
	either := &eitherFormat{name: config.Name, chat: c.chatModel(), responses: viaResponses,
		guessed: c.vendor.name == azureType || c.vendor.name == "openai" && config.NeedsResponses}
	either.startsWithResponses = either.guessed || c.vendor.format == responsesFormat
	return either
}

func (c *Connection) chatModel() *openai.Model {
	model := &openai.Model{Config: c.config, Dialect: c.vendor.dialect}
	id := strings.ToLower(c.Profile.Underlying())
	isClaude := wire.Mentions(id, "claude", "anthropic/") || slices.Contains([]string{"opus", "sonnet", "haiku"}, id)
	switch c.vendor.name {
	case "openai", "responses", azureType:
		model.CacheMarkers = isClaude
		if model.Described && !isClaude { // Other servers may refuse a field that they do not know.
			model.CacheField, model.Audio = "prompt_cache_key", strings.Contains(id, "audio")
			// OpenAI takes max only in Responses.
			model.Levels = slices.DeleteFunc(slices.Clone(model.Levels), func(level string) bool { return level == "max" })
		}
		if c.vendor.name == azureType && !strings.HasSuffix(model.Endpoint.URL.Path, "/v1") {
			model.PathPrefix = "deployments/" + url.PathEscape(model.ID) + "/"
		}
	case "openrouter":
		model.CacheMarkers = isClaude || strings.HasPrefix(id, "qwen/")
	case "cloudflare":
		model.MaxOutput = cmp.Or(model.MaxOutput, 4096) // Its own default is 256.
	case "zai": // Z.AI documents the field for the plain models from 4.6, and for no variant of them.
		version := strings.TrimPrefix(id, "glm-")
		model.ToolStream = strings.Trim(version, "0123456789.") == "" && version >= "4.6"
	}
	return model
}

// eitherFormat is a model on a server that may want either of OpenAI's formats. It changes format at most once.
type eitherFormat struct {
	name                string
	chat, responses     providers.Model
	startsWithResponses bool
	// guessed is set if errand chose Responses for a server that may not have it.
	guessed bool
	changed atomic.Bool
}

func (e *eitherFormat) Generate(ctx context.Context, request *providers.Request, progress providers.Notify) (*providers.Reply, error) {
	first, second, secondName := e.chat, e.responses, "Responses"
	if e.startsWithResponses {
		first, second, secondName = e.responses, e.chat, "Chat Completions"
	}
	if !e.changed.Load() {
		reply, err := first.Generate(ctx, request, progress)
		failure, failed := errors.AsType[*providers.Error](err)
		if !failed || !e.wantsOtherFormat(failure) {
			return reply, err
		}
		if !e.changed.Swap(true) {
			progress(providers.Progress{
				Warning: fmt.Sprintf("%s refused a request, so from now on the format is %s: %s", e.name, secondName, failure.Message),
			})
		}
		progress(providers.Progress{Retry: &providers.Retry{Attempt: 1, Cause: failure}})
	}
	return second.Generate(ctx, request, progress)
}

func (e *eitherFormat) wantsOtherFormat(failure *providers.Error) bool {
	lacksPath := slices.Contains([]int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}, failure.HTTPStatus)
	switch {
	case failure.NoFallback || !lacksPath && failure.Failure != providers.BadRequest && failure.Failure != providers.UnknownModel:
		return false
	case !e.startsWithResponses:
		return wire.Mentions(failure.Message, "/responses", "responses api", "responses endpoint", "chatcompletion operation does not work")
	case wire.Mentions(failure.Message, "chat/completions", "chat completions"):
		return true
	}
	return e.guessed && (lacksPath && failure.Failure != providers.UnknownModel ||
		wire.Mentions(failure.Message, "responses api", "/responses", "responses operation", "requested operation is unsupported"))
}
