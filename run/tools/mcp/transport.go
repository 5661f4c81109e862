package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/schemas"
)

// MaxMessageBytes is the size of the largest message on any transport.
const MaxMessageBytes = 64 << 20

var errTooLarge = fmt.Errorf("a message is over the limit of %d MB", MaxMessageBytes>>20)

// limitedBody names the limit, because net/http's own error would blame the request.
type limitedBody struct{ io.ReadCloser }

func (b limitedBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		err = errTooLarge
	}
	return n, err
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// httpClient sends a server's headers to its own address only, and tells the link of a broken stream or a refusal.
func httpClient(config schemas.MCPServer, l *link) *http.Client {
	own, _ := url.Parse(config.URL) // the transport reports a bad one
	return &http.Client{Transport: roundTripper(func(request *http.Request) (*http.Response, error) {
		if request.Header.Get("Last-Event-ID") != "" {
			l.resumed.Add(1)
		}
		request = request.Clone(request.Context())
		if own != nil && request.URL.Host == own.Host && request.URL.Scheme == own.Scheme {
			for name, value := range config.Headers {
				request.Header.Set(name, string(value))
			}
		}
		response, err := http.DefaultTransport.RoundTrip(request)
		if err == nil {
			l.status.Store(int64(response.StatusCode))
			markExpiry(request, response)
		}
		if err == nil && !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
			response.Body = limitedBody{http.MaxBytesReader(nil, response.Body, MaxMessageBytes)}
		}
		return response, err
	})}
}

// markExpiry turns each way of saying that a session is gone into a bare 404, the only one that the SDK takes for it.
// Servers add an error of JSON-RPC's, and many answer 400.
func markExpiry(request *http.Request, response *http.Response) {
	status := response.StatusCode
	if request.Header.Get("Mcp-Session-Id") == "" ||
		status != http.StatusNotFound && status != http.StatusBadRequest && status != http.StatusGone {
		return
	}
	const maxErrorBytes = 64 << 10
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // The status says enough without it.
	response.Body.Close()
	if status != http.StatusBadRequest || expiredSession().Match(body) {
		response.StatusCode, body = http.StatusNotFound, nil
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
}

var expiredSession = lazy.Regexp(`(?i)(no valid|invalid|unknown|expired)[a-z ]* session\b|` +
	`\bsession( id)? (has |is |was )?(not found|expired)|server not initialized`)
