package wire

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/errand/errand/providers"
)

// BadReply reports a reply that is broken in a way that another try may not be.
func BadReply(format string, args ...any) *providers.Error {
	return &providers.Error{Failure: providers.BadReply, Retryable: true, Message: fmt.Sprintf(format, args...), Hint: hintLater}
}

// NotAStream reports a reply with status 200 that is something else than was asked for, as it would be on another try.
func NotAStream(start []byte) *providers.Error {
	what, hint := "text", hintBaseURL
	switch text := strings.TrimLeft(string(start), leadingBlanks); {
	case strings.HasPrefix(text, "<"):
		what = "a web page"
	case strings.HasPrefix(text, "{") || strings.HasPrefix(text, "["):
		what, hint = "plain JSON", "check the base URL and the model's type, and that the server or its gateway can stream"
	}
	return &providers.Error{Failure: providers.BadReply, HTTPStatus: http.StatusOK, Hint: hint,
		Message: fmt.Sprintf("the server answered with %s, not a stream of events: %s", what, excerpt(string(start)))}
}

// Broken explains an error of the connection.
func (e *Endpoint) Broken(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // its own text repeats the URL, whose query may hold a key
	}
	failure := &providers.Error{Failure: providers.Network, Retryable: true,
		Message: fmt.Sprintf("the connection to %s failed: %v", e.URL.Host, err),
		Hint:    "check the base URL, that the server is running, and HTTPS_PROXY if you need a proxy"}
	if operation, ok := errors.AsType[*net.OpError](err); ok {
		failure.Unreached = operation.Op == "dial" || operation.Op == "proxyconnect"
	}
	_, redirected := errors.AsType[*redirectError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case redirected || errors.Is(err, http.ErrSchemeMismatch):
		failure.Failure, failure.Retryable, failure.Hint = providers.BadRequest, false, "set the base URL to the server's real address"
	case untrusted:
		failure.Retryable, failure.Hint = false, "if you trust this server, name its authority's certificate in SSL_CERT_FILE"
	case errors.Is(err, bufio.ErrTooLong):
		return &providers.Error{Failure: providers.BadReply, Message: fmt.Sprintf("the stream holds an event of more than %d MiB", maxEvent>>20)}
	}
	return failure
}

// errorBody is what an error body says, whichever envelope it came in.
type errorBody struct {
	messages []string
	// labels are its codes, types and reasons, in lower case.
	labels []string
	status int
	delay  time.Duration
}

func (c *errorBody) collect(key string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range []string{"message", "msg", "error", "error_description", "errors", "detail", "details", "metadata", "raw", "violations",
			"code", "status", "status_code", "type", "reason", "error_type", "quotaId", "retryDelay", "resets_in_seconds"} {
			c.collect(key, value[key])
		}
	case []any:
		for _, item := range value {
			c.collect(key, item)
		}
	case float64:
		switch {
		case key == "resets_in_seconds":
			c.delay = seconds(value)
		case 400 <= value && value < 600:
			c.status = int(value)
		default:
			c.labels = append(c.labels, strconv.Itoa(int(value)))
		}
	case string:
		switch key {
		case "retryDelay":
			c.delay, _ = time.ParseDuration(value)
		case "message", "msg", "error", "error_description", "errors", "detail", "details", "raw":
			if value != "" && !slices.Contains(c.messages, value) {
				c.messages = append(c.messages, value)
			}
		default:
			c.labels = append(c.labels, strings.ToLower(value))
		}
	}
}

func (c *errorBody) labelled(labels ...string) bool {
	return slices.ContainsFunc(labels, func(label string) bool { return slices.Contains(c.labels, label) })
}

func (c *errorBody) says(fragments ...string) bool {
	return Mentions(strings.Join(c.messages, " "), fragments...)
}

// Mentions reports whether text holds one of the lower-case fragments, in any letter case.
func Mentions(text string, fragments ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(fragments, func(fragment string) bool { return strings.Contains(text, fragment) })
}

func (c *errorBody) overflow() bool {
	return c.labelled("context_length_exceeded", "exceed_context_size_error", "request_too_large", "1261", "5021") ||
		c.says("prompt is too long", "prompt too long", "input is too long", "exceeds the context window", "maximum context length",
			"exceeds the maximum number of tokens", "reduce the length of the messages", "maximum prompt length",
			"too large for model with", "prompt exceeds max length", "exceeds the available context size",
			"context size has been exceeded", "context window limit", "exceed context limit")
}

// outOfQuota is true of credit and daily allowances. Gemini words its limits per minute as quota too.
func (c *errorBody) outOfQuota() bool {
	return c.labelled("insufficient_quota", "billing_error", "billing_hard_limit_reached", "usage_limit_reached", "1113", "1310", "3036") ||
		c.says("credit balance is too low", "insufficient balance", "insufficient credits", "specified api usage limits", "spend limit", "spending limit") ||
		Mentions(strings.Join(c.labels, " "), "perday")
}

// impliedStatus is the HTTP status that an error inside a stream stands for.
func (c *errorBody) impliedStatus() int {
	switch {
	case c.status != 0:
		return c.status
	case c.labelled("rate_limit_error", "rate_limit_exceeded", "too_many_requests", "resource_exhausted"):
		return http.StatusTooManyRequests
	case c.labelled("authentication_error", "permission_error", "invalid_api_key"):
		return http.StatusUnauthorized
	case c.labelled("invalid_request_error", "invalid_prompt"):
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}

func (c *errorBody) failure(status int, delayed bool) providers.Failure {
	switch {
	case c.outOfQuota() || status == http.StatusPaymentRequired && !delayed:
		return providers.Quota
	case status == http.StatusTooManyRequests || status == http.StatusPaymentRequired:
		return providers.RateLimit
	case c.overflow() || status == http.StatusRequestEntityTooLarge:
		return providers.ContextOverflow
	case status == http.StatusUnauthorized || status == http.StatusForbidden ||
		c.labelled("api_key_invalid") || c.says("incorrect api key", "api key not valid", "invalid api key"):
		return providers.Auth
	case c.labelled("tool_use_failed", "output_parse_failed"):
		return providers.BadReply
	case c.labelled("model_not_found") || status == http.StatusNotFound && c.says("model"):
		return providers.UnknownModel
	case status >= 498 && !c.says("--jinja", "input is not supported") || status == http.StatusRequestTimeout || status == http.StatusConflict:
		return providers.Unavailable
	}
	return providers.BadRequest
}

const (
	hintLater    = "try again later, or name another model with --fallback"
	hintOverflow = "give the model less to read, set the profile's context_window to the real size, or use a model with a larger window"
	hintBaseURL  = "check the base URL: it ends in /v1 for openai and responses, and has no version for anthropic and gemini"
	// HintTextCalls is for a server that does not turn what its model writes into calls.
	HintTextCalls = "turn on tool calling in the server, or set supports_tool_calling: false in the model's profile"
)

func (c *errorBody) hint(failure providers.Failure, status int) string {
	switch {
	case failure == providers.Auth:
		return "check the key"
	case failure == providers.Quota:
		return "add credit or wait for the quota to reset, or name another model with --fallback"
	case failure == providers.ContextOverflow:
		return hintOverflow
	case failure == providers.UnknownModel:
		return "errand model list --remote shows the provider's models"
	case failure != providers.BadRequest:
		return hintLater
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed:
		return hintBaseURL
	case c.says("not support tools", "--jinja", "--enable-auto-tool-choice"):
		return HintTextCalls
	}
	return "check the model's id, type and generationParams"
}

// Classify reads an error response. Status 200 stands for an error inside a stream.
func Classify(status int, header http.Header, body []byte) *providers.Error {
	var c errorBody
	var document any
	if json.Unmarshal(body, &document) == nil {
		c.collect("error", document)
	}
	if len(c.messages) == 0 {
		c.messages = []string{cmp.Or(strings.TrimSpace(string(body)), http.StatusText(status))}
	}
	text := excerpt(strings.Join(c.messages, ": "))
	failure := &providers.Error{HTTPStatus: status, Message: fmt.Sprintf("the provider answered %d: %s", status, text)}
	if status == http.StatusOK {
		status, failure.Message = c.impliedStatus(), "the provider failed in mid-reply: "+text
	}
	failure.RetryAfter = max(0, cmp.Or(retryAfter(header), c.delay))
	failure.Failure = c.failure(status, failure.RetryAfter > 0)
	failure.Hint = c.hint(failure.Failure, status)
	switch failure.Failure {
	case providers.RateLimit:
		failure.RetryAfter = cmp.Or(failure.RetryAfter, delayInText(text), limitReset(header))
		fallthrough
	case providers.Unavailable, providers.BadReply:
		failure.Retryable = header.Get("X-Should-Retry") != "false"
	case providers.BadRequest:
		failure.Retryable = header.Get("X-Should-Retry") == "true"
	case providers.Quota:
		if failure.RetryAfter > 0 {
			failure.Message += fmt.Sprintf(" (it resets in %s)", failure.RetryAfter.Round(time.Second))
		}
	}
	return failure
}

// StreamError reads an error that came after status 200.
func StreamError(data []byte) *providers.Error { return Classify(http.StatusOK, nil, data) }

// errorIn returns the error that data holds, if it is a JSON object with one.
func errorIn(data []byte) *providers.Error {
	var envelope struct{ Error json.RawMessage }
	if json.Unmarshal(data, &envelope) != nil || !Present(envelope.Error) {
		return nil
	}
	return StreamError(data)
}

func seconds(count float64) time.Duration {
	const year = 365 * 24 * 3600
	return time.Duration(min(count, year) * float64(time.Second))
}

func retryAfter(header http.Header) time.Duration {
	if count, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil && count > 0 {
		return seconds(count / 1000)
	}
	if count, err := strconv.ParseFloat(header.Get("Retry-After"), 64); err == nil && count > 0 {
		return seconds(count)
	}
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return time.Until(date)
	}
	return 0
}

// limitReset returns when the last of the limits that are used up resets.
func limitReset(header http.Header) (wait time.Duration) {
	for name := range header {
		remaining := header.Get(strings.Replace(name, "Reset", "Remaining", 1))
		if !strings.Contains(name, "Ratelimit") || !strings.Contains(name, "Reset") || remaining != "0" && remaining != "" {
			continue
		}
		if delay, err := time.ParseDuration(header.Get(name)); err == nil {
			wait = max(wait, delay)
		} else if date, err := time.Parse(time.RFC3339, header.Get(name)); err == nil {
			wait = max(wait, time.Until(date))
		}
	}
	return wait
}

var delayPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:try again|retry) in ((?:[0-9.]+(?:ms|h|m|s))+)`)
})

func delayInText(text string) (delay time.Duration) {
	if match := delayPattern().FindStringSubmatch(text); match != nil {
		delay, _ = time.ParseDuration(match[1])
	}
	return delay
}

// excerpt makes a server's text fit one line of an error.
func excerpt(text string) string {
	const limit = 1000
	if len(text) > limit {
		// Cutting between words never leaves half of a secret, which masking would miss.
		text = text[:max(0, strings.LastIndexAny(text[:limit], " \n\t,\""))] + " ..."
	}
	return strings.ToValidUTF8(strings.Join(strings.Fields(text), " "), "?")
}
