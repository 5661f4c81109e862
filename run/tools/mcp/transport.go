package mcp

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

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
			l.resumed.Store(true)
		}
		if request = request.Clone(request.Context()); own != nil && request.URL.Host == own.Host && request.URL.Scheme == own.Scheme {
			for name, value := range config.Headers {
				request.Header.Set(name, string(value))
			}
		}
		response, err := http.DefaultTransport.RoundTrip(request)
		if err == nil {
			l.status.Store(int64(response.StatusCode))
		}
		if err == nil && !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
			response.Body = limitedBody{http.MaxBytesReader(nil, response.Body, MaxMessageBytes)}
		}
		return response, err
	})}
}
