package run

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

const (
	// settleWait bounds the last look at the tree, which also follows a timeout or a signal.
	settleWait = 2 * time.Minute
	// maxSyntaxBytes is the size of the largest file whose syntax is checked.
	maxSyntaxBytes = 2 << 20
)

// settle accounts for a job whose work has ended with outcome: what it changed, its files, its session.
func (j *Job) settle(ctx context.Context, outcome error, last bool) error {
	s, result := j.session, j.Result
	result.Verification, result.Config.Sandbox = j.checks.Verification, s.workspace.Sandbox()
	rollBack := outcome != nil && j.Task.RollbackOnFailure
	if last || rollBack {
		outcome = cmp.Or(outcome, s.workspace.Quiesce())
	}
	settling, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleWait)
	defer cancel()
	set, err := j.changes(settling)
	if err != nil {
		s.warn(err.Error())
		outcome, set = cmp.Or(outcome, err), &changes.Set{}
	}
	result.Changes = set.List()
	for i := range result.Changes {
		j.mask(&result.Changes[i].Path)
	}
	for _, warning := range set.Warnings {
		s.warn(warning)
	}
	j.warnOfLostEdits(set)
	rollBack = rollBack && !set.Empty()
	j.files.write(j.files.diff, set.Patch)
	outcome = cmp.Or(outcome, j.files.err)
	if s.options.OnChanges != nil {
		outcome = cmp.Or(outcome, s.options.OnChanges(set))
	}

	j.store(ctx, outcome, set, !rollBack && !result.Run.DryRun, last)
	if result.Run.RolledBack = rollBack; j.files.report != nil {
		j.conclude(outcome)
		j.files.write(j.files.report, func(w io.Writer) error {
			return s.options.Report(w, Page{j.masker.Mask(j.prompt), result, j.kept, set, j.masker.Mask})
		})
	}
	if rollBack {
		if err := j.revert(set); err != nil {
			result.Run.RolledBack = false
			s.warn("the tree could not be fully restored: " + err.Error())
		} else {
			result.Changes = []schemas.Change{}
		}
	}
	return outcome
}

// warnOfLostEdits names the ignored files that the model wrote in a copy, which no patch holds.
func (j *Job) warnOfLostEdits(set *changes.Set) {
	s := j.session
	for _, file := range set.Files {
		delete(j.edited, file.Path)
	}
	for _, path := range slices.Sorted(maps.Keys(j.edited)) {
		written, err := os.ReadFile(s.workspace.Abs(path))
		if original, _ := os.ReadFile(filepath.Join(s.dir, path)); err == nil && filepath.IsLocal(path) && !bytes.Equal(written, original) {
			s.warn(path + " is ignored, so what was written to it is in no patch and is discarded with the copy")
		}
	}
}

// store saves the session, with the changes if they can be undone. Failing to is worth a warning, not the result.
func (j *Job) store(ctx context.Context, outcome error, set *changes.Set, inPlace, last bool) {
	s := j.session
	if s.journal == nil || (j.prompt == "" && len(set.Files) == 0 && j.Result.Usage.InputTokens == 0) {
		return
	}
	if len(set.Files) > 0 && inPlace {
		if encoded, err := s.encodeChanges(set); err != nil {
			s.warn("errand undo will not have these changes: " + err.Error())
		} else {
			s.journal.KeepChanges(encoded)
			s.state.Unchecked++
		}
	}
	if session, _ := s.journal.Session(); (j.first && len(set.Files) > 0) || session.Name == "" {
		var paths []string
		for _, file := range set.Files {
			paths = append(paths, file.Path)
		}
		s.label(j.prompt, paths)
	}
	s.state.Undone = s.state.Undone || (!inPlace && len(set.Files) > 0 && (last || !j.Result.Run.DryRun))
	if outcome != nil {
		s.state.Status = schemas.AsError(outcome).Status
	} else if s.state.Status = schemas.Completed; inPlace && !j.Task.Plan {
		s.state.Unchecked = 0
	}
	if s.state.Usage.ByModel == nil {
		s.state.Usage = schemas.NewResult().Usage
	}
	s.state.Usage.Add(j.Result.Usage)

	var err error
	if j.Result.SessionID, err = s.save(ctx); err != nil {
		s.warn("the session was not fully saved: " + err.Error())
	}
	if from := s.journal.ForkedFrom(); from != "" {
		s.warn("another run went on with session " + from + " at the same time, so this one was saved as a fork of it")
	}
}

// changes returns what differs from the tree as the job found it.
func (j *Job) changes(ctx context.Context) (*changes.Set, error) {
	tracker := j.tracker.Load()
	if tracker == nil {
		return &changes.Set{}, nil
	}
	set, err := tracker.Changes(ctx)
	if _, classified := errors.AsType[*schemas.Error](err); err != nil && !classified {
		err = schemas.Setup("tracking_failed", "cannot tell what changed in the workspace: %v", err)
	}
	return set, err
}

func (j *Job) broken(ctx context.Context, file changes.File) string {
	before, beforeOK := textOf(file.Before)
	after, afterOK := textOf(file.After)
	if !beforeOK || !afterOK || after == nil {
		return ""
	}
	return j.session.builtIn.Broken(ctx, file.Path, before, after)
}

func textOf(image *changes.Image) ([]byte, bool) {
	if image == nil {
		return nil, true
	}
	if !image.Mode.IsRegular() || image.Size > maxSyntaxBytes || image.Missing != "" {
		return nil, false
	}
	content, err := io.ReadAll(image.Open())
	return content, err == nil
}
