// Package auth signs in to vendors' accounts, keeps their tokens fresh, and gets credentials from Google, AWS and commands.
package auth

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2/maybe"

	"github.com/errand/errand/schemas"
)

// StoreName is the file in the config folder that holds the tokens.
const StoreName = "auth.json"

const (
	storeVersion = 1
	// lockWait is longer than the holder's request for a token may take.
	lockWait = 2 * tokenTimeout
)

type store struct {
	Version int `json:"version"`
	// HostID tells OpenAI which installation this is. It outlives a logout, and is no secret.
	HostID   string              `json:"host_id,omitempty"`
	Accounts map[string]*account `json:"accounts"`
}

type account struct {
	ClientID string `json:"client_id"`
	Email    string `json:"email,omitempty"`
	Access   string `json:"access"`
	Refresh  string `json:"refresh,omitempty"`
	// Expires is in Unix seconds, or 0 for never.
	Expires int64 `json:"expires"`
}

func storeError(path string, err error) error {
	return schemas.Setup("auth", "cannot use the store of accounts: %v", err).
		Fix("check %s, or delete it and sign in again with errand account login", path)
}

func load(dir string) (*store, error) {
	if dir == "" {
		return nil, schemas.Setup("auth", "there is no config folder to keep accounts in").Fix("set HOME, and do not pass --isolated")
	}
	path := filepath.Join(dir, StoreName)
	s := &store{Version: storeVersion}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, s)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, storeError(path, err)
	}
	if s.Version != storeVersion {
		return nil, schemas.Setup("auth", "%s has version %d, and this errand reads version %d", path, s.Version, storeVersion).
			Fix("upgrade errand")
	}
	if s.Accounts == nil {
		s.Accounts = map[string]*account{}
	}
	return s, nil
}

// update changes the store under a lock that other processes honour. Readers need no lock, since
// the file is replaced whole.
func update(ctx context.Context, dir string, change func(*store) error) error {
	if _, err := load(dir); err != nil {
		return err
	}
	path := filepath.Join(dir, StoreName)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return storeError(path, err)
	}
	lock := flock.New(path + ".lock")
	defer lock.Close()
	waiting, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	if _, err := lock.TryLockContext(waiting, 10*time.Millisecond); err != nil {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return schemas.Setup("auth", "cannot lock %s: %v", path, err).
			Fix("check that the folder can be written, and that no stopped errand holds the lock")
	}
	s, err := load(dir)
	if err != nil {
		return err
	}
	// A refresh token can be used only once, so check that the store can be written before using it.
	if err := s.save(path); err != nil {
		return err
	}
	if err := change(s); err != nil {
		return err
	}
	return s.save(path)
}

func (s *store) save(path string) error {
	// The library keeps the mode of an existing file, which others may have been allowed to read.
	if err := os.Chmod(path, 0o600); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return storeError(path, err)
	}
	data, err := json.MarshalIndent(s, "", "  ")
	if err == nil {
		err = maybe.WriteFile(path, append(data, '\n'), 0o600)
	}
	if err != nil {
		return storeError(path, err)
	}
	return nil
}
