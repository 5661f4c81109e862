package attempt

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/internal/wait"
	"github.com/errand/errand/run/output"
	"github.com/errand/errand/run/prompt"
	"github.com/errand/errand/run/verify"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/copies"
	"github.com/errand/errand/schemas"
)

// Tree is a folder to work in: the user's own or a copy of it, with the tools and prompt material that go with it.
type Tree struct {
	Workspace *workspace.Workspace
	Library   *prompt.Library
	Tools     *Toolbox

	env      *Environment
	copy     *copies.Copy // It is nil for the user's own tree.
	copies   *copies.Pool
	tracker  *changes.Tracker
	tracking changes.Options
	// prepared is true if the changes since the baseline begin with those of --prepare.
	prepared bool
	// trials holds the *workspace.Workspace of each copy of this tree in which an attempt is running.
	trials sync.Map
}

// IsCopy reports whether the tree is a copy of the user's.
func (t *Tree) IsCopy() bool { return t.copy != nil }

// Copies returns the pool from which attempts and checks get their copies of this tree.
func (t *Tree) Copies() *copies.Pool {
	s := t.env.Spec
	options := copies.Options{Exclude: slices.Concat(s.PrivatePaths(), t.env.Outputs, []string{s.Settings.CacheDir})}
	if t.copy != nil {
		return t.copy.Copies(options)
	}
	if t.copies == nil {
		t.copies = copies.NewPool(s.Root, options)
	}
	return t.copies
}

// SetMode changes the permission mode at once, also for an attempt that is running in a copy of the tree.
func (t *Tree) SetMode(mode schemas.Mode) {
	t.Workspace.SetMode(mode)
	for trial := range t.trials.Range {
		trial.(*workspace.Workspace).SetMode(mode)
	}
}

// Track counts changes from now on, until Untrack. The baseline is taken just before the first of them.
func (t *Tree) Track(options changes.Options) {
	t.tracking, t.prepared = options, false
	if t.copy != nil {
		t.tracker = t.copy.NewTracker(t.Workspace.Dir(), options)
	} else {
		t.tracker = changes.NewTracker(t.Workspace.Dir(), options)
	}
	t.Workspace.Track(t.tracker)
}

// Untrack drops the baseline.
func (t *Tree) Untrack() {
	if t.Workspace.Track(nil); t.tracker != nil {
		t.tracker.Close()
		t.tracker = nil
	}
}

// LeaveRecord keeps the baseline on disk after Untrack, so that a later undo finds changes that could not be stored.
func (t *Tree) LeaveRecord() {
	if t.tracker != nil {
		t.tracker.Leave()
	}
}

// BeginChange takes the baseline, for a write that does not go through the workspace.
// about names the files or refs, if they are known.
func (t *Tree) BeginChange(ctx context.Context, about ...string) error {
	return trackingFailed(t.tracker.Begin(ctx, about...))
}

// TakeBaseline is BeginChange without a change, so that what other people write afterwards is still told from the run's work.
func (t *Tree) TakeBaseline(ctx context.Context) error {
	done, err := t.tracker.Act(ctx)
	if err == nil {
		done()
	}
	return trackingFailed(err)
}

// Changes returns what differs from the baseline.
func (t *Tree) Changes(ctx context.Context) (*changes.Set, error) {
	return t.compare(ctx, (*changes.Tracker).Changes)
}

func (t *Tree) changesToFiles(ctx context.Context) (*changes.Set, error) {
	return t.compare(ctx, (*changes.Tracker).ChangesToFiles)
}

func (t *Tree) compare(ctx context.Context, find func(*changes.Tracker, context.Context) (*changes.Set, error)) (*changes.Set, error) {
	if t.tracker == nil {
		return &changes.Set{}, nil
	}
	set, err := find(t.tracker, ctx)
	return set, trackingFailed(err)
}

func trackingFailed(err error) error {
	if _, classified := errors.AsType[*schemas.Error](err); err != nil && !classified {
		return schemas.Setup("tracking_failed", "cannot tell what changed in the workspace: %v", err)
	}
	return err
}

// ForChecks returns the tree as the checks see it.
func (t *Tree) ForChecks() verify.Tree {
	return verify.Tree{
		Workspace: t.Workspace, Changes: t.changesToFiles, SyntaxErrors: t.Tools.BuiltIn.Broken,
		Copies: t.Copies, Options: t.env.WorkspaceOptions, IsOutput: t.IsOutput,
	}
}

// IsOutput reports whether this run or an earlier one has a file of the user's tree for an output.
func (t *Tree) IsOutput(path string) bool {
	return slices.Contains(t.env.Outputs, path) || output.IsWritten(t.env.Spec.Settings, path)
}

// RunSetup runs a --setup command, and says how it went whether or not it passed.
func (t *Tree) RunSetup(ctx context.Context, command string) (*schemas.SetupRun, error) {
	return t.runAsCaller(ctx, "setup", command)
}

func (t *Tree) runAsCaller(ctx context.Context, flag, command string) (*schemas.SetupRun, error) {
	report := &schemas.SetupRun{Command: t.Workspace.Mask(command), Prepare: flag == "prepare", StartedAt: time.Now().UTC()}
	outcome, err := t.Workspace.Run(ctx, workspace.Command{Script: verify.EveryLine(command), Origin: workspace.Unconfined, Limit: 4000})
	report.DurationMS = time.Since(report.StartedAt).Milliseconds()
	if outcome != nil {
		report.Output, report.Passed = outcome.Output, err == nil && outcome.ExitCode == 0
	}
	switch {
	case ctx.Err() != nil:
		return report, wait.Cause(ctx)
	case err != nil:
		return report, schemas.Setup(flag+"_failed", "cannot run --%s: %v", flag, err)
	case outcome.ExitCode != 0:
		hint := "run the command by hand in the workspace to see why"
		if t.Workspace.Dir() != t.env.Spec.Dir {
			hint += "; it ran in a copy, so a relative path cannot leave the repository"
		}
		output := cmp.Or(strings.TrimSpace(outcome.Output), "it printed nothing")
		return report, schemas.Setup(flag+"_failed", "--%s failed with exit %d: %s", flag, outcome.ExitCode, output).Fix("%s", hint)
	}
	return report, nil
}

// WarnOfLostEdits names the files among edited that no patch holds because they are ignored. They are dropped with a copy.
func (t *Tree) WarnOfLostEdits(edited []string, set *changes.Set) {
	for _, path := range edited {
		relative := t.Workspace.Rel(path)
		if t.copy == nil || !filepath.IsLocal(relative) ||
			slices.ContainsFunc(set.Files, func(file changes.File) bool { return file.Path == relative }) {
			continue
		}
		written, err := os.ReadFile(path)
		if original, _ := os.ReadFile(filepath.Join(t.env.Spec.Dir, relative)); err == nil && !bytes.Equal(written, original) {
			t.env.Warn(relative + " is ignored, so what was written to it is in no patch and is discarded with the copy")
		}
	}
}

// WarnOfServerWrites names what changed in the user's own tree while an MCP server was being called for this copy of it.
func (t *Tree) WarnOfServerWrites(ctx context.Context) {
	paths, err := t.Workspace.ChangedInOriginal(ctx)
	paths = slices.DeleteFunc(paths, func(path string) bool { return output.IsWritten(t.env.Spec.Settings, path) })
	if err != nil {
		t.env.Warn("cannot tell whether an MCP server changed the real tree: " + err.Error())
	} else if len(paths) > 0 {
		t.env.Warn("this run worked in a copy, but the real tree changed while an MCP server was being called: " + text.List(paths, 20))
	}
}

// Close ends every process that was started for the tree, and removes its copies.
func (t *Tree) Close() error {
	t.Untrack()
	t.Tools.close()
	if t.copies != nil {
		defer t.copies.Close()
	}
	return t.Workspace.Close()
}
