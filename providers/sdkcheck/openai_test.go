package sdkcheck

import (
	"context"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/azure"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/openai/openai-go/v3/shared"
)

// OpenAI's own Chat Completions streams no reasoning, so this conversation has none.
func TestChatCompletions(t *testing.T) {
	compare(t, "openai/gpt-5.1", "/v1", "", keyed, func(url string) {
		client := openai.NewClient(option.WithBaseURL(url), option.WithAPIKey(key))
		params := openai.ChatCompletionNewParams{
			Model: "gpt-5.1", MaxCompletionTokens: openai.Int(limit), ReasoningEffort: shared.ReasoningEffortLow, PromptCacheKey: openai.String("session"),
			StreamOptions: openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)},
			Tools: []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(
				shared.FunctionDefinitionParam{Name: "read", Description: openai.String(description), Parameters: schema})},
			Messages: []openai.ChatCompletionMessageParamUnion{openai.SystemMessage(system), openai.UserMessage([]openai.ChatCompletionContentPartUnionParam{
				openai.TextContentPart(prompt),
				openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: "data:image/png;base64," + image64})})},
		}
		for range steps {
			var reply openai.ChatCompletionAccumulator
			stream := client.Chat.Completions.NewStreaming(t.Context(), params)
			for stream.Next() {
				reply.AddChunk(stream.Current())
			}
			must(0, stream.Err())
			params.Messages = append(params.Messages, reply.Choices[0].Message.ToParam())
			for _, call := range reply.Choices[0].Message.ToolCalls {
				params.Messages = append(params.Messages, openai.ToolMessage(output, call.ID))
			}
		}
	})
}

func TestResponses(t *testing.T) {
	compareResponses(t, "responses", "/v1", keyed, func(url string) []option.RequestOption {
		return []option.RequestOption{option.WithBaseURL(url), option.WithAPIKey(key)}
	})
}

type entraToken struct{}

func (entraToken) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: key, ExpiresOn: time.Now().Add(time.Hour)}, nil
}

func TestAzure(t *testing.T) {
	const version = "2025-04-01-preview"
	for variable, credential := range map[string]option.RequestOption{
		"AZURE_OPENAI_API_KEY": azure.WithAPIKey(key), "AZURE_OPENAI_AD_TOKEN": azure.WithTokenCredential(entraToken{}),
	} {
		compareResponses(t, "azure", "", map[string]string{variable: key, "OPENAI_API_VERSION": version}, func(url string) []option.RequestOption {
			return []option.RequestOption{azure.WithEndpoint(url, version), azure.WithUnsafeAllowHTTP(), credential}
		})
	}
	// The v1 API is used through the plain client.
	compareResponses(t, "azure", "", map[string]string{"AZURE_OPENAI_AD_TOKEN": key}, func(url string) []option.RequestOption {
		return []option.RequestOption{option.WithBaseURL(url + "/openai/v1/"), option.WithAPIKey(key)}
	})
}

func compareResponses(t *testing.T, kind, version string, variables map[string]string, options func(url string) []option.RequestOption) {
	compare(t, kind+"/gpt-6.1-sol", version, "Two files.", variables, func(url string) {
		client := openai.NewClient(options(url)...)
		params := responses.ResponseNewParams{
			Model: "gpt-6.1-sol", MaxOutputTokens: openai.Int(limit), Instructions: openai.String(system), Store: openai.Bool(false),
			PromptCacheKey: openai.String("session"),
			Include:        []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent},
			Reasoning:      shared.ReasoningParam{Effort: shared.ReasoningEffortLow, Summary: shared.ReasoningSummaryAuto},
			Tools: []responses.ToolUnionParam{{OfFunction: &responses.FunctionToolParam{
				Name: "read", Description: openai.String(description), Parameters: schema, Strict: openai.Bool(false)}}},
		}
		input := []responses.ResponseInputItemUnionParam{responses.ResponseInputItemParamOfMessage(responses.ResponseInputMessageContentListParam{
			{OfInputText: &responses.ResponseInputTextParam{Text: prompt}},
			{OfInputImage: &responses.ResponseInputImageParam{ImageURL: openai.String("data:image/png;base64," + image64), Detail: "auto"}},
		}, responses.EasyInputMessageRoleUser)}
		for range steps {
			params.Input.OfInputItemList = input
			var reply responses.Response
			stream := client.Responses.NewStreaming(t.Context(), params)
			for stream.Next() {
				reply = stream.Current().Response
			}
			must(0, stream.Err())
			input = append(input, replay(reply.Output)...)
		}
	})
}

// replay returns a reply's items and the results of its calls. Item ids go back only beside their reasoning.
func replay(items []responses.ResponseOutputItemUnion) (input []responses.ResponseInputItemUnionParam) {
	var results []responses.ResponseInputItemUnionParam
	reasoned := items[0].Type == "reasoning"
	for _, item := range items {
		switch item := item.AsAny().(type) {
		case responses.ResponseReasoningItem:
			input = append(input, responses.ResponseInputItemUnionParam{OfReasoning: new(item.ToParam())})
		case responses.ResponseOutputMessage:
			message := responses.ResponseInputItemParamOfMessage(item.Content[0].Text, responses.EasyInputMessageRoleAssistant)
			message.OfMessage.Type = responses.EasyInputMessageTypeMessage
			if reasoned {
				message = responses.ResponseInputItemUnionParam{OfOutputMessage: new(item.ToParam())}
			}
			input = append(input, message)
		case responses.ResponseFunctionToolCall:
			call := responses.ResponseInputItemParamOfFunctionCall(item.Arguments, item.CallID, item.Name)
			if reasoned {
				call.OfFunctionCall = new(item.ToParam())
			}
			result := responses.ResponseInputItemParamOfFunctionCallOutput(output)
			result.OfFunctionCallOutput.CallID = openai.String(item.CallID)
			input, results = append(input, call), append(results, result)
		}
	}
	return append(input, results...)
}
