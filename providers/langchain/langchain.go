// Package langchain lets any model of github.com/tmc/langchaingo drive errand.
package langchain

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/tmc/langchaingo/llms"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
)

// New returns llm as a Model called name. Replies are not streamed, since langchaingo's clients mix
// calls into the streamed text. Reasoning is not sent back, since its messages have no place for it.
func New(llm llms.Model, name string, options ...llms.CallOption) providers.Model {
	return providers.ModelFunc(func(ctx context.Context, request *providers.Request, progress providers.Notify) (*providers.Reply, error) {
		all := options
		if len(request.Tools) > 0 {
			all = append([]llms.CallOption{llms.WithTools(tools(request.Tools))}, options...)
		}
		response, err := llm.GenerateContent(ctx, messages(request), all...)
		if err != nil {
			return nil, cmp.Or(context.Cause(ctx), classify(name, err))
		}
		if response == nil {
			return nil, wire.BadReply("%s returned no response", name)
		}
		draft := wire.NewDraft(request, progress)
		var reasons []string
		// Some clients return each block of one reply as a choice of its own.
		for _, choice := range response.Choices {
			if choice != nil {
				read(draft, choice)
				reasons = append(reasons, choice.StopReason)
			}
		}
		return draft.Finish(name, draft.End(strings.TrimSpace(strings.Join(reasons, " "))))
	})
}

func tools(tools []providers.Tool) (converted []llms.Tool) {
	for _, tool := range tools {
		var schema map[string]any // This is the form that every client takes.
		_ = json.Unmarshal(tool.Schema, &schema)
		converted = append(converted, llms.Tool{Type: "function",
			Function: &llms.FunctionDefinition{Name: wire.ToolName(tool.Name), Description: tool.Description, Parameters: schema}})
	}
	return converted
}

func messages(request *providers.Request) (converted []llms.MessageContent) {
	if request.System != "" {
		converted = append(converted, llms.TextParts(llms.ChatMessageTypeSystem, request.System))
	}
	for _, message := range request.Messages {
		// Each result is a message, and the text is one part, since some clients take no more.
		var texts []string
		var rest []llms.ContentPart
		for _, part := range message.Parts {
			for _, media := range part.Media {
				if wire.IsImage(media) {
					rest = append(rest, llms.BinaryPart(media.MIME, media.Data))
				} else {
					part.Text += "\n" + wire.Unreadable(media)
				}
			}
			switch {
			case part.Kind == providers.Call:
				rest = append(rest, llms.ToolCall{ID: part.CallID, Type: "function",
					FunctionCall: &llms.FunctionCall{Name: wire.ToolName(part.Name), Arguments: wire.Arguments(part)}})
			case part.Kind == providers.Result:
				converted = append(converted, llms.MessageContent{Role: llms.ChatMessageTypeTool, Parts: []llms.ContentPart{
					llms.ToolCallResponse{ToolCallID: part.CallID, Name: wire.ToolName(part.Name), Content: cmp.Or(part.Text, wire.Empty)}}})
			case part.Kind != providers.Reasoning && !wire.Blank(part.Text):
				texts = append(texts, part.Text)
			}
		}
		role := llms.ChatMessageTypeHuman
		if message.Role == providers.Assistant {
			role = llms.ChatMessageTypeAI
		}
		if len(texts)+len(rest) == 0 && len(message.Of(providers.Result)) == 0 {
			texts = []string{wire.Empty}
		}
		if len(texts) > 0 {
			rest = append([]llms.ContentPart{llms.TextPart(strings.Join(texts, "\n"))}, rest...)
		}
		if len(rest) > 0 {
			converted = append(converted, llms.MessageContent{Role: role, Parts: rest})
		}
	}
	return converted
}

func read(draft *wire.Draft, choice *llms.ContentChoice) {
	draft.Append(providers.Reasoning, choice.ReasoningContent)
	draft.Append(providers.Text, choice.Content)
	calls := choice.ToolCalls
	if len(calls) == 0 {
		calls = []llms.ToolCall{{FunctionCall: choice.FuncCall}}
	}
	for _, call := range calls {
		if call.FunctionCall != nil {
			draft.Write(draft.Add(providers.Part{Kind: providers.Call, CallID: call.ID, Name: call.FunctionCall.Name}), call.FunctionCall.Arguments)
		}
	}
	count := func(keys ...string) int {
		for _, key := range keys {
			var n int
			if _, err := fmt.Sscan(fmt.Sprint(choice.GenerationInfo[key]), &n); err == nil { // Clients differ in the type of number.
				return n
			}
		}
		return 0
	}
	usage := &draft.Usage
	apart := count("CacheReadInputTokens") + count("CacheCreationInputTokens")
	usage.InputTokens = max(usage.InputTokens, cmp.Or(count("PromptTokens", "input_tokens"), count("InputTokens")+apart))
	usage.OutputTokens = max(usage.OutputTokens, count("CompletionTokens", "OutputTokens", "output_tokens"))
	usage.CacheReadTokens = max(usage.CacheReadTokens, count("PromptCachedTokens", "CacheReadInputTokens", "CachedTokens"))
	usage.CacheWriteTokens = max(usage.CacheWriteTokens, count("CacheCreationInputTokens"))
}

// classify reads a client's error, of which most keep only the text.
func classify(name string, err error) error {
	if failure, ok := errors.AsType[*providers.Error](err); ok {
		return failure
	}
	status := http.StatusInternalServerError
	if _, after, found := strings.Cut(err.Error(), "status code: "); found {
		_, _ = fmt.Sscanf(after, "%d", &status) // Without a number, the default stands.
	}
	switch {
	case llms.IsAuthenticationError(err):
		status = http.StatusUnauthorized
	case llms.IsQuotaExceededError(err):
		status = http.StatusPaymentRequired
	case llms.IsRateLimitError(err):
		status = http.StatusTooManyRequests
	case llms.IsInvalidRequestError(err):
		status = http.StatusBadRequest
	}
	failure := wire.Classify(status, nil, []byte(err.Error()))
	failure.Message, failure.HTTPStatus = name+": "+err.Error(), 0
	return failure
}
