package undo

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/spec"
)

// A run with --no-session stores no changes. It leaves only an empty file, whose time keeps an undo from passing over it.

const unstoredAge = 30 * 24 * time.Hour

func unstoredPath(settings *config.Settings, dir string) string {
	return settings.InConfigDir(filepath.Join(spec.UndoName, "unstored", fmt.Sprintf("%x", sha256.Sum256([]byte(dir)))))
}

// NoteUnstored notes that a run has changed the workspace dir, and cannot be undone.
func NoteUnstored(settings *config.Settings, dir string) {
	if path := unstoredPath(settings, dir); path != "" && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		files.RemoveOlder(filepath.Dir(path), unstoredAge)
		if os.WriteFile(path, nil, 0o600) == nil {
			_ = os.Chtimes(path, time.Time{}, time.Now()) // The file system's own clock may lag.
		}
	}
}

func unstoredSince(settings *config.Settings, dir string, moment time.Time) bool {
	info, err := os.Stat(unstoredPath(settings, dir))
	return err == nil && info.ModTime().After(moment)
}
