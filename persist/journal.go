package persist

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/errand/errand/providers"
)

const (
	// stepWait is how long a step waits for a locked store. What could not be saved goes with a later step.
	stepWait = 3 * time.Second
	// touchEvery spaces out updates to a running session's time, which rewrite two indexes.
	touchEvery = time.Second
)

// Journal saves one session as it grows. A store that is locked, full or broken never stops a run:
// what could not be saved is kept for the next try, and Flush says what became of it.
//
// Two journals may write to one session. The first to save moves its head, and the other carries on
// as a fork, so their messages never interleave and no lock is left behind by a killed run.
type Journal struct {
	ctx   context.Context // ends the waiting when a run is interrupted
	store *Store
	path  string
	owned bool

	session    Session
	stored     bool
	forkedFrom string
	history    []*providers.Message // since the last restart, to save again if the session is deleted under us

	// What waits to be saved.
	entries []Entry
	state   *State
	inputs  *[]Input
	label   bool
	changes [][]byte
	err     error
}

// NewJournal begins a session in the workspace cwd. It is stored with its first message or Flush.
// If store is nil, the journal opens the one at path for itself.
func NewJournal(store *Store, path, cwd string) *Journal {
	now := time.Now().UTC()
	return &Journal{ctx: context.Background(), store: store, path: path, session: Session{ID: NewID(), Cwd: cwd, Created: now, Updated: now}}
}

// Store returns the journal's store, opening it if need be.
func (j *Journal) Store(ctx context.Context) (*Store, error) {
	if j.store == nil {
		store, err := Open(ctx, j.path)
		if err != nil {
			return nil, err
		}
		j.store, j.owned = store, true
	}
	return j.store, nil
}

// Resume makes the journal carry on the session that ref names, in the journal's own workspace.
// With onlyHere, a session from another workspace is not found.
func (j *Journal) Resume(ctx context.Context, ref string, onlyHere bool) ([]*providers.Message, State, error) {
	store, err := j.Store(ctx)
	if err != nil {
		return nil, State{}, err
	}
	session, err := store.Find(ctx, ref, j.session.Cwd)
	if err == nil && onlyHere && session.Cwd != j.session.Cwd {
		err = notFound("there is no session named %q for %s", ref, j.session.Cwd)
	}
	if err != nil {
		return nil, State{}, err
	}
	history, err := store.History(ctx, session)
	if err != nil {
		return nil, State{}, err
	}
	state, err := store.State(ctx, session.ID)
	j.label, session.Cwd = session.Cwd != j.session.Cwd, j.session.Cwd
	j.session, j.stored, j.history = session, true, slices.Clone(history)
	return history, state, err
}

// Session returns the session as it stands, and whether it is in the store.
func (j *Journal) Session() (Session, bool) { return j.session, j.stored }

// Head returns the id of the newest message that is saved.
func (j *Journal) Head() int64 { return j.session.head.Int64 }

// ForkedFrom returns the session that another run took over since the last call, or "".
func (j *Journal) ForkedFrom() (id string) {
	id, j.forkedFrom = j.forkedFrom, ""
	return id
}

// Bind has saves stop waiting for a locked store when ctx ends.
func (j *Journal) Bind(ctx context.Context) { j.ctx = ctx }

// Label sets the name and title, with the next save.
func (j *Journal) Label(name, title string) {
	j.session.Name, j.session.Title, j.label = name, title, true
}

// SetState sets the state, with the next save.
func (j *Journal) SetState(state State) { j.state = &state }

// SaveFinished saves the state with the results of the newest message's first calls, in case the run is killed before the rest.
func (j *Journal) SaveFinished(state State, results []providers.Part) {
	if len(j.entries) == 0 { // Otherwise the reply itself has not been saved.
		state.Finished = &Finished{Reply: j.Head(), Results: slices.Clone(results)}
		j.state = &state
		j.saveStep()
	}
}

// SetInputs sets the large inputs, with the next save.
func (j *Journal) SetInputs(inputs []Input) { j.inputs = &inputs }

// KeepChanges stores what a run changed, with the next save.
func (j *Journal) KeepChanges(encoded []byte) { j.changes = append(j.changes, encoded) }

// Append saves messages.
func (j *Journal) Append(messages ...*providers.Message) {
	j.queue(messages)
	j.saveStep()
}

// Restart saves the closing messages and the start of a new history, in one transaction.
func (j *Journal) Restart(closing, fresh []*providers.Message) {
	j.queue(closing)
	root := len(j.entries)
	j.history = nil
	if j.queue(fresh); len(fresh) == 0 {
		j.entries = append(j.entries, Entry{})
	}
	j.entries[root].Restart = true
	j.saveStep()
}

func (j *Journal) queue(messages []*providers.Message) {
	j.history = append(j.history, messages...)
	for _, message := range messages {
		j.entries = append(j.entries, Entry{Message: message})
	}
}

func (j *Journal) saveStep() {
	wait := stepWait
	if j.err != nil {
		wait = 0
	}
	ctx, cancel := context.WithTimeout(j.ctx, wait)
	defer cancel()
	j.err = j.save(ctx)
}

// Flush saves all that is waiting, and says why if it cannot.
func (j *Journal) Flush(ctx context.Context) error {
	if len(j.entries) > 0 || j.state != nil || j.inputs != nil || j.label || len(j.changes) > 0 || !j.stored {
		j.err = j.save(ctx)
	}
	return j.err
}

func (j *Journal) save(ctx context.Context) error {
	store, err := j.Store(ctx)
	if err != nil {
		return err
	}
	var saved Session
	err = store.write(ctx, func(tx *sql.Tx) (err error) {
		if saved, err = j.saveMessages(tx); err != nil {
			return err
		}
		return j.saveRest(tx, &saved)
	})
	if err == nil {
		if saved.ID != j.session.ID {
			j.forkedFrom = j.session.ID
		}
		j.session, j.stored = saved, true
		j.entries, j.state, j.inputs, j.label, j.changes = nil, nil, nil, false, nil
	}
	return err
}

func (j *Journal) saveMessages(tx *sql.Tx) (session Session, err error) {
	session, entries, insert := j.session, j.entries, !j.stored
	if j.stored {
		var head sql.NullInt64
		err := tx.QueryRow("SELECT head FROM sessions WHERE id = ?", session.ID).Scan(&head)
		switch {
		case errors.Is(err, sql.ErrNoRows):
			insert, entries, session.head = true, nil, sql.NullInt64{}
			for _, message := range j.history {
				entries = append(entries, Entry{Message: message})
			}
		case err != nil:
			return session, err
		case head != session.head && len(entries) > 0:
			insert, session = true, session.forked()
			if err := copyToFork(tx, session.ID, j.session.ID); err != nil {
				return session, err
			}
		}
	}
	if session.head, err = insertEntries(tx, session.head, entries); err != nil {
		return session, err
	}
	if insert {
		session.Updated = time.Now().UTC()
		return session, insertSession(tx, session)
	}
	if len(entries) > 0 {
		_, err = tx.Exec("UPDATE sessions SET head = ? WHERE id = ?", session.head, session.ID)
	}
	return session, err
}

func (j *Journal) saveRest(tx *sql.Tx, session *Session) (err error) {
	exec := func(query string, args ...any) {
		if err == nil {
			_, err = tx.Exec(query, args...)
		}
	}
	existed := j.stored && session.ID == j.session.ID
	if existed && j.label {
		exec("UPDATE sessions SET name = ?, title = ?, cwd = ? WHERE id = ?", session.Name, session.Title, session.Cwd, session.ID)
	}
	if existed && (j.state != nil || time.Since(session.Updated) > touchEvery) {
		session.Updated = time.Now().UTC()
		exec("UPDATE sessions SET updated = ? WHERE id = ?", session.Updated.UnixMicro(), session.ID)
	}
	for _, encoded := range j.changes {
		exec("INSERT INTO changes (session, dir, body) VALUES (?, ?, ?)", session.ID, session.Cwd, encoded)
	}
	if err == nil && j.inputs != nil {
		err = putInputs(tx, session.ID, *j.inputs)
	}
	if err == nil && j.state != nil {
		err = putState(tx, session.ID, *j.state)
	}
	return err
}

// Close closes the store if the journal opened it. With leave, it does so as Store.Leave does.
func (j *Journal) Close(leave bool) error {
	switch {
	case !j.owned:
		return nil
	case leave:
		return j.store.Leave()
	}
	return j.store.Close()
}
