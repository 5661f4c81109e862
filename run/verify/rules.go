// Package verify decides whether work that a model calls done is done.
//
// Rules hold what is the same for a whole run, and Checks apply them to one attempt. proof.go says what a command has to show.
package verify

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/shell"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/tools"
	"github.com/errand/errand/run/verify/checkfiles"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/copies"
	"github.com/errand/errand/schemas"
)

// Rules are what a run has to pass in order to complete. All its attempts share them.
type Rules struct {
	Protect Globs
	// Earlier is what unfinished runs of the same task did. The checks cover that too.
	Earlier Earlier
	// Overlap lets the work begin while the check is still running on the tree as it was. Settle must then follow the work.
	Overlap bool
	Shared  *Shared

	spec spec.Spec
	emit func(schemas.Event)

	editable Globs
	prepared *prepared
	// inUse is held, after its own turn, by the attempt that is using the clean tree.
	inUse chan struct{}

	place place
	// clean is nil unless the place is a clean tree.
	clean *cleanTree
	suite *checkfiles.Suite
	// These are nil unless the command runs before the work.
	first  *firstRun
	before *result
	// ran maps the Digest of each set of changes on which the check has run as it was written to the *result.
	ran sync.Map
	// failedOn holds the Digest of each tree on which the command has failed.
	failedOn sync.Map
}

// Earlier is work that was in the tree when the run began.
type Earlier struct {
	Changes *changes.Set
	// Times are when those runs began and ended. Ignored files that were written then are their leftovers.
	Times []persist.Period
	// Uncommitted has Begin take whatever differs from git's HEAD for the Changes.
	Uncommitted bool

	// installed, if set, is the work whose dependencies the clean tree has.
	installed *prepared
}

// NewRules reads a Spec's checks, and refuses those that could never pass.
func NewRules(s spec.Spec, emit func(schemas.Event)) (_ *Rules, err error) {
	if err := s.RequireCheck(); err != nil {
		return nil, err
	}
	for _, check := range s.Checks {
		file, err := shell.Parse(check.Script)
		if err == nil && len(file.Stmts) == 0 {
			err = errors.New("it holds no command")
		}
		if err != nil {
			return nil, schemas.Setup("verify_not_run", "the check is not a usable bash script: %v", err).Fix("correct it: %s", check.Script)
		}
	}
	if s.Holdout != "" {
		if entries, err := os.ReadDir(s.Holdout); err != nil || len(entries) == 0 {
			return nil, schemas.Setup("bad_flag", "--holdout %s is not a folder with files in it", s.Holdout).Fix("check the path")
		}
	}
	for _, glob := range s.TestReport {
		if !filepath.IsLocal(glob) || !doublestar.ValidatePattern(glob) {
			return nil, schemas.Setup("bad_flag", "--test-report %q is not a glob inside the workspace", glob).Fix("write it like 'reports/*.xml'")
		}
	}
	r := &Rules{spec: s, emit: emit, inUse: make(chan struct{}, 1)}
	if r.Protect, err = ReadGlobs("--protect", s.Protect, s.Dir); err == nil {
		r.editable, err = ReadGlobs("--edit-tests", s.EditTests, s.Dir)
	}
	return r, err
}

// Tree is the folder that an attempt works in.
type Tree struct {
	Workspace *workspace.Workspace
	// Changes returns what differs from the tree as the run found it.
	Changes func(context.Context) (*changes.Set, error)
	// SyntaxErrors describes up to most of the errors that revisions brought in.
	SyntaxErrors func(ctx context.Context, revisions iter.Seq[tools.Revision], most int) []string
	// Copies returns the pool of copies of the tree, and Options the rules for working in one of them.
	Copies  func() *copies.Pool
	Options func(*copies.Copy) workspace.Options
	// IsOutput reports whether errand or its caller wrote a file, which is then nobody's work.
	IsOutput func(path string) bool
}

// Begin does what must come before the work: it keeps the tree as it stands, and runs the command on it. Close undoes that.
// The Verdict has no more than that run, if it has ended.
func (r *Rules) Begin(ctx context.Context, tree Tree) (Verdict, error) {
	for _, glob := range r.Protect.Unmatched(ctx, tree.Workspace.Dir()) {
		r.warn(fmt.Sprintf("--protect %s matches no file yet", glob))
	}
	if len(r.spec.Checks) == 0 {
		return Verdict{}, nil
	}
	if r.spec.Holdout != "" && tree.Workspace.Sandbox().Level == "none" {
		r.warn("there is no sandbox, so the model's commands can read the files of --holdout")
	}
	r.place, r.suite = inPlace{r}, checkfiles.Read(r.spec.Verify, readerOf(tree.Workspace.Dir()))
	if err := r.checkPrograms(ctx, tree.Workspace); err != nil || r.spec.QuickVerify {
		return Verdict{}, err
	}
	err := r.startBefore(ctx, tree)
	return r.For(tree).Verdict(), err
}

func (r *Rules) verification(tree Tree) *schemas.Verification {
	report := &schemas.Verification{Command: tree.Workspace.Mask(r.spec.Verify), TestChanges: []string{}}
	if r.before != nil {
		report.Before = &schemas.CheckRun{Passed: r.passedBefore(), Output: r.before.Output}
	}
	return report
}

func (r *Rules) allChanges(ctx context.Context, tree Tree) (*changes.Set, error) {
	set, err := tree.Changes(ctx)
	if err == nil {
		set = r.prepared.before(set, tree)
	}
	if err == nil && r.Earlier.Changes != nil {
		set = set.Following(r.Earlier.Changes)
	}
	return set, err
}

// checkPrograms refuses a check that starts with a program that is not installed, before anything is spent on it.
func (r *Rules) checkPrograms(ctx context.Context, w *workspace.Workspace) error {
	for _, check := range r.spec.Checks {
		file, _ := shell.Parse(check.Script) // NewRules has parsed it.
		name := shell.FirstName(file)
		if name == "" {
			continue
		}
		outcome, err := w.Run(ctx, workspace.Command{
			Script: `command -v -- "$ERRAND_PROGRAM"`, Env: []string{"ERRAND_PROGRAM=" + name}, Origin: workspace.ByCaller,
		})
		if err != nil {
			return notRun(ctx, err)
		}
		if outcome.ExitCode != 0 {
			return schemas.Setup("verify_not_run", "the check starts with %s, which is not on the PATH", name).
				Fix("correct the name, install it with --setup, or give its path, such as .venv/bin/%s", name)
		}
	}
	return nil
}

// readerOf returns a function that reads a small file below dir. It gives an empty text for a folder, and nil for what is not there.
func readerOf(dir string) func(string) []byte {
	return func(path string) []byte {
		path = filepath.Join(dir, path)
		if !files.Exists(path) {
			return nil
		}
		return append([]byte{}, files.ReadText(path, config.MaxFileBytes)...)
	}
}

// Close gives the clean tree back to its pool.
func (r *Rules) Close() {
	if r.Settle(); r.clean != nil {
		r.clean.close()
	}
}

// CheckDenied applies --fail-on-denied.
func (r *Rules) CheckDenied(denied []schemas.Denial) error {
	if !r.spec.FailOnDenied || len(denied) == 0 {
		return nil
	}
	return schemas.Fail(schemas.Blocked, "denied", "an action was denied: %s %s", denied[0].Action, denied[0].Target).
		Fix("allow it with %s, or leave out --fail-on-denied", denied[0].Flag)
}

func (r *Rules) warn(text string) { r.emit(schemas.Event{Type: schemas.Warning, Text: text}) }
