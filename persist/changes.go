package persist

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/errand/errand/schemas"
)

// MaxChangesBytes is the size of the largest set of changes that is kept for undo, as encoded.
const MaxChangesBytes = 256 << 20

// Changes is what one run changed, as the change tracker encodes it.
type Changes struct {
	ID      int64
	Session string
	// Dir is the workspace that the run changed.
	Dir  string
	Body []byte
}

// LastChanges returns the newest changes that have not been undone: of one session, or if its id is
// empty, of any session in the workspace cwd.
func (s *Store) LastChanges(ctx context.Context, session, cwd string) (last Changes, err error) {
	where, value := "session = ?", session
	if session == "" {
		where, value = "dir = ?", cwd
	}
	err = s.retry(ctx, func() error {
		err := s.db.QueryRow("SELECT id, session, dir, body FROM changes WHERE id = (SELECT max(id) FROM changes WHERE "+where+")", value).
			Scan(&last.ID, &last.Session, &last.Dir, &last.Body)
		if errors.Is(err, sql.ErrNoRows) {
			return schemas.Setup("no_changes", "there are no stored changes for %s", value).
				Fix("run this in the folder that the run worked in, or name its session; a dry run or one with --no-session stores no changes")
		}
		return err
	})
	return last, err
}

// RecentChanges returns up to count of a session's latest changes in the workspace dir, the newest first.
func (s *Store) RecentChanges(ctx context.Context, session, dir string, count int) (bodies [][]byte, err error) {
	err = s.retry(ctx, func() error {
		bodies = nil
		return s.each(func(rows *sql.Rows) error {
			bodies = append(bodies, nil)
			return rows.Scan(&bodies[len(bodies)-1])
		}, "SELECT body FROM changes WHERE session = ? AND dir = ? ORDER BY id DESC LIMIT ?", session, dir, count)
	})
	return bodies, err
}

// EachChanges calls visit with each of a session's stored changes. visit may not use the store.
func (s *Store) EachChanges(ctx context.Context, session string, visit func(body []byte)) error {
	return s.retry(ctx, func() error {
		return s.each(func(rows *sql.Rows) error {
			var body []byte
			err := rows.Scan(&body)
			visit(body)
			return err
		}, "SELECT body FROM changes WHERE session = ?", session)
	})
}

// DropChanges forgets changes that were undone, and notes that in their session's state.
func (s *Store) DropChanges(ctx context.Context, id int64) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		_, err := tx.Exec(`UPDATE states SET body = json_set(CAST(body AS TEXT), '$.undone', json('true'),
				'$.unchecked', max(0, coalesce(json_extract(CAST(body AS TEXT), '$.unchecked'), 0) - 1))
			WHERE session = (SELECT session FROM changes WHERE id = ?); DELETE FROM changes WHERE id = ?`, id, id)
		return err
	})
}

// AddChanges stores the changes of a run that was killed, which no check has vouched for.
// If the run did not live to store its session, that is made too.
func (s *Store) AddChanges(ctx context.Context, session, dir string, body []byte) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		var stored bool
		err := tx.QueryRow("SELECT EXISTS (SELECT 1 FROM sessions WHERE id = ?)", session).Scan(&stored)
		if now := time.Now().UTC(); err == nil && !stored {
			err = insertSession(tx, Session{ID: session, Name: Name(session, "", "killed run", nil), Cwd: dir, Created: now, Updated: now})
		}
		if err == nil {
			_, err = tx.Exec(`INSERT INTO changes (session, dir, body) VALUES (?, ?, ?);
				UPDATE states SET body = json_set(CAST(body AS TEXT), '$.unchecked', coalesce(json_extract(CAST(body AS TEXT), '$.unchecked'), 0) + 1)
				WHERE session = ?`, session, dir, body, session)
		}
		return err
	})
}

// Path returns where the store is.
func (s *Store) Path() string { return s.path }
