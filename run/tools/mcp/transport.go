package mcp

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/errand/errand/schemas"
)

// MaxMessageBytes is the size of the largest message on any transport.
const MaxMessageBytes = 64 << 20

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
			response.Body = http.MaxBytesReader(nil, response.Body, MaxMessageBytes)
		}
		return response, err
	})}
}
