package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand/errand/run/internal/parallel"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/schemas"
)

const (
	// handshakeVersion is the last version of the protocol that starts with initialize.
	handshakeVersion = "2025-11-25"
	// closeTimeout is how long a server has to end by itself, or to answer the request that ends its session.
	closeTimeout = 500 * time.Millisecond
)

// link is one connection to a server.
type link struct {
	session *sdk.ClientSession
	process *workspace.Process // nil for a remote server
	done    chan struct{}
	// resumed counts the broken streams that were taken up again. A call that fails after that may still have run.
	resumed atomic.Int64
	// status is that of a remote server's last response.
	status atomic.Int64
}

var errCredentials = errors.New("it wants other credentials than those in its headers")

// connect tries initialize first. Later versions start with server/discover, on which some older servers hang or exit.
func (s *Server) connect(ctx context.Context) (*link, error) {
	link, err := s.connectAs(ctx, handshakeVersion)
	if err != nil && ctx.Err() == nil && (refused(err) || s.Config.Type == "http") {
		if link, err := s.connectAs(ctx, ""); err == nil {
			return link, nil
		}
	}
	return link, err
}

func (s *Server) connectAs(ctx context.Context, version string) (*link, error) {
	l := &link{done: make(chan struct{})}
	transport, err := s.transport(ctx, l)
	if err != nil {
		return nil, err
	}
	client := sdk.NewClient(&sdk.Implementation{Name: "errand", Version: schemas.Version()}, &sdk.ClientOptions{
		// No roots, sampling or elicitation: nobody is there to ask, and a root would override the folders that a server was given.
		Capabilities: &sdk.ClientCapabilities{}, ProgressNotificationHandler: s.sawProgress,
	})
	if l.session, err = client.Connect(ctx, transport, &sdk.ClientSessionOptions{ProtocolVersion: version}); err != nil {
		return nil, l.abandon(ctx, err)
	}
	go func() {
		defer close(l.done)
		_ = l.session.Wait() // the calls in flight get the error
	}()
	return l, nil
}

func (s *Server) transport(ctx context.Context, l *link) (_ sdk.Transport, err error) {
	switch config := s.Config; config.Type {
	case "http":
		return &sdk.StreamableClientTransport{
			Endpoint: config.URL, HTTPClient: httpClient(config, l), MaxEventSize: MaxMessageBytes,
			DisableStandaloneSSE: true, // the tool list is fixed for a session, so nothing on that stream is needed
		}, nil
	case "sse":
		return &sdk.SSEClientTransport{Endpoint: config.URL, HTTPClient: httpClient(config, l), MaxEventSize: MaxMessageBytes}, nil
	}
	program := workspace.Server{Argv: Argv(s.Config)}
	for name, value := range s.Config.Env {
		program.Env = append(program.Env, name+"="+string(value))
	}
	if l.process, err = s.w.Start(ctx, program); err != nil {
		return nil, err
	}
	return &serverPipes{from: l.process.Stdout, to: l.process.Stdin}, nil
}

// Argv returns a server's command with its arguments, which is empty for a remote one.
func Argv(config schemas.MCPServer) []string {
	argv := []string{}
	if config.Command != "" {
		argv = append(argv, config.Command)
	}
	for _, arg := range config.Args {
		argv = append(argv, string(arg))
	}
	return argv
}

// refused reports whether err is the server's own answer.
func refused(err error) bool {
	_, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && !errors.Is(err, sdk.ErrConnectionClosed)
}

// callTool returns when ctx ends even if the request is still being written, to a server that has stopped reading.
func (l *link) callTool(ctx context.Context, params *sdk.CallToolParams) (*sdk.CallToolResult, error) {
	var result *sdk.CallToolResult
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer parallel.Recover(&err)
		result, err = l.session.CallTool(ctx, params)
	}()
	select {
	case <-done:
		return result, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *link) ended() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

func (l *link) unauthorized() bool {
	status := l.status.Load()
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}

// explain adds that the server refused the credentials, or how its process ended and what it last said.
func (l *link) explain(err error) error {
	if l.unauthorized() {
		return fmt.Errorf("%w (HTTP %d: %w)", err, l.status.Load(), errCredentials)
	}
	if l.process == nil {
		return err
	}
	select {
	case <-l.process.Done():
		if exit := l.process.Wait(); exit != nil {
			err = fmt.Errorf("%w (%w)", err, exit)
		}
	case <-time.After(closeTimeout):
	}
	if stderr := strings.TrimSpace(l.process.Stderr()); stderr != "" {
		err = fmt.Errorf("%w; its stderr:\n%s", err, stderr)
	}
	return err
}

// abandon closes a connection that failed to start, and says why it did.
func (l *link) abandon(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	err = l.explain(err)
	if l.process != nil {
		l.process.Close()
	}
	l.close()
	return err
}

func (l *link) close() {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		if l.session != nil {
			l.session.Close()
		}
		if l.process != nil {
			<-l.process.Done()
		}
	}()
	select {
	case <-closed:
	case <-time.After(closeTimeout):
	}
	if l.process != nil {
		l.process.Close()
	}
}
