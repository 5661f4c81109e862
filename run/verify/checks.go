package verify

import (
	"cmp"
	"context"
	"embed"
	"io"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/tools"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

// maxSyntaxBytes is the size of the largest file whose syntax is checked.
const maxSyntaxBytes = 2 << 20

// Checks apply the rules to the work of one attempt.
type Checks struct {
	*Rules
	Tree

	runs int
	// proven identifies the changes that have passed on a clean tree, which need not be checked again.
	proven *Digest
	// leftByCommand are paths that only the command touched. They are not the model's work.
	leftByCommand []string
}

// For returns the checks of an attempt that works in tree.
func (r *Rules) For(tree Tree) *Checks { return &Checks{Rules: r, Tree: tree} }

// Run returns the changes if they pass every check, and else a *loop.Rejection.
func (c *Checks) Run(ctx context.Context) (*changes.Set, error) {
	hasCommand := c.spec.Verify != ""
	if hasCommand || len(c.Protect.Globs) > 0 {
		// A process left running could change the tree after it has passed.
		if err := c.Workspace.Quiesce(); err != nil {
			return nil, err
		}
	}
	// The checks see the disk, and would pass on text that the model has replaced in an editor.
	if unsaved := c.Workspace.Unsaved(); len(unsaved) > 0 && (hasCommand || slices.ContainsFunc(unsaved, c.Protect.Has)) {
		return nil, schemas.Fail(schemas.VerifyFailed, "unsaved", "the checks cannot run, because the editor has not saved %s", listOf(unsaved)).
			Fix("save or revert them, then send another message")
	}
	set, err := c.allChanges(ctx)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(c.checkProtected(pathsOf(set.Files)), c.checkChanged(set), c.checkSecrets(set)); err != nil {
		return nil, err
	}
	if !hasCommand {
		return set, c.checkSyntax(ctx, set) // With a command, the project's own tools decide.
	}
	if digest := DigestOf(set); c.proven == nil || *c.proven != digest {
		if err = c.prove(ctx, set); err == nil && c.clean != nil {
			c.proven = &digest
		} else {
			c.proven = nil
		}
	}
	return set, err
}

func (c *Checks) allChanges(ctx context.Context) (*changes.Set, error) {
	set, err := c.Changes(ctx)
	if err == nil && c.Earlier.Changes != nil {
		set = set.Following(c.Earlier.Changes)
	}
	return set, err
}

func (c *Checks) checkChanged(set *changes.Set) error {
	if c.spec.ExpectChanges && !slices.ContainsFunc(set.Files, func(file changes.File) bool {
		return !slices.Contains(c.leftByCommand, file.Path) && !isPythonCache(file.Path)
	}) {
		return reject(prompt("unchanged"), "no_changes", "no file changed", "read the answer; leave out --expect-changes if that is a fine outcome")
	}
	return nil
}

// isPythonCache reports what merely running Python's tests writes beside them, ignored or not.
func isPythonCache(name string) bool {
	return strings.Contains("/"+name+"/", "/__pycache__/") || strings.Contains("/"+name+"/", "/.pytest_cache/")
}

func (c *Checks) checkProtected(paths []string) error {
	touched := slices.DeleteFunc(slices.Clone(paths), func(name string) bool {
		return isPythonCache(name) || !c.Protect.Has(name)
	})
	if len(touched) == 0 {
		return nil
	}
	list := listOf(touched)
	return reject(prompt("protected", list), "protected_path", "protected paths changed: "+list, "narrow --protect if the task needs those paths; errand undo takes back changes that were kept")
}

func (c *Checks) checkSyntax(ctx context.Context, set *changes.Set) error {
	problems := c.SyntaxErrors(ctx, func(yield func(tools.Revision) bool) {
		for _, file := range set.Files {
			before, beforeOK := textOf(file.Before)
			if after, afterOK := textOf(file.After); beforeOK && afterOK && file.After != nil && !yield(tools.Revision{Path: file.Path, Before: before, After: after}) {
				return
			}
		}
	}, listed)
	if ctx.Err() != nil {
		return context.Cause(ctx)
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

func reject(feedback, code, message, hint string) error {
	return &loop.Rejection{Feedback: feedback, Outcome: &schemas.Error{Status: schemas.VerifyFailed, Code: code, Message: message, Hint: hint}}
}

const listed = 10

func listOf(paths []string) string { return text.List(paths, listed) }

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
