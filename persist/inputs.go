package persist

import (
	"context"
	"database/sql"
)

// MaxInputBytes is how much text of large inputs a session keeps in all.
const MaxInputBytes = 16 << 20

const inputsTable = `CREATE TABLE inputs (
  session TEXT NOT NULL,
  path    TEXT NOT NULL,
  body    BLOB NOT NULL
);
CREATE INDEX inputs_session ON inputs (session);`

// Input is a text that the model was given as a temporary file, because it was too large for a message.
type Input struct {
	// Path is the file that the history names.
	Path string `json:"path"`
	// Text is masked. It is empty if it was too large to keep.
	Text string `json:"text"`
}

// Inputs returns a session's large inputs, the oldest first.
func (s *Store) Inputs(ctx context.Context, id string) (inputs []Input, err error) {
	err = s.retry(ctx, func() error {
		inputs = nil
		return s.each(func(rows *sql.Rows) error {
			var input Input
			err := rows.Scan(&input.Path, &input.Text)
			inputs = append(inputs, input)
			return err
		}, "SELECT path, body FROM inputs WHERE session = ? ORDER BY rowid", id)
	})
	return inputs, err
}

// putInputs replaces a session's inputs. Of one that does not fit in MaxInputBytes, only the path is kept.
func putInputs(tx *sql.Tx, id string, inputs []Input) error {
	if _, err := tx.Exec("DELETE FROM inputs WHERE session = ?", id); err != nil {
		return err
	}
	room := MaxInputBytes
	for _, input := range inputs {
		if len(input.Text) > room {
			input.Text = ""
		}
		room -= len(input.Text)
		if _, err := tx.Exec("INSERT INTO inputs VALUES (?, ?, ?)", id, input.Path, input.Text); err != nil {
			return err
		}
	}
	return nil
}
