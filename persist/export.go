package persist

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/schemas"
)

const (
	exportFormat  = "errand-session"
	exportVersion = 1
	// MaxExportBytes is the size of the largest export that can be imported.
	MaxExportBytes = 1 << 30
)

// Export is a whole session as one JSON document.
type Export struct {
	Format  string  `json:"format"`
	Version int     `json:"version"`
	Session Session `json:"session"`
	State   State   `json:"state"`
	Entries []Entry `json:"entries"`
	Inputs  []Input `json:"inputs,omitempty"`
}

// Export returns everything about a session but its undo data, which belongs to one tree.
func (s *Store) Export(ctx context.Context, session Session) (*Export, error) {
	entries, err := s.Transcript(ctx, session)
	if err != nil {
		return nil, err
	}
	inputs, err := s.Inputs(ctx, session.ID)
	if err != nil {
		return nil, err
	}
	state, err := s.State(ctx, session.ID)
	return &Export{exportFormat, exportVersion, session, state, entries, inputs}, err
}

// ReadExport reads and checks an export.
func ReadExport(r io.Reader) (*Export, error) {
	var export Export
	err := json.NewDecoder(io.LimitReader(r, MaxExportBytes)).Decode(&export)
	if export.Format == exportFormat && export.Version > exportVersion {
		return nil, schemas.Setup("bad_export", "the export has format version %d, from a newer errand", export.Version).Fix("upgrade errand")
	}
	if err == nil {
		err = export.check()
	}
	if err != nil {
		return nil, schemas.Setup("bad_export", "not a whole session export of at most 1 GiB: %v", err).
			Fix("write one with errand session export")
	}
	return &export, nil
}

func (e *Export) check() error {
	if e.Format != exportFormat || e.Version < 1 || e.Session.ID == "" {
		return errors.New("its format, version or session id is missing")
	}
	var history []*providers.Message
	for i, entry := range e.Entries {
		if entry.Restart {
			history = nil
		}
		if entry.Message == nil {
			continue
		}
		if !slices.Contains([]providers.Role{providers.User, providers.Assistant}, entry.Message.Role) {
			return fmt.Errorf("message %d has the role %q", i+1, entry.Message.Role)
		}
		history = append(history, entry.Message)
	}
	_, err := providers.OpenCalls(history)
	return err
}

// Import adds a session to the workspace cwd. It keeps its id, unless this store has that id already.
func (s *Store) Import(ctx context.Context, export *Export, cwd string) (session Session, err error) {
	err = s.write(ctx, func(tx *sql.Tx) error {
		session = export.Session
		var taken bool
		if err := tx.QueryRow("SELECT count(*) FROM sessions WHERE id = ?", session.ID).Scan(&taken); err != nil {
			return err
		}
		if taken {
			session = session.forked()
		}
		session.Cwd, session.Updated = cwd, time.Now().UTC()
		if session.head, err = insertEntries(tx, sql.NullInt64{}, export.Entries); err != nil {
			return err
		}
		return errors.Join(insertSession(tx, session), putState(tx, session.ID, export.State), putInputs(tx, session.ID, export.Inputs))
	})
	return session, err
}
