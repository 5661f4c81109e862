package acp

import (
	"cmp"
	"context"
	"path/filepath"
	"sync"
	"sync/atomic"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/schemas"
)

// session is one of the client's conversations.
type session struct {
	server  *server
	id      sdk.SessionId
	record  stored
	options run.Options
	folder
	view *view
	// working is true during a job.
	working atomic.Bool

	life context.Context
	end  context.CancelFunc
	// busy is held by the one request that may use core and the fields beside it.
	busy chan struct{}
	// core is nil until the project is trusted. It is set with mu held too.
	core       *run.Session
	applied    choices
	advertised []command
	title      string

	mu     sync.Mutex
	chosen choices
	models []schemas.Profile
	// cancelPrompt is set while a prompt runs.
	cancelPrompt context.CancelFunc
}

// folder is a workspace, as the editor spells it and with its links resolved.
type folder struct{ cwd, dir string }

// editorPath returns the absolute path by which the editor knows a file.
func (f folder) editorPath(path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(f.dir, path)
	}
	if below, err := filepath.Rel(f.dir, path); err == nil && filepath.IsLocal(below) {
		return filepath.Join(f.cwd, below)
	}
	return path
}

// shortPath returns a path as people write it: from the workspace, if it is inside.
func (f folder) shortPath(path string) string {
	if below, err := filepath.Rel(f.cwd, f.editorPath(path)); err == nil && filepath.IsLocal(below) {
		return filepath.ToSlash(below)
	}
	return path
}

func (s *server) newSession(cwd string, servers []sdk.McpServer) (_ *session, err error) {
	if !filepath.IsAbs(cwd) {
		return nil, errRelative(cwd)
	}
	n := &session{server: s, options: s.options, busy: make(chan struct{}, 1)}
	n.cwd = filepath.Clean(cwd)
	if n.dir, err = config.ResolveDir(cwd); err != nil {
		return nil, badRequest("%v", err)
	}
	n.options.MCPServers, err = forwarded(servers)
	return n, err
}

// start opens the session, unless its project needs trust. That is asked with the first request that
// needs the settings, since a client drops a question about a session that it has not been told of.
func (s *session) start(ctx context.Context, record stored) error {
	s.id, s.record, s.title = sdk.SessionId(record.ID), record, titleOf(record.Session)
	s.life, s.end = context.WithCancel(context.Background())
	s.view = newView(s.server, s.id, s.folder)
	o := &s.options
	o.Dir, o.Store, o.Flags.Resume = s.dir, record.store, record.ID
	o.OnEvent, o.Approver, o.Files, o.GoOn = s.view.show, s.approve, s.buffers(), "send another message to go on"

	needsTrust := false
	err := s.open(ctx, func(string, []string) bool {
		needsTrust = true
		return false
	})
	if needsTrust {
		return nil
	}
	return err
}

func (s *session) open(ctx context.Context, askTrust func(dir string, needs []string) bool) error {
	options := s.options
	options.AskTrust = askTrust
	state, err := s.record.store.State(ctx, s.record.ID)
	if err != nil {
		return err
	}
	core, err := run.Open(ctx, options)
	if err != nil {
		return err
	}
	// The conversation's own model beats the server's default, if it can still be used.
	if state.Model != "" {
		if _, err := core.SetModel(state.Model); err == nil {
			core.SetThinking(state.Thinking)
		}
	}
	if err := core.Prepare(ctx); err != nil {
		core.Close()
		return masked(core, err)
	}
	info := core.Info()
	profile, _ := core.Profile("") // A prompt says why there is no model, and the user can still choose one.
	s.applied = choices{model: profile.Ref, thinking: info.Thinking, mode: info.Mode}
	s.view.attach(core.Workspace().Masker().Mask, info.Usage.Tokens)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.core, s.models = core, core.Settings().Models
	s.chosen = choices{model: profile.Ref, thinking: info.Thinking, mode: cmp.Or(s.chosen.mode, info.Mode)}
	s.offer(profile)
	return nil
}

// masked hides the session's secrets in an error.
func masked(core *run.Session, err error) error { return core.Workspace().Masker().MaskError(err) }

// hold gives a request the session to itself, and a context that also ends when the session closes.
func (s *session) hold(ctx context.Context, work func(context.Context, context.CancelFunc) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	select {
	case s.busy <- struct{}{}:
		defer func() { <-s.busy }()
		if ctx.Err() == nil && s.life.Err() == nil {
			return work(ctx, cancel)
		}
	case <-ctx.Done():
	}
	return errCancelled
}

var errCancelled = &schemas.Error{Status: schemas.Interrupted, Code: "cancelled", Message: "the request was cancelled"}

// ready opens a session that is waiting for trust, by asking for it.
func (s *session) ready(ctx context.Context) error {
	if s.core != nil {
		return nil
	}
	if err := s.open(ctx, func(dir string, needs []string) bool { return s.askTrust(ctx, dir, needs) }); err != nil {
		return err
	}
	s.showChoices()
	s.showContextUse()
	return nil
}

// greet tells the client what it did not get with its reply.
func (s *session) greet() {
	_ = s.hold(s.life, func(ctx context.Context, _ context.CancelFunc) error { // A closed session needs no greeting.
		s.advertise(ctx)
		if s.core != nil && s.core.Info().Messages > 0 {
			s.showContextUse()
		}
		return nil
	})
}

// showContextUse tells the client how full the context is, when no reply has just counted it.
func (s *session) showContextUse() { s.view.showUsage(s.core.ContextTokens()) }

// showTitle tells the client of a title that has changed.
func (s *session) showTitle() {
	if title := titleOf(s.core.Info().Session); title != s.title {
		s.title = title
		s.view.send(sdk.SessionUpdate{SessionInfoUpdate: &sdk.SessionSessionInfoUpdate{Title: sdk.PatchSet(title)}})
	}
}

// close stops the prompt in progress, and ends every process that the session started.
func (s *session) close() {
	s.end()
	s.busy <- struct{}{}
	defer func() { <-s.busy }()
	if s.core == nil {
		return
	}
	s.mu.Lock()
	core := s.core
	s.core = nil
	s.mu.Unlock()
	if err := core.Close(); err != nil {
		s.server.log.Warn("acp_close_failed", "text", masked(core, err).Error(), "session_id", s.id, "cwd", s.dir)
	}
}
