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
	"strconv"
	"strings"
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
		what, hint = "JSON of another format", "check the base URL and the model's type"
	}
	return &providers.Error{Failure: providers.BadReply, HTTPStatus: http.StatusOK, Hint: hint,
		Message: fmt.Sprintf("the server answered with %s, not a model's reply: %s", what, excerpt(string(start)))}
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

const (
	hintLater    = "try again later, or name another model with --fallback"
	hintOverflow = "give the model less to read, set the profile's context_window to the real size, or use a model with a larger window"
	hintBaseURL  = "check the base URL: it ends in /v1 for openai and responses, and has no version for anthropic and gemini"
	hintKey      = "check the key"
	// HintModelList is for an unknown model.
	HintModelList = "errand model list --remote shows the provider's models"
	// HintTextCalls is for a server that does not turn what its model writes into calls.
	HintTextCalls = "turn on tool calling in the server, or set supports_tool_calling: false in the model's profile"
)

func (c *errorBody) hint(failure providers.Failure, status int) string {
	switch {
	case c.needsWorkspace():
		return "set ANTHROPIC_CUSTOM_HEADERS='anthropic-workspace-id: ID', or use a key that belongs to one workspace"
	case failure == providers.Auth:
		return hintKey
	case failure == providers.Quota:
		return "add credit or wait for the quota to reset, or name another model with --fallback"
	case failure == providers.ContextOverflow:
		return hintOverflow
	case c.says("on-demand throughput isn"):
		return "Bedrock serves this model only through an inference profile, so put global. or a region such as us. before its id"
	case failure == providers.UnknownModel:
		return HintModelList
	case failure != providers.BadRequest:
		return hintLater
	case c.labelled(wrongRegion):
		return "use the base URL of the project's region"
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed:
		return hintBaseURL
	case c.says("not support tools", "--jinja", "--enable-auto-tool-choice"):
		return HintTextCalls
	}
	return "check the model's id, type and generationParams"
}

// Classify reads an error response. Status 200 stands for an error inside a stream.
func Classify(status int, header http.Header, body []byte) *providers.Error {
	c := readErrorBody(status, body)
	text := excerpt(c.summary())
	failure := &providers.Error{
		HTTPStatus: status, Message: fmt.Sprintf("the provider answered %d: %s", status, text), Param: c.param, RequestID: excerpt(c.requestID),
	}
	if status == http.StatusOK {
		status, failure.Message = c.impliedStatus(), "the provider failed in mid-reply: "+text
	}
	failure.RetryAfter = max(0, cmp.Or(retryAfter(header), c.delay))
	failure.Failure = c.failure(status, failure.RetryAfter > 0)
	failure.Hint = c.hint(failure.Failure, status)
	failure.TooLarge = failure.Failure == providers.ContextOverflow && c.tooLarge(status)
	failure.Blocked, failure.NoFallback = c.blocked(), c.blocked() || c.labelled(wrongRegion)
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
	if json.Unmarshal(data, &envelope) != nil || !IsError(envelope.Error) {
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

var delayPattern = pattern(`(?:try again|retry) in ((?:[0-9.]+(?:ms|h|m|s))+)`)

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
