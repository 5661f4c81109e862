package persist

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/schemas"
)

// Session is a stored conversation.
type Session struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Title is the start of the first prompt.
	Title   string    `json:"title"`
	Cwd     string    `json:"cwd"`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`

	head sql.NullInt64
}

// State is what a session needs besides its messages to go on where it stopped. Its JSON is a stored format.
type State struct {
	// Model is the profile's ref, or TYPE/ID.
	Model    string `json:"model,omitempty"`
	Thinking string `json:"thinking,omitempty"`
	// System is the system prompt, as rendered for Model in the folder Root.
	System string `json:"system,omitempty"`
	Root   string `json:"root,omitempty"`
	// Instructions is a digest of the files of instructions that went into System.
	Instructions string `json:"instructions,omitempty"`
	// Mode is the permissions that the model was last told of.
	Mode schemas.Mode `json:"mode,omitempty"`
	// Planning is true if the last task was to plan only.
	Planning bool `json:"planning,omitempty"`
	// Undone is true if changes were undone and the model has not been told.
	Undone bool `json:"undone,omitempty"`
	// Addressed is true if Model was reached at a base URL that the caller gave. An export could name any, so it is not kept.
	Addressed bool `json:"addressed,omitempty"`
	// DenyPaths stay closed in every later run.
	DenyPaths []string `json:"deny_paths,omitempty"`
	// Guards are the flags that restricted or checked the last run.
	Guards []string `json:"guards,omitempty"`
	// Unchecked counts the latest sets of changes that no completed run has vouched for.
	Unchecked int `json:"unchecked,omitempty"`
	// Unfinished holds when each run worked that no completed run has vouched for. One that was killed has no end.
	Unfinished []Period `json:"unfinished,omitempty"`
	// Stepped is true if the last run had steps besides the model's, which resuming does not go back to.
	Stepped bool `json:"stepped,omitempty"`
	// Finished is set while a reply's calls are running, once some of them have finished.
	Finished *Finished `json:"finished,omitempty"`
	// Pending is the prompt of a run that has not got as far as the model.
	Pending []providers.Part `json:"pending,omitempty"`
	// Applying is set while a copy's changes move to the workspace. It is what Unchecked will be if a part of them is stored after a kill.
	Applying int `json:"applying,omitempty"`
	// Status is how the last run ended, or "" if it has not.
	Status schemas.Status `json:"status,omitempty"`
	// Usage is the sum of all runs.
	Usage schemas.Usage `json:"usage"`
}

// Finished holds the results of a reply's first calls. They join the history only together with the rest.
type Finished struct {
	// Reply is the id of the message that made the calls.
	Reply   int64            `json:"reply"`
	Results []providers.Part `json:"results"`
}

// NewID returns a random session id, in the form of a UUID.
func NewID() string {
	var id [16]byte
	rand.Read(id[:])
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

// Query selects sessions, the most recently active first.
type Query struct {
	Cwd           string // all workspaces if empty
	Offset, Limit int
}

// List returns a page of sessions.
func (s *Store) List(ctx context.Context, query Query) ([]Session, error) {
	if query.Cwd == "" {
		return s.sessions(ctx, "ORDER BY updated DESC LIMIT ? OFFSET ?", query.Limit, query.Offset)
	}
	return s.sessions(ctx, "WHERE cwd = ? ORDER BY updated DESC LIMIT ? OFFSET ?", query.Cwd, query.Limit, query.Offset)
}

// spokenIn selects a workspace's sessions, less those that an editor opened and nobody has used.
const spokenIn = `WHERE cwd = ? AND (head IS NOT NULL OR
	EXISTS (SELECT 1 FROM states WHERE session = sessions.id AND json_extract(CAST(body AS TEXT), '$.pending') IS NOT NULL))
	ORDER BY updated DESC`

// shortestPrefix is how much of an id is enough to name a session.
const shortestPrefix = 8

// Find returns the session that ref names: "latest" in the workspace cwd, an id or its start, or a
// name. Of several with one name it takes the newest, in that workspace if there is one.
func (s *Store) Find(ctx context.Context, ref, cwd string) (Session, error) {
	var found []Session
	var err error
	if ref == "latest" {
		found, err = s.sessions(ctx, spokenIn+" LIMIT 1", cwd)
	} else {
		found, err = s.sessions(ctx, "WHERE id = ?1 OR name = ?1 ORDER BY id = ?1 DESC, cwd = ?2 DESC, updated DESC LIMIT 1", ref, cwd)
	}
	if err == nil && len(found) == 0 && len(ref) >= shortestPrefix {
		found, err = s.sessions(ctx, "WHERE id > ?1 AND id < ?1 || '~' LIMIT 2", ref)
	}
	switch {
	case err != nil:
		return Session{}, err
	case len(found) == 1:
		return found[0], nil
	case ref == "latest":
		return Session{}, notFound("there is no session for %s", cwd)
	}
	return Session{}, notFound("there is no single session named %q", ref)
}

func notFound(format string, args ...any) error {
	return schemas.Setup("session_not_found", format, args...).Fix("errand session list shows the sessions in this store")
}

func (s *Store) sessions(ctx context.Context, clause string, args ...any) (found []Session, err error) {
	err = s.retry(ctx, func() error {
		found = []Session{}
		return s.each(func(rows *sql.Rows) error {
			var session Session
			var created, updated int64
			err := rows.Scan(&session.ID, &session.Name, &session.Title, &session.Cwd, &created, &updated, &session.head)
			session.Created, session.Updated = time.UnixMicro(created).UTC(), time.UnixMicro(updated).UTC()
			found = append(found, session)
			return err
		}, "SELECT id, name, title, cwd, created, updated, head FROM sessions "+clause, args...)
	})
	return found, err
}

func (s *Store) each(visit func(*sql.Rows) error, query string, args ...any) error {
	rows, err := s.db.Query(query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// State returns a session's state.
func (s *Store) State(ctx context.Context, id string) (state State, err error) {
	err = s.retry(ctx, func() error {
		var body []byte
		err := s.db.QueryRow("SELECT body FROM states WHERE session = ?", id).Scan(&body)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		} else if err != nil {
			return err
		}
		return json.Unmarshal(body, &state)
	})
	return state, err
}

func insertSession(tx *sql.Tx, session Session) error {
	_, err := tx.Exec("INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?)", session.ID, session.Name, session.Title,
		session.Cwd, session.Created.UnixMicro(), session.Updated.UnixMicro(), session.head)
	return err
}

func putState(tx *sql.Tx, id string, state State) error {
	body, err := json.Marshal(state)
	if err == nil {
		_, err = tx.Exec("INSERT OR REPLACE INTO states VALUES (?, ?)", id, body)
	}
	return err
}

// Fork starts a new session from where another stands. They share the messages so far.
func (s *Store) Fork(ctx context.Context, from Session) (Session, error) {
	fork := from.forked()
	return fork, s.write(ctx, func(tx *sql.Tx) error {
		if err := tx.QueryRow("SELECT head FROM sessions WHERE id = ?", from.ID).Scan(&fork.head); err != nil {
			return err
		}
		if err := copyToFork(tx, fork.ID, from.ID); err != nil {
			return err
		}
		return insertSession(tx, fork)
	})
}

// copyToFork gives a fork what its session has besides messages.
func copyToFork(tx *sql.Tx, fork, from string) error {
	_, err := tx.Exec(`INSERT INTO states SELECT ?, body FROM states WHERE session = ?;
		INSERT INTO inputs SELECT ?, path, body FROM inputs WHERE session = ? ORDER BY rowid`, fork, from, fork, from)
	return err
}

func (s Session) forked() Session {
	s.ID, s.Created = NewID(), time.Now().UTC()
	s.Updated, s.Name = s.Created, s.Name+"-"+s.ID[:4]
	return s
}

// Rename gives a session a new name.
func (s *Store) Rename(ctx context.Context, id, name string) error {
	if err := CheckName(name); err != nil {
		return err
	}
	return s.write(ctx, func(tx *sql.Tx) error {
		_, err := tx.Exec("UPDATE sessions SET name = ? WHERE id = ?", name, id)
		return err
	})
}

// Delete removes a session, and those of its messages that no other session has.
func (s *Store) Delete(ctx context.Context, id string) error {
	return s.write(ctx, func(tx *sql.Tx) error { return deleteSession(tx, id) })
}

func deleteSession(tx *sql.Tx, id string) error {
	if _, err := tx.Exec("DELETE FROM states WHERE session = ?; DELETE FROM changes WHERE session = ?; DELETE FROM inputs WHERE session = ?",
		id, id, id); err != nil {
		return err
	}
	var message sql.NullInt64
	err := tx.QueryRow("DELETE FROM sessions WHERE id = ? RETURNING head", id).Scan(&message)
	for err == nil && message.Valid {
		err = tx.QueryRow(`DELETE FROM messages WHERE id = ?1
			AND NOT EXISTS (SELECT 1 FROM messages WHERE parent = ?1)
			AND NOT EXISTS (SELECT 1 FROM sessions WHERE head = ?1) RETURNING parent`, message).Scan(&message)
	}
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	return err
}

// Surplus returns all but the newest keep sessions of a workspace, whether or not they have messages.
func (s *Store) Surplus(ctx context.Context, cwd string, keep int) ([]Session, error) {
	return s.sessions(ctx, "WHERE cwd = ? ORDER BY updated DESC LIMIT -1 OFFSET ?", cwd, keep)
}

// Period is a span of time, in nanoseconds since 1970.
type Period struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}
