package run

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/git"
)

const (
	// discardedDir, in the config folder, holds patches of the latest keptDiscarded reverts.
	discardedDir  = "discarded"
	keptDiscarded = 20
)

// revert puts the tree back as the job found it, for a rollback or another attempt.
func (j *Job) revert(set *changes.Set) error {
	s := j.session
	if s.copy == nil && len(set.Files) > 0 {
		// Tracking cannot tell the model's changes from those that a person made meanwhile.
		if err := s.keepDiscarded(set); err != nil {
			s.warn("no copy was kept of the changes that were discarded: " + err.Error())
		}
	}
	if changes.Recorded(git.Locate(s.workspace.Dir())) != j.recorded {
		s.warn("files were put back, but git's index or HEAD still holds what the run staged or committed")
	}
	s.builtIn.Reverted()
	return set.Revert(s.workspace.Dir())
}

func (s *Session) keepDiscarded(set *changes.Set) error {
	dir := s.settings.InConfigDir(discardedDir)
	if s.holdsSecret(set) {
		return errors.New("they hold a secret")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	older, _ := os.ReadDir(dir)
	for _, entry := range older[:max(0, len(older)-keptDiscarded+1)] {
		_ = os.Remove(filepath.Join(dir, entry.Name())) // another run may have got there first
	}
	file, err := os.CreateTemp(dir, fmt.Sprintf("%s-%s-*.patch", time.Now().UTC().Format("20060102T150405.000"), filepath.Base(s.dir)))
	if err != nil {
		return err
	}
	return errors.Join(set.Patch(file), file.Close())
}
