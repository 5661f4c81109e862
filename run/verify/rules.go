// Package verify decides whether work that a model calls done is done.
//
// Rules hold what is the same for a whole run, and Checks apply them to one attempt. proof.go says what a command has to show.
package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/shell"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/tools"
	"github.com/errand/errand/run/verify/suite"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/copies"
	"github.com/errand/errand/schemas"
)

// Rules are what a run has to pass in order to complete. All its attempts share them.
type Rules struct {
	Protect Protected
	// Earlier is what unfinished runs of the same task did. The checks cover that too.
	Earlier Earlier

	spec spec.Spec
	emit func(schemas.Event)

	// clean is nil unless commands run on a clean tree.
	clean *cleanTree
	suite *suite.Suite
	// before is nil unless the command ran before the work.
	before         *schemas.CheckRun
	beforeForModel string
	countsBefore   *suite.Counts
	// failedOn identifies each set of changes on which the command has failed.
	failedOn map[Digest]bool
}

// Earlier is the work of unfinished runs.
type Earlier struct {
	Changes *changes.Set
	// Times are when those runs began and ended. Ignored files that were written then are their leftovers.
	Times []persist.Period
}

// NewRules reads a Spec's checks, and refuses those that could never pass.
func NewRules(s spec.Spec, emit func(schemas.Event)) (*Rules, error) {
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
	protected, err := Protect(s.Protect, s.Dir)
	return &Rules{Protect: protected, spec: s, emit: emit, failedOn: map[Digest]bool{}}, err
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
}

// Begin does what must come before the work: it keeps the tree as it stands, and runs the command on it. Close undoes that.
func (r *Rules) Begin(ctx context.Context, tree Tree) (err error) {
	for _, glob := range r.Protect.Unmatched(ctx, tree.Workspace.Dir()) {
		r.warn(fmt.Sprintf("--protect %s matches no file yet", glob))
	}
	if len(r.spec.Checks) == 0 {
		return nil
	}
	if r.spec.Holdout != "" && tree.Workspace.Sandbox().Level == "none" {
		r.warn("there is no sandbox, so the model's commands can read the files of --holdout")
	}
	if err := r.checkPrograms(ctx, tree.Workspace); err != nil || r.spec.QuickVerify {
		return err
	}
	if r.clean, err = openCleanTree(ctx, tree, r.spec, r.Earlier); errors.Is(err, errTooLarge) {
		return r.beginInPlace(ctx, tree)
	} else if err != nil {
		return err
	}
	r.suite = r.clean.suite
	outcome, err := r.clean.runBefore(ctx, tree.Workspace)
	return r.noteBefore(tree, outcome, err)
}

// beginInPlace is Begin for a tree that is too large to copy.
func (r *Rules) beginInPlace(ctx context.Context, tree Tree) error {
	if r.spec.ExpectFix || r.spec.Holdout != "" {
		return schemas.Setup("copy_failed", "--expect-fix and --holdout need a clean tree, and %v", errTooLarge).Fix("remove build outputs from the workspace")
	}
	r.warn(fmt.Sprintf("the check runs in place and not on a clean tree, because %v", errTooLarge))
	r.suite = suite.Read(r.spec.Verify, readerOf(tree.Workspace.Dir()))
	outcome, err := runAll(ctx, tree.Workspace, r.spec.Checks, timeoutBefore(r.spec), shell.Strict, tree.Workspace)
	return r.noteBefore(tree, outcome, cmp.Or(err, tree.Workspace.Quiesce()))
}

func (r *Rules) noteBefore(tree Tree, outcome *result, err error) error {
	if err != nil {
		return err
	}
	r.before = &schemas.CheckRun{Passed: outcome.passed(), Output: outcome.Output}
	if r.beforeForModel = outcome.forModel(); r.spec.Attempts > 1 {
		r.beforeForModel = outcome.Output // An attempt in a copy has another temp folder.
	}
	r.countsBefore = outcome.counts
	r.failedOn[DigestOf(&changes.Set{})] = !outcome.passed()
	r.emit(schemas.Event{Type: schemas.Verified, Verification: r.verification(tree)})
	return nil
}

func (r *Rules) verification(tree Tree) *schemas.Verification {
	return &schemas.Verification{Command: tree.Workspace.Masker().Mask(r.spec.Verify), Before: r.before, TestChanges: []string{}}
}

// checkPrograms refuses a check that starts with a program that is not installed, before anything is spent on it.
func (r *Rules) checkPrograms(ctx context.Context, w *workspace.Workspace) error {
	for _, check := range r.spec.Checks {
		file, _ := shell.Parse(check.Script) // NewRules has parsed it.
		name := shell.FirstName(file)
		if name == "" {
			continue
		}
		outcome, err := w.Run(ctx, workspace.Command{Script: `command -v -- "$ERRAND_PROGRAM"`, Env: []string{"ERRAND_PROGRAM=" + name}, Origin: workspace.ByCaller})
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
		if path = filepath.Join(dir, path); !files.Exists(path) {
			return nil
		}
		return append([]byte{}, files.ReadText(path, config.MaxFileBytes)...)
	}
}

// Close gives the clean tree back to its pool.
func (r *Rules) Close() {
	if r.clean != nil {
		r.clean.close()
	}
}

// Notes tell the model beforehand what will be checked and how the check stands, which saves it steps.
func (r *Rules) Notes() (notes []string) {
	if s := r.spec; s.Verify != "" {
		lines := []string{prompt("note_command", s.Verify)}
		if r.clean != nil {
			lines = append(lines, prompt("note_clean"))
		}
		if s.ExpectFix && !r.failedForBug() {
			lines = append(lines, prompt("note_expect_fix"))
		}
		switch {
		case r.before == nil:
		case r.before.Passed:
			lines = append(lines, prompt("note_passes"))
		case r.failedForBug() && !s.AllowTestChanges && !r.suite.OnlyLints:
			lines = append(lines, prompt("note_same_tests"), prompt("note_fails", r.beforeForModel))
		default:
			lines = append(lines, prompt("note_fails", r.beforeForModel))
		}
		notes = append(notes, strings.Join(lines, "\n"))
	}
	if len(r.Protect.Globs) > 0 {
		notes = append(notes, prompt("note_protect", strings.Join(r.Protect.Globs, ", ")))
	}
	return notes
}

func (r *Rules) failedForBug() bool { return suite.Before(*r.before).FailedForBug() }

// CheckDenied applies --fail-on-denied.
func (r *Rules) CheckDenied(denied []schemas.Denial) error {
	if !r.spec.FailOnDenied || len(denied) == 0 {
		return nil
	}
	return schemas.Fail(schemas.Blocked, "denied", "an action was denied: %s %s", denied[0].Action, denied[0].Target).
		Fix("allow it with %s, or leave out --fail-on-denied", denied[0].Flag)
}

func (r *Rules) warn(text string) { r.emit(schemas.Event{Type: schemas.Warning, Text: text}) }
