package mcp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand/errand/schemas"
)

// MaxMessageBytes is the size of the largest message on any transport.
const MaxMessageBytes = 64 << 20

// Stdio returns the transport over two pipes. It skips lines that are no message, since many programs log to stdout.
func Stdio(from io.Reader, to io.WriteCloser) sdk.Transport {
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, MaxMessageBytes)
	return &sdk.IOTransport{Reader: io.NopCloser(&messages{lines: lines}), Writer: to, MaxLineLength: -1}
}

type messages struct {
	lines  *bufio.Scanner
	unread []byte
}

func (m *messages) Read(into []byte) (int, error) {
	for len(m.unread) == 0 {
		if !m.lines.Scan() {
			if errors.Is(m.lines.Err(), bufio.ErrTooLong) {
				return 0, fmt.Errorf("a message is over the limit of %d MB", MaxMessageBytes>>20)
			}
			return 0, io.EOF
		}
		line := bytes.Trim(m.lines.Bytes(), " \t\uFEFF")
		if bytes.Contains(line, []byte(`"jsonrpc"`)) && isMessage(line) {
			m.unread = append(bytes.Clone(line), '\n')
		}
	}
	n := copy(into, m.unread)
	m.unread = m.unread[n:]
	return n, nil
}

func isMessage(line []byte) bool {
	if line[0] == '[' { // a batch
		return json.Valid(line)
	}
	var message struct{ JSONRPC string }
	return json.Unmarshal(line, &message) == nil && message.JSONRPC == "2.0"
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
			response.Body = http.MaxBytesReader(nil, response.Body, MaxMessageBytes)
		}
		return response, err
	})}
}
