package acp

import (
	"context"
	"path/filepath"
	"strconv"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/schemas"
)

const pageSize = 50

// NewSession starts a conversation.
func (s *server) NewSession(ctx context.Context, request sdk.NewSessionRequest) (_ sdk.NewSessionResponse, err error) {
	defer toClientError(&err)
	session, err := s.startNew(ctx, request.Cwd, request.McpServers, s.stores.create)
	if err != nil {
		return sdk.NewSessionResponse{}, err
	}
	return sdk.NewSessionResponse{SessionId: session.id, ConfigOptions: session.configOptions(), Modes: session.modes()}, nil
}

// UnstableForkSession starts a conversation from where another stands.
func (s *server) UnstableForkSession(
	ctx context.Context, request sdk.UnstableForkSessionRequest,
) (_ sdk.UnstableForkSessionResponse, err error) {
	defer toClientError(&err)
	session, err := s.startNew(ctx, request.Cwd, request.McpServers, func(ctx context.Context, dir string) (stored, error) {
		record, err := s.stores.find(ctx, request.SessionId)
		if err == nil {
			record.Cwd = dir
			record.Session, err = record.store.Fork(ctx, record.Session)
		}
		return record, err
	})
	if err != nil {
		return sdk.UnstableForkSessionResponse{}, err
	}
	return sdk.UnstableForkSessionResponse{SessionId: session.id, ConfigOptions: session.configOptions(), Modes: session.modes()}, nil
}

// ResumeSession goes on with a conversation that the client still shows.
func (s *server) ResumeSession(ctx context.Context, request sdk.ResumeSessionRequest) (_ sdk.ResumeSessionResponse, err error) {
	defer toClientError(&err)
	session, err := s.startAgain(ctx, request.SessionId, request.Cwd, request.McpServers)
	if err != nil {
		return sdk.ResumeSessionResponse{}, err
	}
	return sdk.ResumeSessionResponse{ConfigOptions: session.configOptions(), Modes: session.modes()}, nil
}

// LoadSession is ResumeSession, but first shows the client all that was said. It writes nothing.
func (s *server) LoadSession(ctx context.Context, request sdk.LoadSessionRequest) (_ sdk.LoadSessionResponse, err error) {
	defer toClientError(&err)
	session, err := s.startAgain(ctx, request.SessionId, request.Cwd, request.McpServers)
	if err != nil {
		return sdk.LoadSessionResponse{}, err
	}
	entries, err := session.record.store.Transcript(ctx, session.record.Session)
	if err != nil {
		s.remove(session.id)
		return sdk.LoadSessionResponse{}, err
	}
	session.view.replay(entries)
	return sdk.LoadSessionResponse{ConfigOptions: session.configOptions(), Modes: session.modes()}, nil
}

// CloseSession stops a session's prompt and ends its processes. It stays in the store.
func (s *server) CloseSession(_ context.Context, request sdk.CloseSessionRequest) (_ sdk.CloseSessionResponse, err error) {
	defer toClientError(&err)
	_, err = s.session(request.SessionId)
	s.remove(request.SessionId)
	return sdk.CloseSessionResponse{}, err
}

// DeleteSession closes a session and removes it from the store. One that is already gone is no error.
func (s *server) DeleteSession(ctx context.Context, request sdk.DeleteSessionRequest) (_ sdk.DeleteSessionResponse, err error) {
	defer toClientError(&err)
	s.remove(request.SessionId)
	record, err := s.stores.find(ctx, request.SessionId)
	if err == nil {
		err = record.store.Delete(ctx, record.ID)
	} else if notFound(err) {
		err = nil
	}
	return sdk.DeleteSessionResponse{}, err
}

// ListSessions returns a page of sessions, the most recently active first.
func (s *server) ListSessions(ctx context.Context, request sdk.ListSessionsRequest) (page sdk.ListSessionsResponse, err error) {
	defer toClientError(&err)
	query := persist.Query{Limit: pageSize + 1}
	if request.Cursor != nil {
		query.Offset, err = strconv.Atoi(*request.Cursor)
		if err != nil || query.Offset < 0 {
			return page, badRequest("%.40q is not a cursor that session/list gave", *request.Cursor)
		}
	}
	if request.Cwd != nil {
		if !filepath.IsAbs(*request.Cwd) {
			return page, errRelative(*request.Cwd)
		}
		if query.Cwd, err = config.ResolveDir(*request.Cwd); err != nil {
			query.Cwd = filepath.Clean(*request.Cwd) // A folder that is gone may still have sessions.
		}
	}
	store, err := s.stores.usual(ctx)
	if err != nil {
		return page, err
	}
	sessions, err := store.List(ctx, query)
	if len(sessions) > pageSize {
		sessions, page.NextCursor = sessions[:pageSize], new(strconv.Itoa(query.Offset+pageSize))
	}
	page.Sessions = []sdk.SessionInfo{}
	for _, session := range sessions {
		info := sdk.SessionInfo{SessionId: sdk.SessionId(session.ID), Cwd: session.Cwd, UpdatedAt: new(session.Updated.Format(time.RFC3339Nano))}
		if request.Cwd != nil {
			info.Cwd = *request.Cwd
		}
		if title := titleOf(session); title != "" {
			info.Title = &title
		}
		page.Sessions = append(page.Sessions, info)
	}
	return page, err
}

func errRelative(cwd string) error {
	return badRequest("cwd must be an absolute path, and is %.200q", cwd)
}

// startNew opens a session that create stores, and leaves no record of one that fails to open.
func (s *server) startNew(
	ctx context.Context, cwd string, servers []sdk.McpServer, create func(context.Context, string) (stored, error),
) (*session, error) {
	session, err := s.newSession(cwd, servers)
	if err != nil {
		return nil, err
	}
	record, err := create(ctx, session.dir)
	if err != nil {
		return nil, err
	}
	if err := s.start(ctx, session, record); err != nil {
		_ = record.store.Delete(ctx, record.ID) // The first error is the one that explains.
		return nil, err
	}
	return session, nil
}

func (s *server) startAgain(ctx context.Context, id sdk.SessionId, cwd string, servers []sdk.McpServer) (*session, error) {
	session, err := s.newSession(cwd, servers)
	if err != nil {
		return nil, err
	}
	s.remove(id) // Closing it first stores all that it has said.
	record, err := s.stores.find(ctx, id)
	if err != nil {
		return nil, err
	}
	return session, s.start(ctx, session, record)
}

func (s *server) start(ctx context.Context, session *session, record stored) error {
	if err := session.start(ctx, record); err != nil {
		return err
	}
	s.mu.Lock()
	displaced, stopping := s.sessions[session.id], s.sessions == nil
	if !stopping {
		s.sessions[session.id] = session
	}
	s.mu.Unlock()
	if stopping {
		session.close()
		return sdk.NewRequestCancelled(nil)
	}
	if displaced != nil {
		displaced.close()
	}
	return nil
}

func (s *server) session(id sdk.SessionId) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if session := s.sessions[id]; session != nil {
		return session, nil
	}
	return nil, schemas.Setup("session_not_found", "no session with the id %.80q is open", id).Fix("load it, or start a new one")
}

// remove closes a session if it is open. It stays known until then, so that a server that stops waits for it.
func (s *server) remove(id sdk.SessionId) {
	session, err := s.session(id)
	if err != nil {
		return
	}
	session.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sessions[id] == session {
		delete(s.sessions, id)
	}
}

// forwarded returns the editor's MCP servers as the settings would give them.
func forwarded(servers []sdk.McpServer) (map[string]schemas.MCPServer, error) {
	byName := map[string]schemas.MCPServer{}
	for _, given := range servers {
		var name string
		var server schemas.MCPServer
		switch {
		case given.Http != nil:
			name, server = given.Http.Name, remote("http", given.Http.Url, given.Http.Headers)
		case given.Sse != nil:
			name, server = given.Sse.Name, remote("sse", given.Sse.Url, given.Sse.Headers)
		case given.Stdio != nil:
			name, server = given.Stdio.Name, schemas.MCPServer{Type: "stdio", Command: given.Stdio.Command, Env: map[string]schemas.Scalar{}}
			for _, arg := range given.Stdio.Args {
				server.Args = append(server.Args, schemas.Scalar(arg))
			}
			for _, variable := range given.Stdio.Env {
				server.Env[variable.Name] = schemas.Scalar(variable.Value)
			}
		default:
			return nil, badRequest("an MCP server must use stdio, http or sse")
		}
		if _, taken := byName[name]; taken {
			return nil, badRequest("two MCP servers are named %.80q; rename one of them", name)
		}
		byName[name] = server
	}
	return byName, nil
}

func remote(transport, url string, headers []sdk.HttpHeader) schemas.MCPServer {
	server := schemas.MCPServer{Type: transport, URL: url, Headers: map[string]schemas.Scalar{}}
	for _, header := range headers {
		server.Headers[header.Name] = schemas.Scalar(header.Value)
	}
	return server
}
