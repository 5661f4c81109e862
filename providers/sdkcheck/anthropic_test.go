package sdkcheck

import (
	"testing"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"
)

func TestAnthropic(t *testing.T) {
	compare(t, "anthropic/claude-sonnet-4-6", "", "Two files.", func(url string) {
		messages := anthropic.NewMessageService(option.WithBaseURL(url), option.WithAPIKey(key))
		params := anthropic.MessageNewParams{
			Model: "claude-sonnet-4-6", MaxTokens: limit,
			System:       []anthropic.TextBlockParam{{Text: system, CacheControl: anthropic.NewCacheControlEphemeralParam()}},
			Thinking:     anthropic.ThinkingConfigParamUnion{OfAdaptive: &anthropic.ThinkingConfigAdaptiveParam{}},
			OutputConfig: anthropic.OutputConfigParam{Effort: anthropic.OutputConfigEffortLow},
			Tools: []anthropic.ToolUnionParam{{OfTool: &anthropic.ToolParam{Name: "read", Description: anthropic.String(description),
				InputSchema: anthropic.ToolInputSchemaParam{Properties: properties, Required: []string{"path"}}}}},
			Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(prompt), anthropic.NewImageBlockBase64("image/png", image64))},
		}
		for range steps {
			// The last two user turns are marked for caching.
			for i := 0; i < len(params.Messages); i += 2 {
				blocks := params.Messages[i].Content
				marker := blocks[len(blocks)-1].GetCacheControl()
				if *marker = (anthropic.CacheControlEphemeralParam{}); i >= len(params.Messages)-3 {
					*marker = anthropic.NewCacheControlEphemeralParam()
				}
			}
			var reply anthropic.Message
			stream := messages.NewStreaming(t.Context(), params)
			for stream.Next() {
				must(0, reply.Accumulate(stream.Current()))
			}
			must(0, stream.Err())
			var results []anthropic.ContentBlockParamUnion
			for _, block := range reply.Content {
				if block.Type == "tool_use" {
					result := anthropic.NewToolResultBlock(block.ID, output, false)
					result.OfToolResult.IsError = anthropic.ToolResultBlockParam{}.IsError // false is the default
					results = append(results, result)
				}
			}
			params.Messages = append(params.Messages, reply.ToParam(), anthropic.NewUserMessage(results...))
		}
	})
}
