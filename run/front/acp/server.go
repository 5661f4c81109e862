// Package acp puts errand behind an editor, over the Agent Client Protocol.
//
// Each of the client's sessions is a run.Session, each prompt is a run, and its events become session updates.
package acp

import (
	"context"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/errand/errand/providers/retry"
	"github.com/errand/errand/run"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/parallel"
	"github.com/errand/errand/run/output"
	"github.com/errand/errand/schemas"
)

// drainWait is how long the client has to take its last frames.
const drainWait = 3 * time.Second

// server is the agent's side of one connection.
type server struct {
	options run.Options
	conn    *sdk.AgentSideConnection
	inbox   *inbox
	log     *output.Log
	stores  stores
	offers  atomic.Pointer[sdk.ClientCapabilities]

	mu       sync.Mutex
	sessions map[sdk.SessionId]*session // nil once the server is stopping
}

// Serve answers one client until its input ends or ctx does, and leaves no process behind.
// The options hold for every session, and their budgets for each prompt.
func Serve(ctx context.Context, options run.Options, in io.Reader, out io.Writer) error {
	settings, err := config.Locate(options.Source)
	if err != nil {
		return err
	}
	s := &server{options: options, log: output.OpenLog(settings), sessions: map[sdk.SessionId]*session{}}
	s.options.Gate, s.options.Started, s.options.Flags.NoSession = &retry.Gate{}, time.Time{}, false
	s.stores.path, s.stores.forget = settings.DBPath(options.DBPath), options.Flags.NoSession
	s.offers.Store(&sdk.ClientCapabilities{})

	outbox := newOutbox(out, s.arrived, s.answered)
	fromInbox, toSDK := io.Pipe()
	s.inbox = &inbox{out: outbox}
	s.conn = sdk.NewAgentSideConnection(s, outbox, fromInbox)
	s.conn.SetLogger(slog.New(slog.DiscardHandler)) // The SDK's log would quote prompts.
	s.log.Info("acp_started", "version", schemas.Version())
	s.spawn(func() {
		defer toSDK.Close()
		_ = s.inbox.pump(in, toSDK) // However the input ends, the client is gone.
	})
	select {
	case <-s.conn.Done():
	case <-outbox.abandoned:
	case <-ctx.Done():
	}
	toSDK.Close() // This cancels every request.
	outbox.drain(drainWait)
	s.closeAll()
	s.log.Info("acp_stopped")
	return context.Cause(ctx)
}

// spawn runs work in the background, where a panic is only logged.
func (s *server) spawn(work func()) {
	go func() {
		if err := guard(work); err != nil {
			s.log.Error("acp_panic", "text", err.Error())
		}
	}()
}

func guard(work func()) (err error) {
	defer parallel.Recover(&err)
	work()
	return nil
}

func (s *server) closeAll() {
	s.mu.Lock()
	sessions := s.sessions
	s.sessions = nil
	s.mu.Unlock()
	var closing sync.WaitGroup
	for _, session := range sessions {
		closing.Go(func() { _ = guard(session.close) })
	}
	closing.Wait()
	s.stores.close()
}

func (s *server) arrived(e *exchange) {
	if session, err := s.session(e.SessionID); err == nil && e.Cwd == "" {
		e.Cwd = session.dir
	}
}

func (s *server) answered(e exchange) {
	switch session, err := s.session(e.SessionID); e.Method {
	case sdk.AgentMethodSessionNew, sdk.AgentMethodSessionLoad, sdk.AgentMethodSessionResume, sdk.AgentMethodSessionFork:
		// Only now does the client know the session. It would have dropped an earlier update.
		if err == nil && e.failure == nil {
			s.spawn(session.greet)
		}
	}
	details := []any{"method", shorten(e.Method), "duration_ms", time.Since(e.arrived).Milliseconds()}
	if e.SessionID != "" {
		details = append(details, "session_id", shorten(string(e.SessionID)))
	}
	if e.Cwd != "" {
		details = append(details, "cwd", e.Cwd[:min(len(e.Cwd), 4096)])
	}
	if e.failure != nil {
		details = append(details, "error_code", e.failure.Code)
	}
	s.log.Info("acp_request", details...)
}

// Initialize says what errand can do, and notes what the client can.
func (s *server) Initialize(_ context.Context, request sdk.InitializeRequest) (sdk.InitializeResponse, error) {
	s.offers.Store(&request.ClientCapabilities)
	return sdk.InitializeResponse{
		ProtocolVersion: sdk.ProtocolVersionNumber,
		AgentInfo:       &sdk.Implementation{Name: "errand", Title: new("errand"), Version: schemas.Version()},
		AuthMethods: []sdk.AuthMethod{{Agent: &sdk.AuthMethodAgent{Id: keyMethod, Name: "Use a model's key",
			Description: new("Put a vendor's key, such as ANTHROPIC_API_KEY, in the server's environment, or run errand account login.")}}},
		AgentCapabilities: sdk.AgentCapabilities{
			LoadSession:        true,
			McpCapabilities:    sdk.McpCapabilities{Http: true, Sse: true},
			PromptCapabilities: sdk.PromptCapabilities{Image: true, Audio: true, EmbeddedContext: true},
			SessionCapabilities: sdk.SessionCapabilities{
				List: &sdk.SessionListCapabilities{}, Resume: &sdk.SessionResumeCapabilities{}, Fork: &sdk.SessionForkCapabilities{},
				Close: &sdk.SessionCloseCapabilities{}, Delete: &sdk.SessionDeleteCapabilities{},
			},
		},
	}, nil
}

const keyMethod = "model-key"

// Authenticate checks that the default model has its credentials. It sends nothing, and no session depends on it.
func (s *server) Authenticate(ctx context.Context, request sdk.AuthenticateRequest) (_ sdk.AuthenticateResponse, err error) {
	defer toClientError(&err)
	if request.MethodId != keyMethod {
		return sdk.AuthenticateResponse{}, badRequest("the only way to authenticate is %s", keyMethod)
	}
	return sdk.AuthenticateResponse{}, s.checkModel(ctx)
}

func (s *server) checkModel(ctx context.Context) error {
	options := s.options
	options.Flags.NoSession = true
	core, err := run.Open(ctx, options)
	if err != nil {
		return err
	}
	defer core.Close()
	profile, err := core.Profile("")
	if err == nil {
		_, err = core.Models().Connect(profile)
	}
	return masked(core, err)
}

// Logout is not offered.
func (*server) Logout(context.Context, sdk.LogoutRequest) (sdk.LogoutResponse, error) {
	return sdk.LogoutResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodLogout)
}

// Cancel has nothing left to do: the SDK has ended the context of the session's prompt.
func (*server) Cancel(context.Context, sdk.CancelNotification) error { return nil }
