package undo

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/changes"
)

// Undo needs a file's real bytes, so a secret in them cannot be masked. Such changes are stored
// encrypted, under a key that stays in the config folder when the store is copied or cached.
const (
	encryptedHeader = "errand sealed 1\n"
	// After this header comes the reason why a run's changes are not in the store. It keeps an undo from passing over that run.
	lostHeader = "errand lost 1\n"
	// maxScannedBytes is the size of the largest file whose content the store holds.
	maxScannedBytes = 8 << 20
)

// Encode returns a run's changes as the store keeps them.
func Encode(settings *config.Settings, w *workspace.Workspace, set *changes.Set) ([]byte, error) {
	return encode(settings, set, holdsSecret(w, set))
}

// Lost returns what the store keeps for a run whose changes could not be found or encoded.
func Lost(reason error) []byte { return []byte(lostHeader + reason.Error()) }

// largeFiles returns the folder for old content that is too large for the store, or "".
func largeFiles(settings *config.Settings) string {
	if dir := settings.InConfigDir(spec.UndoName); dir != "" {
		return filepath.Join(dir, changes.LargeName)
	}
	return ""
}

func encode(settings *config.Settings, set *changes.Set, secret bool) ([]byte, error) {
	encoded := limitedBuffer{room: persist.MaxChangesBytes}
	if err := set.Encode(&encoded, largeFiles(settings)); err != nil || !secret {
		return encoded.buffer.Bytes(), err
	}
	aead, err := loadCipher(settings, true)
	if err != nil {
		return nil, err
	}
	return aead.Seal([]byte(encryptedHeader), nil, encoded.buffer.Bytes(), nil), nil
}

// Decode reads what Encode wrote.
func Decode(settings *config.Settings, body []byte) (*changes.Set, error) {
	if reason, ok := bytes.CutPrefix(body, []byte(lostHeader)); ok {
		return nil, fmt.Errorf("the run could not store them: %s", reason)
	}
	if encrypted, ok := bytes.CutPrefix(body, []byte(encryptedHeader)); ok {
		aead, err := loadCipher(settings, false)
		if err == nil {
			body, err = aead.Open(nil, nil, encrypted, nil)
		}
		if err != nil {
			return nil, fmt.Errorf("they may hold a secret, and open only with the %s that was in the config folder then: %w", spec.UndoKeyName, err)
		}
	}
	return changes.Decode(bytes.NewReader(body), largeFiles(settings))
}

// holdsSecret takes every ignored file for one that does, since that is where secrets are usually kept.
func holdsSecret(w *workspace.Workspace, set *changes.Set) bool {
	if set.RestoresIgnored() {
		return true
	}
	for file := range set.Contents() {
		if w.Hidden(w.Abs(file.Path), false) {
			return true
		}
		for _, image := range []*changes.Image{file.Before, file.After} {
			content, err := io.ReadAll(io.LimitReader(image.Open(), maxScannedBytes))
			if text := string(content); err != nil || w.Mask(text) != text {
				return true
			}
		}
	}
	return false
}

func loadCipher(settings *config.Settings, create bool) (cipher.AEAD, error) {
	path := settings.InConfigDir(spec.UndoKeyName)
	key, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && create && path != "" {
		if err = createKey(path); err == nil {
			key, err = os.ReadFile(path)
		}
	}
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// createKey links a whole key into place, so that of runs that race, all read the same one.
func createKey(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), spec.UndoKeyName)
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = io.CopyN(draft, rand.Reader, 32)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

type limitedBuffer struct {
	buffer bytes.Buffer
	room   int
}

func (b *limitedBuffer) Write(data []byte) (int, error) {
	b.room -= len(data)
	if b.room < 0 {
		return 0, fmt.Errorf("they are larger than %d MiB", persist.MaxChangesBytes>>20)
	}
	return b.buffer.Write(data)
}
