package wire

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/providers"
)

func TestClassify(t *testing.T) {
	for _, test := range []struct {
		status    int
		body      string
		want      providers.Failure
		retryable bool
	}{
		{401, `{"detail":"Unauthorized"}`, providers.Auth, false},
		{400, `{"error":"Incorrect API key provided."}`, providers.Auth, false},
		{400, `[{"error":{"message":"No.","details":[{"reason":"API_KEY_INVALID"}]}}]`, providers.Auth, false},
		{400, `{"error":{"message":"Your credit balance is too low"}}`, providers.Quota, false},
		{429, `{"error":{"code":"subscription_sharing_usage_limit_exceeded"}}`, providers.Quota, false},
		{200, `{"code":"invalid_image","message":"No."}`, providers.BadRequest, false},
		{200, `{"code":"data_residency_mismatch","message":"No."}`, providers.BadRequest, false},
		{200, `{"type":"throttlingException","message":"Too many tokens, please wait."}`, providers.RateLimit, true},
		{429, `{"error":{"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}}`, providers.Quota, false},
		{429, `{"error":{"message":"Your account is suspended","type":"exceeded_current_quota_error"}}`, providers.Quota, false},
		{429, `{"error":{"code":"credit_balance_exhausted"}}`, providers.Quota, false},
		{400, `{"error":{"message":"You have reached your specified workspace API usage limits."}}`, providers.Quota, false},
		{429, `{"message":"Too many tokens per day, please wait before trying again."}`, providers.Quota, false},
		{429, `{"message":"Limit on requests per day reached. Please try again in 8s."}`, providers.RateLimit, true},
		{400, `{"error":{"message":"anthropic-workspace-id is required"}}`, providers.Auth, false},
		{200, `{"error":{"type":"not_found_error","message":"model: gone"}}`, providers.UnknownModel, false},
		{424, `{"message":"The stream failed."}`, providers.Unavailable, true},
		{402, `{}`, providers.Quota, false},
		{429, `{"error":{"code":"insufficient_quota"}}`, providers.Quota, false},
		{429, `{"error":{"code":"1113"}}`, providers.Quota, false},
		{429, `{"errors":[{"code":3036}]}`, providers.Quota, false},
		{429, `{"error":{"details":[{"violations":[{"quotaId":"RequestsPerDayPerProject"}]}]}}`, providers.Quota, false},
		{429, `{"error":{"message":"You exceeded your current quota"}}`, providers.RateLimit, true},
		{404, `{"error":{"message":"model: nope"}}`, providers.UnknownModel, false},
		{404, `Not Found`, providers.BadRequest, false},
		{413, ``, providers.ContextOverflow, false},
		{400, `{"error":{"message":"Provider returned error","metadata":{"raw":"Prompt is too long"}}}`, providers.ContextOverflow, false},
		{500, `{"error":{"message":"Context size has been exceeded."}}`, providers.ContextOverflow, false},
		{500, `{"error":{"message":"tools param requires --jinja flag"}}`, providers.BadRequest, false},
		{502, `<html>Bad gateway</html>`, providers.Unavailable, true},
		{498, ``, providers.Unavailable, true},
		{408, ``, providers.Unavailable, true},
		{200, `{"type":"error","code":"insufficient_quota","message":"Pay."}`, providers.Quota, false},
		{200, `{"error":{"type":"rate_limit_error"}}`, providers.RateLimit, true},
		{200, `{"error":{"type":"invalid_request_error","code":"tool_use_failed"}}`, providers.BadReply, true},
		{200, `{"error":{"code":400,"message":"Bad."}}`, providers.BadRequest, false},
	} {
		got := Classify(test.status, nil, []byte(test.body))
		if got.Failure != test.want || got.Retryable != test.retryable || got.Hint == "" {
			t.Errorf("%d %s: got %#v, want %s", test.status, test.body, got, test.want)
		}
	}
	if Classify(500, http.Header{"X-Should-Retry": {"false"}}, nil).Retryable || !Classify(400, http.Header{"X-Should-Retry": {"true"}}, nil).Retryable {
		t.Error("X-Should-Retry was not obeyed")
	}
}

func TestEveryFormOfDelay(t *testing.T) {
	later := time.Now().Add(time.Hour)
	for _, test := range []struct {
		header http.Header
		body   string
	}{
		{header: http.Header{"Retry-After": {"3600"}, "Retry-After-Ms": {"0"}}},
		{header: http.Header{"Retry-After": {"1"}, "Retry-After-Ms": {"3600000"}}},
		{header: http.Header{"Retry-After": {later.UTC().Format(http.TimeFormat)}}},
		{header: http.Header{"X-Ratelimit-Reset-Tokens": {"1h"}, "X-Ratelimit-Reset-Requests": {"9h"}, "X-Ratelimit-Remaining-Requests": {"5"}}},
		{header: http.Header{"Anthropic-Ratelimit-Tokens-Reset": {later.Format(time.RFC3339)}, "Anthropic-Ratelimit-Tokens-Remaining": {"0"}}},
		{body: `{"error":{"details":[{"retryDelay":"3600s"}]}}`},
		{body: `{"error":{"message":"Please try again in 59m59.5s."}}`},
	} {
		if got := Classify(429, test.header, []byte(test.body)).RetryAfter; got.Round(10*time.Minute) != time.Hour {
			t.Errorf("%v %s: got %s, want an hour", test.header, test.body, got)
		}
	}
}

func FuzzClassify(f *testing.F) {
	f.Add(`{"error":{"message":"x","resets_in_seconds":-1e300}}`, "NaN")
	f.Add(strings.Repeat("é", 5000), "1e300")
	f.Fuzz(func(t *testing.T, body, delay string) {
		got := Classify(429, http.Header{"Retry-After": {delay}}, []byte(body))
		if got.RetryAfter < 0 || len(got.Message) > 1200 || strings.Contains(got.Message, "\n") {
			t.Errorf("got %#v", got)
		}
	})
}

func TestWordings(t *testing.T) {
	for want, messages := range map[providers.Failure][]string{
		providers.ContextOverflow: {
			"prompt is too long: 210000 tokens > 200000 maximum", "Input is too long for requested model.", "Your input exceeds the context window of this model.",
			"This model's maximum context length is 8192 tokens. However, you requested 9000 tokens", "Prompt exceeds max length",
			"The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).", "Please reduce the length of the messages or completion.",
			"This model's maximum prompt length is 131072 but the request contains 150000 tokens.", "the request exceeds the available context size",
			"You passed 8193 input tokens and requested 0 output tokens. However, the model's context length is only 8192 tokens.",
			"The input (9000 tokens) is longer than the model's context length (8192 tokens).", "Input tokens exceed the configured limit of 272000 tokens.",
			"Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4097.", "Current length is 9000 while limit is 8192",
			"input length and `max_tokens` exceed context limit: 190000 + 64000 > 200000", "Your request exceeded model token limit: 262144",
			"Trying to keep the first 9000 tokens when context the overflows. However, the model is loaded with context length of only 4096 tokens",
			"litellm.ContextWindowExceededError: no", "Too many tokens in the request", "Input too long: 9000 input tokens, limit is 8192 for this model",
			"Invalid 'input[3].output': string too long. Expected a string with maximum length 10485760", "too large for model with 32768 maximum context length",
			"Request payload size exceeds the limit: 20971520 bytes.", "Too many images in request",
		},
		providers.UnknownModel: {
			"The model `gpt-9` does not exist or you do not have access to it.", "Model Not Exist", "Invalid model: mistral-x", "x/y is not a valid model ID",
			"The model `kimi` has been decommissioned and is no longer supported.", "The provided model identifier is invalid.", "Unknown Model, please check the model code.",
			"/chat/completions: Invalid model name passed in model=x.", "model 'qwen' not found, try pulling it first",
		},
		providers.Quota: {
			"Budget has been exceeded! Current cost: 10, Max budget: 10", "Your prepayment credits are depleted.",
			"Your team has either used all available credits or reached its monthly spending limit.", "Insufficient Balance",
		},
		providers.BadRequest: {
			"The maximum tokens you requested exceeds the model limit of 4096", "thinking.budget_tokens: Input should be greater than or equal to 1024",
			"Invalid 'input[3].call_id': string too long. Expected a string with maximum length 64, but got a string with length 80 instead.",
			"messages.0.content.1.image.source.base64: image exceeds 5 MB maximum", "max_tokens: 64000 > 8192, which is the maximum allowed number of output tokens",
			"For this model, temperature is no longer supported", "Unsupported model parameter: top_k",
			"Unsupported parameter: 'temperature' is not supported with this model.", "upstream prompt failed after 3 tokens: context deadline exceeded",
		},
	} {
		for _, message := range messages {
			if got := Classify(400, nil, JSON(Object{"error": Object{"message": message}})); got.Failure != want {
				t.Errorf("%s: got %s, want %s", message, got.Failure, want)
			}
		}
	}
}

func TestHintsNameTheRemedy(t *testing.T) {
	for message, want := range map[string]string{
		"This request must include the anthropic-workspace-id header.":        "ANTHROPIC_CUSTOM_HEADERS",
		"Invocation of model ID m with on-demand throughput isn’t supported.": "put global.",
	} {
		if got := Classify(400, nil, JSON(Object{"message": message})); !strings.Contains(got.Hint, want) {
			t.Errorf("%s: got the hint %q", message, got.Hint)
		}
	}
}

// FuzzRepair checks that no message makes a repair take away what every request needs, or go on for ever.
func FuzzRepair(f *testing.F) {
	f.Add("unknown field 'model' \"thinking\" budget_tokens max_tokens 300 cache_control temperature adaptive")
	f.Add("'low' is not supported; use 'high' or 'max_completion_tokens'")
	f.Fuzz(func(t *testing.T, message string) {
		config := &Config{Repairs: &Repairs{}}
		for range 12 {
			body := Object{"model": "m", "stream": true, "max_tokens": config.Repairs.OutputLimit(9000), "temperature": 1, "reasoning_effort": "low",
				"thinking": Object{"type": "enabled", "budget_tokens": 1024}, "messages": Body{[]byte(`[{"content":[{"text":"hi","cache_control":{}}]}]`)}}
			config.Repairs.apply(body)
			if sent := bytes.Join(body.Body(), nil); !json.Valid(sent) || body["model"] == nil || body["stream"] == nil || !bytes.Contains(sent, []byte(`"hi"`)) {
				t.Fatalf("the body became %s", sent)
			}
			if (&Refusal{Classify(400, nil, []byte(message)), body, config}).Repair() == "" {
				return
			}
		}
		t.Error("the repairs do not end")
	})
}
