package undo

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/changes"
)

// keptDiscarded is how many patches KeepDiscarded keeps.
const keptDiscarded = 20

// KeepDiscarded saves a patch of changes that errand is about to drop, and returns its path.
func KeepDiscarded(s spec.Spec, w *workspace.Workspace, set *changes.Set) (string, error) {
	dir := s.Settings.InConfigDir(spec.DiscardedName)
	if holdsSecret(w, set) {
		return "", errors.New("they hold a secret")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	older, _ := os.ReadDir(dir)
	for _, entry := range older[:max(0, len(older)-keptDiscarded+1)] {
		_ = os.Remove(filepath.Join(dir, entry.Name())) // another run may have got there first
	}
	file, err := os.CreateTemp(dir, fmt.Sprintf("%s-%s-*.patch", time.Now().UTC().Format("20060102T150405.000"), filepath.Base(s.Dir)))
	if err != nil {
		return "", err
	}
	return file.Name(), errors.Join(set.Patch(file), file.Close())
}
