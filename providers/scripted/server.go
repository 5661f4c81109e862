// Package scripted is a model for tests: a server on loopback that speaks every wire format, gives
// the replies that a script tells it to, and refuses the histories and settings that real providers refuse.
package scripted

import (
	"cmp"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/errand/errand/schemas"
)

// OutputTokens is what every reply reports as its size.
const OutputTokens = 20

// Reply is what the model answers.
type Reply struct {
	Text string `json:"text,omitempty"`
	// Reasoning is signed, and later requests must send it back unchanged.
	Reasoning string `json:"reasoning,omitempty"`
	Calls     []Call `json:"calls,omitempty"`

	// Status, if set and not 200, makes the reply an error whose message is Text.
	Status  int               `json:"status,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	// Body is sent as it is, in place of the error or the stream.
	Body string `json:"body,omitempty"`

	// Truncated ends the reply as the output limit would.
	Truncated bool `json:"truncated,omitempty"`
	Refusal   bool `json:"refusal,omitempty"`
	// Cut closes the stream before its closing events. In a message batch, it drops the answer to the submission.
	Cut bool `json:"cut,omitempty"`
	// Stall sends only pings in place of the closing events, until the client leaves.
	Stall bool `json:"stall,omitempty"`
	// Delay comes before the first byte, and Pace between events.
	Delay schemas.Duration `json:"delay,omitempty"`
	Pace  schemas.Duration `json:"pace,omitempty"`

	NoUsage bool `json:"no_usage,omitempty"`
	// InputTokens is the count to report; if 0, a quarter of the request's bytes.
	InputTokens int `json:"input_tokens,omitempty"`
	// CachedTokens is how many of them were read from the cache.
	CachedTokens int `json:"cached_tokens,omitempty"`
	// Tier is the service tier that the reply reports. In a message batch it is batch.
	Tier string `json:"tier,omitempty"`
}

// Call is a tool call.
type Call struct {
	Name string `json:"name"`
	// Arguments is sent as JSON, or as it is if it is a string.
	Arguments any `json:"arguments,omitempty"`
}

// Calling returns a reply that makes one call.
func Calling(name string, arguments any) Reply { return Reply{Calls: []Call{{name, arguments}}} }

// Play returns a script that gives the replies in order, and then says "All done."
func Play(replies ...Reply) func(*Request) Reply {
	return func(request *Request) Reply {
		if request.Index < len(replies) {
			return replies[request.Index]
		}
		return Reply{Text: "All done."}
	}
}

// Options are the ways to vary a Server.
type Options struct {
	// TLS serves HTTPS and HTTP/2, with the certificate that CertificatePEM returns.
	TLS bool
	// Forget keeps no requests and checks no histories, for load tests.
	Forget bool
}

// Server is a running scripted model. The script may be called concurrently.
type Server struct {
	// URL is the base URL for anthropic and gemini. Others may add /v1.
	URL string

	server  *httptest.Server
	script  func(*Request) Reply
	forget  bool
	closing chan struct{}
	close   sync.Once

	mutex    sync.Mutex
	count    int
	requests []*Request
	rejected []string
	batches  []*batch
}

// Start serves a script over HTTP.
func Start(script func(*Request) Reply) *Server { return StartWith(script, Options{}) }

// StartWith serves a script as the options say.
func StartWith(script func(*Request) Reply, options Options) *Server {
	s := &Server{script: script, forget: options.Forget, closing: make(chan struct{})}
	s.server = httptest.NewUnstartedServer(s)
	if options.TLS {
		s.server.EnableHTTP2 = true
		s.server.StartTLS()
	} else {
		s.server.Start()
	}
	s.URL = s.server.URL
	return s
}

// Close ends the server and its stalled replies.
func (s *Server) Close() {
	s.close.Do(func() {
		close(s.closing)
		s.server.Close()
	})
}

// CertificatePEM returns what a client must trust, as SSL_CERT_FILE takes it.
func (s *Server) CertificatePEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.server.Certificate().Raw})
}

// Requests returns the requests that reached the script.
func (s *Server) Requests() []*Request {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.requests)
}

// Rejected returns why each refused request was refused.
func (s *Server) Rejected() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.rejected)
}

func wireOf(path string) string {
	switch {
	case strings.HasSuffix(path, "/messages"), strings.HasSuffix(path, ":streamRawPredict"), strings.HasSuffix(path, bedrockSuffix):
		return "anthropic"
	case strings.HasSuffix(path, "/chat/completions"):
		return "openai"
	case strings.HasSuffix(path, "/responses"):
		return "responses"
	case strings.HasSuffix(path, ":streamGenerateContent"):
		return "gemini"
	}
	return ""
}

// ServeHTTP answers one request. A GET of the list of models names one, called scripted.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // A broken body is refused below, as invalid JSON.
	request := &Request{Wire: wireOf(r.URL.Path), Path: r.URL.RequestURI(), Header: r.Header, Body: body}
	switch {
	case r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/models"):
		fmt.Fprint(w, `{"data":[{"id":"scripted"}],"models":[{"name":"models/scripted"}]}`)
	case strings.HasPrefix(r.URL.Path, batchesPath):
		s.serveBatches(w, r, body)
	case request.Wire == "":
		s.send(w, r, request, Reply{Status: http.StatusNotFound, Text: "no such path"})
	default:
		s.send(w, r, request, s.answer(request))
	}
}

func (s *Server) answer(request *Request) Reply {
	fault := ""
	if !s.forget {
		fault = request.fault()
	}
	s.mutex.Lock()
	if fault != "" {
		defer s.mutex.Unlock()
		s.rejected = append(s.rejected, fault)
		return Reply{Status: http.StatusBadRequest, Text: fault}
	}
	request.Index = s.count
	s.count++
	if !s.forget {
		s.requests = append(s.requests, request)
	}
	s.mutex.Unlock()
	return s.script(request)
}

func (s *Server) send(w http.ResponseWriter, r *http.Request, request *Request, reply Reply) {
	// pause reports whether the client is still there after a wait.
	pause := func(delay time.Duration) bool {
		select {
		case <-time.After(delay):
			return true
		case <-r.Context().Done():
		case <-s.closing:
		}
		return false
	}
	if reply.Delay > 0 && !pause(time.Duration(reply.Delay)) {
		return
	}
	status := cmp.Or(reply.Status, http.StatusOK)
	w.Header().Set("Content-Type", "text/event-stream")
	if request.viaBedrock() {
		w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
	}
	if status != http.StatusOK {
		w.Header().Set("Content-Type", "application/json")
		message := cmp.Or(reply.Text, http.StatusText(status))
		reply.Body = cmp.Or(reply.Body, encode(object{"type": "error", "error": object{"message": message, "code": status}}))
	}
	for name, value := range reply.Headers {
		w.Header().Set(name, value)
	}
	w.WriteHeader(status)
	frames := []string{reply.Body}
	if reply.Body == "" {
		frames = reply.frames(request, !s.forget)
	}
	flush := http.NewResponseController(w).Flush
	for _, frame := range frames {
		_, _ = io.WriteString(w, frame) // A client may leave at any time.
		if reply.Pace > 0 && (flush() != nil || !pause(time.Duration(reply.Pace))) {
			return
		}
	}
	for reply.Stall && flush() == nil && pause(20*time.Millisecond) {
		fmt.Fprint(w, "event: ping\ndata: {\"type\":\"ping\"}\n\n")
	}
}

type object = map[string]any

func encode(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Errorf("a scripted reply cannot be encoded: %w", err))
	}
	return string(data)
}
