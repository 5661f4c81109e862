// Package verify decides whether work that a model calls done is done, and tries again when it is not.
package verify

import (
	"context"
	"embed"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

// outputLimit is how much of a check's output is kept, head and tail.
const outputLimit = 16_000

// Checks are what a completed run has to pass.
type Checks struct {
	Command string
	// Origin says how far the command is trusted.
	Origin        workspace.Origin
	Protect       Protected
	ExpectChanges bool

	Workspace *workspace.Workspace
	// Changes returns what differs from the tree as the run found it.
	Changes func(context.Context) (*changes.Set, error)
	// Earlier, if set, is what unfinished runs of the same task changed. The checks cover that too.
	Earlier *changes.Set
	// Revert puts the tree back for another attempt.
	Revert func(*changes.Set) error
	// Broken describes a syntax error that a change brought in, or returns "".
	Broken func(context.Context, changes.File) string
	Emit   func(schemas.Event)

	// Verification is the command's last run, or nil.
	Verification *schemas.Verification
	// leftByCommand are paths that only the command touched. They are not the model's work.
	leftByCommand []string
}

// Notes tell the model beforehand what will be checked, which saves it a failed try.
func (c *Checks) Notes() (notes []string) {
	if c.Command != "" {
		notes = append(notes, prompt("note_command", c.Command))
	}
	if len(c.Protect.Globs) > 0 {
		notes = append(notes, prompt("note_protect", strings.Join(c.Protect.Globs, ", ")))
	}
	return notes
}

// Run returns nil if every check passes on the tree as it stands, or else a *loop.Rejection.
func (c *Checks) Run(ctx context.Context) error {
	if c.Command != "" || len(c.Protect.Globs) > 0 {
		// A process left running could change the tree after it has passed.
		if err := c.Workspace.Quiesce(); err != nil {
			return err
		}
	}
	// The checks see the disk, and would pass on text that the model has replaced in an editor.
	if unsaved := c.Workspace.Unsaved(); len(unsaved) > 0 && (c.Command != "" || slices.ContainsFunc(unsaved, c.Protect.Has)) {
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
	if c.ExpectChanges && !slices.ContainsFunc(set.Files, func(file changes.File) bool { return !slices.Contains(c.leftByCommand, file.Path) }) {
		return reject(prompt("unchanged"), "no_changes", "no file changed", "read the answer; leave out --expect-changes if that is a fine outcome")
	}
	if c.Command == "" {
		return c.checkSyntax(ctx, set) // with a command, the project's own tools decide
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
	var paths, problems []string
	for _, file := range set.Files {
		if problem := c.Broken(ctx, file); problem != "" {
			paths, problems = append(paths, file.Path), append(problems, file.Path+": "+problem)
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if len(paths) == listed {
			break
		}
	}
	if paths == nil {
		return nil
	}
	return reject(prompt("syntax", strings.Join(problems, "\n")), "syntax_error", "the changes broke the syntax of "+problems[0],
		"if the file is meant to be so, pass --verify with the project's own check, which then decides")
}

func (c *Checks) runCommand(ctx context.Context, before *changes.Set) error {
	outcome, err := c.Workspace.Run(ctx, workspace.Command{Script: EveryLine(c.Command), Origin: c.Origin, Limit: outputLimit})
	if outcome != nil {
		runs := 1
		if c.Verification != nil {
			runs += c.Verification.Runs
		}
		c.Verification = &schemas.Verification{
			Command: c.Workspace.Masker().Mask(c.Command), Passed: err == nil && outcome.ExitCode == 0, Runs: runs, Output: outcome.Output,
		}
		c.Emit(schemas.Event{Type: schemas.Verified, Verification: c.Verification})
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		return schemas.Setup("verify_not_run", "cannot run the check: %v", err).Fix("pass it as --verify, or see denied for the flag that allows it")
	}
	if err := c.afterCommand(ctx, before); err != nil || c.Verification.Passed {
		return err
	}
	exit := fmt.Sprintf("exit %d", outcome.ExitCode)
	return reject(prompt("command", c.Command, exit, outcome.Output), "verify_failed", fmt.Sprintf("the check failed with %s: %s", exit, c.Command),
		c.hint())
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

// afterCommand looks at what the command itself changed: it ran the model's code.
func (c *Checks) afterCommand(ctx context.Context, before *changes.Set) error {
	if err := c.Workspace.Quiesce(); err != nil || (len(c.Protect.Globs) == 0 && !c.ExpectChanges) {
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

//go:embed prompts
var prompts embed.FS

func prompt(name string, values ...any) string { return loop.Prompt(prompts, name, values...) }
