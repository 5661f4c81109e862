// Package persist keeps sessions in one SQLite database: their messages as a tree, and what their
// runs changed, for undo.
package persist

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/mattn/go-sqlite3"

	"github.com/errand/errand/schemas"
)

//go:embed schema.sql
var schema string

// migrations[n] takes the schema from version n to n+1. Released entries never change.
var migrations = []string{schema, inputsTable}

const (
	// applicationID marks a database as errand's, so that a wrong --db-path damages nothing.
	applicationID = 0x4552_4E44
	// lockWait is how long one operation waits for other processes.
	lockWait = 30 * time.Second
	// maxLeftLog balances the waits for the disk at exit against the reading of the log by each process that opens the store.
	maxLeftLog = 3 << 20
)

// Store is an open database. It is safe for concurrent use.
type Store struct {
	db   *sql.DB
	path string
}

// InMemory is the path of a store that starts empty and keeps nothing.
const InMemory = ":memory:"

// Open opens the store at an absolute path, creating it if need be.
func Open(ctx context.Context, path string) (*Store, error) {
	if err := create(path); err != nil {
		return nil, unusable(path, err)
	}
	// Waiting for locks is ours to do: SQLite's own wait ignores contexts, and sleeps too long for short writes.
	db, err := sql.Open("sqlite3",
		"file:"+url.PathEscape(filepath.ToSlash(path))+"?_busy_timeout=0&_txlock=immediate&_sync=NORMAL&_stmt_cache_size=16")
	if err != nil {
		return nil, unusable(path, err)
	}
	db.SetMaxOpenConns(1)
	store := &Store{db, path}
	if err := store.retry(ctx, store.migrate); err != nil {
		db.Close()
		return nil, err
	}
	return store, nil
}

// create makes the file private before SQLite makes it, and its journals, readable by all.
// It never opens an existing file, since closing it would drop this process's locks on it.
func create(path string) error {
	if _, err := os.Stat(path); err == nil || path == InMemory {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return file.Close()
}

func (s *Store) migrate() error {
	if version, err := s.version(s.db); err != nil || version == len(migrations) {
		return err
	}
	if _, err := s.db.Exec("PRAGMA journal_mode = WAL"); err != nil {
		return err
	}
	return s.transact(func(tx *sql.Tx) error {
		version, err := s.version(tx) // another process may have got here first
		if err != nil {
			return err
		}
		for _, migration := range migrations[version:] {
			if _, err := tx.Exec(migration); err != nil {
				return err
			}
		}
		_, err = tx.Exec(fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d", applicationID, len(migrations)))
		return err
	})
}

type querier interface {
	QueryRow(query string, args ...any) *sql.Row
}

func (s *Store) version(db querier) (version int, err error) {
	var application, edits int
	err = db.QueryRow("SELECT * FROM pragma_user_version, pragma_application_id, pragma_schema_version").Scan(&version, &application, &edits)
	switch {
	case err != nil:
		return 0, err
	case application != applicationID && (edits > 0 || version != 0):
		return 0, errors.New("it is another program's database")
	case version > len(migrations):
		return 0, schemas.Setup("store_too_new", "the session store %s was written by a newer errand, and was left as it is", s.path).
			Fix("upgrade errand, or choose another store with --db-path")
	}
	return version, nil
}

// Close closes the store.
func (s *Store) Close() error { return s.db.Close() }

// Leave is Close for a process that is about to exit. A short write-ahead log is left for the next
// process to go on with, since folding it into the database takes four waits for the disk.
func (s *Store) Leave() error {
	if log, err := os.Stat(s.path + "-wal"); err == nil && log.Size() < maxLeftLog {
		return nil
	}
	return s.Close()
}

// write runs work in one transaction.
func (s *Store) write(ctx context.Context, work func(*sql.Tx) error) error {
	return s.retry(ctx, func() error { return s.transact(work) })
}

func (s *Store) transact(work func(*sql.Tx) error) error {
	tx, err := s.db.Begin()
	if err != nil {
		return err
	}
	if err := work(tx); err != nil {
		_ = tx.Rollback() // the first error is the one that explains
		return err
	}
	return tx.Commit()
}

// retry repeats work while another process holds the lock, and makes any failure an outcome.
func (s *Store) retry(ctx context.Context, work func() error) error {
	deadline := time.Now().Add(lockWait)
	for pause := 100 * time.Microsecond; ; pause = min(pause*2, 20*time.Millisecond) {
		err := work()
		if _, classified := errors.AsType[*schemas.Error](err); err == nil || classified {
			return err
		}
		failure, _ := errors.AsType[sqlite3.Error](err)
		if (failure.Code != sqlite3.ErrBusy && failure.Code != sqlite3.ErrProtocol) || time.Now().After(deadline) {
			return unusable(s.path, err)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return unusable(s.path, err)
		}
	}
}

func unusable(path string, err error) error {
	return schemas.Setup("store", "cannot use the session store %s: %v", path, err).
		Fix("choose another with --db-path, or store nothing with --no-session")
}

// Shrink gives the space of deleted sessions back to the disk, if that is worth writing the store again.
func (s *Store) Shrink(ctx context.Context) error {
	const minFreePages = 256
	return s.retry(ctx, func() error {
		var free, all int
		err := s.db.QueryRow("SELECT * FROM pragma_freelist_count, pragma_page_count").Scan(&free, &all)
		if err == nil && free >= max(minFreePages, all/4) {
			_, err = s.db.Exec("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
		}
		return err
	})
}
