package sdkcheck

import (
	"os"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/bedrock"
	"github.com/anthropics/anthropic-sdk-go/option"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
)

func TestAnthropic(t *testing.T) {
	compareMessages(t, "anthropic/claude-sonnet-5-6", keyed, func(url string) []option.RequestOption {
		return []option.RequestOption{option.WithBaseURL(url), option.WithAPIKey(key)}
	})
}

func TestBedrock(t *testing.T) {
	const name = "anthropic_bedrock/us.anthropic.claude-sonnet-5-6-v1:0"
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	for _, token := range []string{key, ""} {
		t.Setenv("AWS_BEARER_TOKEN_BEDROCK", token)
		variables := map[string]string{"AWS_REGION": region, "AWS_BEARER_TOKEN_BEDROCK": token,
			"AWS_ACCESS_KEY_ID": awsKeys.AccessKeyID, "AWS_SECRET_ACCESS_KEY": awsKeys.SecretAccessKey, "AWS_SESSION_TOKEN": awsKeys.SessionToken}
		compareMessages(t, name, variables, func(url string) []option.RequestOption {
			config := aws.Config{Region: region, Credentials: credentials.StaticCredentialsProvider{Value: awsKeys}}
			return []option.RequestOption{bedrock.WithConfig(config), option.WithBaseURL(url)}
		})
	}
}

func compareMessages(t *testing.T, name string, variables map[string]string, options func(url string) []option.RequestOption) {
	_, id, _ := strings.Cut(name, "/")
	compare(t, name, "", "Two files.", variables, func(url string) {
		messages := anthropic.NewMessageService(options(url)...)
		params := anthropic.MessageNewParams{
			Model: anthropic.Model(id), MaxTokens: limit,
			System:       []anthropic.TextBlockParam{{Text: system, CacheControl: anthropic.NewCacheControlEphemeralParam()}},
			Thinking:     anthropic.ThinkingConfigParamUnion{OfAdaptive: &anthropic.ThinkingConfigAdaptiveParam{Display: "summarized"}},
			OutputConfig: anthropic.OutputConfigParam{Effort: anthropic.OutputConfigEffortLow},
			Tools: []anthropic.ToolUnionParam{{OfTool: &anthropic.ToolParam{Name: "read", Description: anthropic.String(description), EagerInputStreaming: anthropic.Bool(true),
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
