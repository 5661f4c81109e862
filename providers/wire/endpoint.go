package wire

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/schemas"
)

const (
	maxEvent     = 32 << 20
	maxStream    = 256 << 20
	maxErrorBody = 64 << 10
	getTimeout   = 30 * time.Second
)

// Endpoint is a server that models are reached through.
type Endpoint struct {
	URL    *url.URL
	Header http.Header
	// Authorize, if set, adds credentials to each request.
	Authorize func(context.Context, http.Header) error
	// Renew, if set, is given the headers of a request whose token was refused, which is then sent once more.
	Renew func(context.Context, http.Header) error
	// RenewOn403 is for a server that answers an expired token with 403, and not with 401.
	RenewOn403 bool
	// Sign, if set, is given each request last, with its body.
	Sign func(*http.Request, Body) error
	// KeyHint says how to fix a refused key.
	KeyHint string
	// Patch, if set, rewrites each request's body.
	Patch func([]byte) ([]byte, error)
	// Timeout bounds one request; 0 is no bound.
	Timeout time.Duration
	// Stall bounds the model's silence. Its first output may take twice as long.
	Stall time.Duration
}

// Stream posts body to path and hands each event's data to read, which fills in draft.
// It returns nil only if the reply is whole.
func (e *Endpoint) Stream(ctx context.Context, path string, header http.Header, body Body, draft *Draft, read func([]byte) error) error {
	ctx, watch := e.Watch(ctx)
	defer watch.Stop()
	response, err := e.Send(ctx, http.MethodPost, path, header, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return e.explain(e.readStream(ctx, response, watch, draft, read), response.Header)
}

func (e *Endpoint) readStream(ctx context.Context, response *http.Response, watch *Watch, draft *Draft, read func([]byte) error) error {
	stream := &sampler{
		source: io.LimitReader(response.Body, maxStream), binary: strings.HasPrefix(response.Header.Get("Content-Type"), awsEventStream),
	}
	// Text among the events is harmless if the reply then ends properly, and else it is the likely cause.
	var stray error
	for event, err := range eventsIn(stream) {
		data := strings.TrimSpace(event.Data)
		switch {
		case err != nil:
			return e.Broken(ctx, err)
		case event.Type == "error" && data != "":
			return StreamError([]byte(data))
		case isKeepAlive(event) || data == Done && stray != nil && draft.Stop == "":
			continue
		case data != Done && data[0] != '{' && !strings.HasSuffix(data, "}"):
			stray = BadReply("the stream holds text in place of an event: %s", excerpt(data))
			continue
		}
		if err := read([]byte(data)); err != nil {
			if providers.Failed(err, providers.BadReply) && stream.foreign() { // a page may have a line that looks like an event
				return NotAStream(stream.head)
			}
			return err
		}
		if draft.Ended {
			watch.silence.Reset(drainTime)
			_, _ = io.Copy(io.Discard, stream) // only the connection's reuse depends on it
			break
		}
		if draft.advanced {
			draft.advanced = false
			watch.Advance()
		}
	}
	if draft.Stop != "" {
		return nil
	}
	if stray != nil && !stream.foreign() {
		return stray
	}
	return stream.unfinished()
}

// Get reads the JSON document at path.
func (e *Endpoint) Get(ctx context.Context, path string, document any) error {
	ctx, cancel := context.WithTimeoutCause(ctx, getTimeout, &providers.Error{Failure: providers.Stalled,
		Message: fmt.Sprintf("%s did not answer within %s", e.URL.Host, getTimeout)})
	defer cancel()
	response, err := e.Send(ctx, http.MethodGet, path, nil, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxEvent))
	if err != nil {
		return e.Broken(ctx, err)
	}
	if err := json.Unmarshal(data, document); err != nil {
		return BadReply("%s did not answer with the JSON expected: %s", e.URL.Host, excerpt(string(data)))
	}
	return nil
}

// Send makes a request for path, which is escaped and may have a query.
func (e *Endpoint) Send(ctx context.Context, method, path string, header http.Header, body Body) (*http.Response, error) {
	path, query, _ := strings.Cut(path, "?")
	address := e.URL.JoinPath(path)
	address.RawQuery = strings.Trim(address.RawQuery+"&"+query, "&")
	return e.Do(ctx, method, address, header, body)
}

// Do makes one request. It returns a response only if its status is 200.
func (e *Endpoint) Do(ctx context.Context, method string, address *url.URL, header http.Header, body Body) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address.String(), nil)
	if err != nil {
		return nil, e.Broken(ctx, err)
	}
	if address.Scheme == "https" {
		startLoadingRoots()
	}
	request.Header.Set("User-Agent", "errand/"+schemas.Version())
	sent, err := e.attach(request, body)
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, header)
	maps.Copy(request.Header, e.Header)
	if e.Authorize != nil {
		err = e.Authorize(ctx, request.Header)
	}
	if err == nil && e.Sign != nil {
		err = e.Sign(request, sent)
	}
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	response, err := Client().Do(request)
	if err != nil {
		return nil, e.Broken(ctx, err)
	}
	if e.Renew != nil && (response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden && e.RenewOn403) {
		response.Body.Close()
		if err := e.Renew(ctx, request.Header); err != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
		once := *e
		once.Renew = nil
		return once.Do(ctx, method, address, header, body)
	}
	if response.StatusCode == http.StatusOK {
		return response, nil
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody)) // the status says enough without it
	return nil, e.explain(Classify(response.StatusCode, response.Header, data), response.Header)
}

// attach gives the request its body, if any, and returns the body as it is sent.
func (e *Endpoint) attach(request *http.Request, body Body) (Body, error) {
	if body == nil {
		return nil, nil
	}
	if e.Patch != nil {
		patched, err := e.Patch(body.Bytes())
		if err != nil {
			return nil, err
		}
		body = Body{patched}
	}
	request.Header.Set("Content-Type", "application/json")
	request.ContentLength = body.size()
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(&bodyReader{rest: body}), nil }
	request.Body, _ = request.GetBody()
	return body, nil
}

// explain adds the key's hint and the request's id to a failure.
func (e *Endpoint) explain(err error, header http.Header) error {
	failure, ok := errors.AsType[*providers.Error](err)
	if !ok {
		return err
	}
	if failure.Hint == hintKey {
		failure.Hint = e.KeyHint
	}
	for _, name := range []string{
		"Request-Id", "X-Request-Id", "X-Amzn-Requestid", "Apim-Request-Id", "X-Goog-Request-Id", "Mistral-Correlation-Id",
		"X-Generation-Id", "X-Litellm-Call-Id", "Cf-Ray",
	} {
		failure.RequestID = cmp.Or(failure.RequestID, excerpt(header.Get(name)))
	}
	return err
}
