// Package verify decides whether work that a model calls done is done.
package verify

import (
	"context"
	"embed"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/tools/fold"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

const (
	// outputLimit is how much of a check's output is kept.
	outputLimit = 16_000
	// maxSyntaxBytes is the size of the largest file whose syntax is checked.
	maxSyntaxBytes = 2 << 20
)

// Rules are what a run has to pass in order to complete. All its attempts share them.
type Rules struct {
	Protect Protected
	// Earlier, if set, is what unfinished runs of the same task changed. The checks cover that too.
	Earlier *changes.Set

	spec spec.Spec
	emit func(schemas.Event)
}

// NewRules reads a Spec's checks.
func NewRules(s spec.Spec, emit func(schemas.Event)) (*Rules, error) {
	protected, err := Protect(s.Protect, s.Dir)
	return &Rules{Protect: protected, spec: s, emit: emit}, err
}

// Notes tell the model beforehand what will be checked, which saves it a failed try.
func (r *Rules) Notes() (notes []string) {
	if r.spec.Verify != "" {
		notes = append(notes, prompt("note_command", r.spec.Verify))
	}
	if len(r.Protect.Globs) > 0 {
		notes = append(notes, prompt("note_protect", strings.Join(r.Protect.Globs, ", ")))
	}
	return notes
}

// CheckDenied applies --fail-on-denied.
func (r *Rules) CheckDenied(denied []schemas.Denial) error {
	if !r.spec.FailOnDenied || len(denied) == 0 {
		return nil
	}
	return schemas.Fail(schemas.Blocked, "denied", "an action was denied: %s %s", denied[0].Action, denied[0].Target).
		Fix("allow it with %s, or leave out --fail-on-denied", denied[0].Flag)
}

// Tree is the folder that an attempt works in.
type Tree struct {
	Workspace *workspace.Workspace
	// Changes returns what differs from the tree as the run found it.
	Changes func(context.Context) (*changes.Set, error)
	// SyntaxError describes an error that a file has after a change and did not have before, or returns "".
	SyntaxError func(ctx context.Context, path string, before, after []byte) string
}

// Checks apply the rules to the work of one attempt.
type Checks struct {
	*Rules
	Tree

	runs int
	// leftByCommand are paths that only the command touched. They are not the model's work.
	leftByCommand []string
}

// For returns the checks of an attempt that works in tree.
func (r *Rules) For(tree Tree) *Checks { return &Checks{Rules: r, Tree: tree} }

// Run returns nil if every check passes on the tree as it stands, or else a *loop.Rejection.
func (c *Checks) Run(ctx context.Context) error {
	hasCommand := c.spec.Verify != ""
	if hasCommand || len(c.Protect.Globs) > 0 {
		// A process left running could change the tree after it has passed.
		if err := c.Workspace.Quiesce(); err != nil {
			return err
		}
	}
	// The checks see the disk, and would pass on text that the model has replaced in an editor.
	if unsaved := c.Workspace.Unsaved(); len(unsaved) > 0 && (hasCommand || slices.ContainsFunc(unsaved, c.Protect.Has)) {
		return schemas.Fail(schemas.VerifyFailed, "unsaved", "the checks cannot run, because the editor has not saved %s", listOf(unsaved)).
			Fix("save or revert them, then send another message")
	}
	set, err := c.allChanges(ctx)
	if err != nil {
		return err
	}
	if err := c.checkProtected(set); err != nil {
		return err
	}
	if c.spec.ExpectChanges && !slices.ContainsFunc(set.Files, func(file changes.File) bool { return !slices.Contains(c.leftByCommand, file.Path) }) {
		return reject(prompt("unchanged"), "no_changes", "no file changed", "read the answer; leave out --expect-changes if that is a fine outcome")
	}
	if !hasCommand {
		return c.checkSyntax(ctx, set) // With a command, the project's own tools decide.
	}
	return c.runCommand(ctx, set)
}

func (c *Checks) allChanges(ctx context.Context) (*changes.Set, error) {
	set, err := c.Changes(ctx)
	if err == nil && c.Earlier != nil {
		set = set.Following(c.Earlier)
	}
	return set, err
}

func (c *Checks) checkProtected(set *changes.Set) error {
	var touched []string
	for _, file := range set.Files {
		// Merely running protected Python tests writes these beside them, ignored or not.
		cache := file.After != nil && (path.Base(path.Dir(file.Path)) == "__pycache__" || strings.Contains("/"+file.Path, "/.pytest_cache/"))
		if !cache && c.Protect.Has(file.Path) {
			touched = append(touched, file.Path)
		}
	}
	if touched == nil {
		return nil
	}
	list := listOf(touched)
	return reject(prompt("protected", list), "protected_path", "protected paths changed: "+list, "errand undo restores the tree")
}

func (c *Checks) checkSyntax(ctx context.Context, set *changes.Set) error {
	var problems []string
	for _, file := range set.Files {
		before, beforeOK := textOf(file.Before)
		if after, afterOK := textOf(file.After); beforeOK && afterOK && file.After != nil {
			if problem := c.SyntaxError(ctx, file.Path, before, after); problem != "" {
				problems = append(problems, file.Path+": "+problem)
			}
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if len(problems) == listed {
			break
		}
	}
	if problems == nil {
		return nil
	}
	return reject(prompt("syntax", strings.Join(problems, "\n")), "syntax_error", "the changes broke the syntax of "+problems[0],
		"if the file is meant to be so, pass --verify with the project's own check, which then decides")
}

// textOf returns the content of an ordinary file that is small enough to parse. A file that is absent has none.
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

func (c *Checks) runCommand(ctx context.Context, before *changes.Set) error {
	var outcome *workspace.Outcome
	var err error
	var saved string
	for _, check := range c.spec.Checks {
		origin := workspace.ByCaller
		if check.SetBy == spec.Task {
			origin = workspace.ByModel // A task gets no command past the gate that the model could not.
		}
		log := fold.New(c.Workspace, check.Script, outputLimit)
		outcome, err = c.Workspace.Run(ctx, workspace.Command{Script: EveryLine(check.Script), Origin: origin, Keep: log})
		saved = log.Note()
		log.Close()
		if err != nil || outcome.ExitCode != 0 {
			break
		}
	}
	if outcome != nil {
		c.runs++
		c.emit(schemas.Event{Type: schemas.Verified, Verification: &schemas.Verification{
			Command: c.Workspace.Masker().Mask(c.spec.Verify), Passed: err == nil && outcome.ExitCode == 0, Runs: c.runs, Output: outcome.Output,
		}})
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		return schemas.Setup("verify_not_run", "cannot run the check: %v", err).Fix("pass it as --verify, or see denied for the flag that allows it")
	}
	if err := c.afterCommand(ctx, before); err != nil || outcome.ExitCode == 0 {
		return err
	}
	exit := fmt.Sprintf("exit %d", outcome.ExitCode)
	return reject(prompt("command", c.spec.Verify, exit, fold.Join(outcome.Output, saved)), "verify_failed", fmt.Sprintf("the check failed with %s: %s", exit, c.spec.Verify), c.hint())
}

// EveryLine returns a caller's script so that, if it has several lines, it fails when any of them does.
func EveryLine(script string) string {
	if strings.Contains(strings.TrimSpace(script), "\n") {
		return "set -e\n" + strings.ReplaceAll(script, "\r\n", "\n")
	}
	return script
}

func (c *Checks) hint() string {
	hint := "read verification.output; --attempts and --escalate try again"
	dotEnv := c.Workspace.Abs(".env")
	if _, err := os.Stat(dotEnv); err == nil && c.Workspace.Hidden(dotEnv, false) {
		hint += "; if the check needs .env, pass --allow-read .env"
	}
	return hint
}

// afterCommand looks at what the command itself changed, because it ran the model's code.
func (c *Checks) afterCommand(ctx context.Context, before *changes.Set) error {
	if err := c.Workspace.Quiesce(); err != nil || (len(c.Protect.Globs) == 0 && !c.spec.ExpectChanges) {
		return err
	}
	after, err := c.allChanges(ctx)
	if err != nil {
		return err
	}
	for _, file := range after.Files {
		if _, known := slices.BinarySearchFunc(before.Files, file.Path, func(f changes.File, path string) int { return strings.Compare(f.Path, path) }); !known {
			c.leftByCommand = append(c.leftByCommand, file.Path)
		}
	}
	return c.checkProtected(after)
}

func reject(feedback, code, message, hint string) error {
	return &loop.Rejection{Feedback: feedback, Outcome: &schemas.Error{Status: schemas.VerifyFailed, Code: code, Message: message, Hint: hint}}
}

const listed = 10

func listOf(paths []string) string {
	if len(paths) > listed {
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:listed], ", "), len(paths)-listed)
	}
	return strings.Join(paths, ", ")
}

// ListFiles names the first few files, and counts the rest.
func ListFiles(files []changes.File) string { return listOf(pathsOf(files)) }

func pathsOf(files []changes.File) []string {
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i] = file.Path
	}
	return paths
}

//go:embed prompts
var prompts embed.FS

func prompt(name string, values ...any) string { return loop.Prompt(prompts, name, values...) }
