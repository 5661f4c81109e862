package wire

import (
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
