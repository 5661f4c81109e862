package sdkcheck

import (
	"math"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/option"
	"github.com/google/go-cmp/cmp"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"google.golang.org/genai"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/batches"
	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/providers/vendors"
)

// askEconomy asks once through an SDK, which returns the tier that it reads in the reply, and then as the model name.
// It returns the two requests.
func askEconomy(t *testing.T, name, version string, sdk func(url string) string) (theirs, ours map[string]any) {
	server := scripted.Start(func(*scripted.Request) scripted.Reply {
		return scripted.Reply{Text: "Yes.", Tier: "flex", InputTokens: 1000}
	})
	defer server.Close()
	tier := sdk(server.URL + version)
	profile := must(vendors.Parse(name))
	profile.BaseURL, profile.GenerationParams.MaxGenerationTokens = server.URL+version, limit
	profile.InputCostPerMillion, profile.OutputCostPerMillion = new(2.0), new(0.0)
	model := must(vendors.Open(profile, vendors.Options{
		Getenv: func(name string) string { return keyed[name] }, Economy: &vendors.Economy{Pool: &batches.Pool{}, Journal: batches.NewJournal("")},
	}))
	reply := must(model.Generate(t.Context(), &providers.Request{Messages: []*providers.Message{providers.UserText(prompt)}}, func(providers.Progress) {}))
	if reply.Billing.Tier != tier || reply.Message.Text() != "Yes." || math.Abs(*reply.Usage.CostUSD-0.001) > 1e-9 {
		t.Errorf("the SDK read the tier %q, and errand %+v", tier, reply)
	}
	return essentials(server.Requests()[0]), essentials(server.Requests()[1])
}

func TestMessageBatches(t *testing.T) {
	theirs, ours := askEconomy(t, "anthropic/claude-haiku-4-5", "", func(url string) string {
		service := anthropic.NewMessageBatchService(anthropicoption.WithBaseURL(url), anthropicoption.WithAPIKey(key))
		block := anthropic.NewTextBlock(prompt)
		block.OfText.CacheControl = anthropic.CacheControlEphemeralParam{TTL: anthropic.CacheControlEphemeralTTLTTL1h}
		batch := must(service.New(t.Context(), anthropic.MessageBatchNewParams{Requests: []anthropic.MessageBatchNewParamsRequest{{
			CustomID: "a", Params: anthropic.MessageBatchNewParamsRequestParams{
				Model: "claude-haiku-4-5", MaxTokens: limit, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(block)},
			},
		}}}))
		if listed := must(service.List(t.Context(), anthropic.MessageBatchListParams{})).Data[0]; listed.RequestCounts.Processing != 1 || listed.CreatedAt.IsZero() {
			t.Errorf("the SDK lists %+v", listed)
		}
		for batch.ProcessingStatus != anthropic.MessageBatchProcessingStatusEnded {
			batch = must(service.Get(t.Context(), batch.ID, anthropic.MessageBatchGetParams{}))
		}
		results := service.ResultsStreaming(t.Context(), batch.ID, anthropic.MessageBatchResultsParams{})
		defer results.Close()
		results.Next()
		must(0, results.Err())
		return string(results.Current().Result.Message.Usage.ServiceTier)
	})
	if diff := cmp.Diff(theirs, ours); diff != "" {
		t.Errorf("(-SDK +errand):\n%s", diff)
	}
}

func TestFlex(t *testing.T) {
	same := func(field string) func(theirs, ours map[string]any) {
		return func(theirs, ours map[string]any) {
			tier := func(request map[string]any) any { return request["body"].(map[string]any)[field] }
			if tier(theirs) == nil || tier(theirs) != tier(ours) || theirs["path"] != ours["path"] {
				t.Errorf("the SDK sent %v, and errand %v", theirs, ours)
			}
		}
	}
	same("service_tier")(askEconomy(t, "openai/gpt-5.1", "/v1", func(url string) (tier string) {
		client := openai.NewClient(option.WithBaseURL(url), option.WithAPIKey(key))
		for stream := client.Chat.Completions.NewStreaming(t.Context(), openai.ChatCompletionNewParams{
			Model: "gpt-5.1", ServiceTier: openai.ChatCompletionNewParamsServiceTierFlex, Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(prompt)},
		}); stream.Next(); {
			tier = string(stream.Current().ServiceTier)
		}
		return tier
	}))
	same("service_tier")(askEconomy(t, "responses/gpt-5.1", "/v1", func(url string) (tier string) {
		client := openai.NewClient(option.WithBaseURL(url), option.WithAPIKey(key))
		input := responses.ResponseInputParam{responses.ResponseInputItemParamOfMessage(prompt, responses.EasyInputMessageRoleUser)}
		for stream := client.Responses.NewStreaming(t.Context(), responses.ResponseNewParams{
			Model: "gpt-5.1", ServiceTier: responses.ResponseNewParamsServiceTierFlex, Input: responses.ResponseNewParamsInputUnion{OfInputItemList: input},
		}); stream.Next(); {
			tier = string(stream.Current().Response.ServiceTier)
		}
		return tier
	}))
	same("serviceTier")(askEconomy(t, "gemini/gemini-3.8-flash", "", func(url string) (tier string) {
		options := genai.HTTPOptions{BaseURL: url, APIVersion: "v1beta"}
		client := must(genai.NewClient(t.Context(), &genai.ClientConfig{APIKey: key, Backend: genai.BackendGeminiAPI, HTTPOptions: options}))
		config := &genai.GenerateContentConfig{ServiceTier: genai.ServiceTierFlex}
		for chunk, err := range client.Models.GenerateContentStream(t.Context(), "gemini-3.8-flash", genai.Text(prompt), config) {
			if usage := must(chunk, err).UsageMetadata; usage != nil {
				tier = string(usage.ServiceTier)
			}
		}
		return tier
	}))
}
