package persist

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/errand/errand/providers"
)

// Entry is a message in a session.
type Entry struct {
	// Restart marks where the model's history began afresh, as after a compaction.
	Restart bool `json:"restart,omitempty"`
	// Message is nil where a history was cleared and nothing has been said since.
	Message *providers.Message `json:"message"`
}

// History returns the messages that the model is shown: those since the last restart.
func (s *Store) History(ctx context.Context, session Session) ([]*providers.Message, error) {
	entries, err := s.entries(ctx, session, false)
	messages := make([]*providers.Message, 0, len(entries))
	for _, entry := range entries {
		if entry.Message != nil {
			messages = append(messages, entry.Message)
		}
	}
	return messages, err
}

// Transcript returns every message of a session, also those from before each restart.
func (s *Store) Transcript(ctx context.Context, session Session) ([]Entry, error) {
	return s.entries(ctx, session, true)
}

func (s *Store) entries(ctx context.Context, session Session, pastRestarts bool) (entries []Entry, err error) {
	const query = `WITH RECURSIVE chain (id, parent, restart) AS (
			SELECT id, parent, restart FROM messages WHERE id = ?1
			UNION
			SELECT m.id, m.parent, m.restart FROM messages m JOIN chain c ON m.id = c.parent WHERE ?2 OR NOT c.restart
		) SELECT restart, body FROM messages WHERE id IN (SELECT id FROM chain) ORDER BY id`
	err = s.retry(ctx, func() error {
		entries = nil
		return s.each(func(rows *sql.Rows) error {
			var entry Entry
			var body sql.RawBytes
			if err := rows.Scan(&entry.Restart, &body); err != nil {
				return err
			}
			err := json.Unmarshal(body, &entry.Message)
			entries = append(entries, entry)
			return err
		}, query, session.head, pastRestarts)
	})
	return entries, err
}

// insertEntries adds a chain of messages below head, and returns the new head.
func insertEntries(tx *sql.Tx, head sql.NullInt64, entries []Entry) (sql.NullInt64, error) {
	for _, entry := range entries {
		body, err := json.Marshal(entry.Message)
		if err != nil {
			return head, err
		}
		inserted, err := tx.Exec("INSERT INTO messages (parent, restart, body) VALUES (?, ?, ?)", head, entry.Restart, body)
		if err != nil {
			return head, err
		}
		if head.Int64, err = inserted.LastInsertId(); err != nil {
			return head, err
		}
		head.Valid = true
	}
	return head, nil
}
