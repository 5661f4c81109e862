package acp

import (
	"context"
	"strings"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/schemas"
)

// createWait is how long a locked store may hold up a new session.
const createWait = 5 * time.Second

// stores are the user's store, which all sessions share, and one in memory for when that cannot be used.
type stores struct {
	path   string
	forget bool // --no-session

	mu     sync.Mutex
	opened map[string]*persist.Store
}

// stored is a session with the store that holds it.
type stored struct {
	persist.Session
	store    *persist.Store
	inMemory bool
	// warning says why it will not outlast the server.
	warning string
}

func (s *stores) open(ctx context.Context, path string) (*persist.Store, error) {
	if path == "" {
		return nil, schemas.Setup("store", "there is no home folder to keep sessions in").Fix("pass --db-path")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if store := s.opened[path]; store != nil {
		return store, nil
	}
	store, err := persist.Open(ctx, path)
	if s.opened == nil {
		s.opened = map[string]*persist.Store{}
	}
	if err == nil {
		s.opened[path] = store
	}
	return store, err
}

func (s *stores) usualPath() string {
	if s.forget {
		return persist.InMemory
	}
	return s.path
}

func (s *stores) usual(ctx context.Context) (*persist.Store, error) {
	return s.open(ctx, s.usualPath())
}

// create stores an empty session, so that an id that the client was given can always be loaded.
func (s *stores) create(ctx context.Context, dir string) (stored, error) {
	ctx, cancel := context.WithTimeout(ctx, createWait)
	defer cancel()
	created, failure := s.createIn(ctx, s.usualPath(), dir)
	if failure == nil {
		return created, nil
	}
	created, err := s.createIn(ctx, persist.InMemory, dir)
	created.warning = "this session will not be saved: " + failure.Error()
	return created, err
}

func (s *stores) createIn(ctx context.Context, path, dir string) (stored, error) {
	store, err := s.open(ctx, path)
	if err != nil {
		return stored{}, err
	}
	journal := persist.NewJournal(store, "", dir)
	err = journal.Flush(ctx)
	session, _ := journal.Session()
	return stored{Session: session, store: store, inMemory: path == persist.InMemory}, err
}

// find returns the session with exactly that id, and not one that it names or abbreviates.
func (s *stores) find(ctx context.Context, id sdk.SessionId) (stored, error) {
	s.mu.Lock()
	memory := s.opened[persist.InMemory]
	s.mu.Unlock()
	if memory != nil {
		if found, err := findIn(ctx, memory, id); err == nil {
			found.inMemory = true
			return found, nil
		}
	}
	store, err := s.usual(ctx)
	if err != nil {
		return stored{}, err
	}
	return findIn(ctx, store, id)
}

func findIn(ctx context.Context, store *persist.Store, id sdk.SessionId) (stored, error) {
	session, err := store.Find(ctx, string(id), "")
	if notFound(err) || (err == nil && session.ID != string(id)) {
		err = schemas.Setup("session_not_found", "there is no session with the id %.80q", id).Fix("start a new one")
	}
	return stored{Session: session, store: store}, err
}

func notFound(err error) bool { return err != nil && schemas.AsError(err).Code == "session_not_found" }

func (s *stores) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, store := range s.opened {
		store.Close()
	}
}

// titleOf returns the name that the user gave a session, or else the start of its first prompt.
func titleOf(session persist.Session) string {
	if session.Name != "" && !strings.HasSuffix(session.Name, "-"+session.ID[:min(4, len(session.ID))]) {
		return session.Name
	}
	return session.Title
}
