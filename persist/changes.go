package persist

import (
	"context"
	"database/sql"
	"errors"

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
				Fix("changes are stored by runs that keep a session and are not dry runs, until they are undone")
		}
		return err
	})
	return last, err
}

// DropChanges forgets changes that were undone, and notes that in their session's state.
func (s *Store) DropChanges(ctx context.Context, id int64) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		_, err := tx.Exec(`UPDATE states SET body = json_set(CAST(body AS TEXT), '$.undone', json('true'))
			WHERE session = (SELECT session FROM changes WHERE id = ?); DELETE FROM changes WHERE id = ?`, id, id)
		return err
	})
}
