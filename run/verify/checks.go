package verify

import (
	"cmp"
	"context"
	"embed"
	"errors"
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

// Verdict is what the checks made of one state of the work.
type Verdict struct {
	// Changes are those that were checked.
	Changes *changes.Set
	// Verification is nil if there is no command to check with.
	Verification *schemas.Verification
	Attention    []schemas.Attention
	// Unseen is true if Verification's output is from a run that the model may not see.
	Unseen bool
	// Refusal is nil if the changes passed, and else a *loop.Rejection.
	Refusal error

	// after is the run of the check on the changes as they are.
	after *result
}

// Checks apply the rules to the work of one attempt.
type Checks struct {
	*Rules
	Tree

	emit func(schemas.Event)
	// turn is held while the clean tree is in use.
	turn         chan struct{}
	seen         seen
	toldOfBefore bool

	// begun is when the attempt began, by the clock that files are stamped with.
	begun int64
	runs  int
	last  Verdict
	// verdicts holds those that were reached on a clean tree, which need not be reached again.
	verdicts map[Digest]Verdict
	// pastLinters is nil unless the tests had to be run on the old tree, because the run before the work stopped short of them.
	pastLinters *result
	// leftByCommand are paths that only the command touched. They are not the model's work.
	leftByCommand []string
}

// For returns the checks of an attempt that works in tree.
func (r *Rules) For(tree Tree) *Checks {
	return &Checks{Rules: r, Tree: tree, emit: r.emit, turn: make(chan struct{}, 1), begun: r.prepared.start(), verdicts: map[Digest]Verdict{}}
}

// Verdict returns the latest verdict. Before the first, it has only the run before the work.
func (c *Checks) Verdict() Verdict {
	verdict := c.last
	if verdict.Verification == nil && !c.beforeIsPending() && c.before != nil {
		verdict.Verification = c.verification(c.Tree)
	}
	return verdict
}

// Run checks the tree as it stands. Its error is the Verdict's Refusal, or says why there is no Verdict.
func (c *Checks) Run(ctx context.Context) (Verdict, error) {
	if err := c.awaitBefore(ctx); err != nil {
		return Verdict{}, err
	}
	release, err := c.takeTurn(ctx)
	if err != nil {
		return Verdict{}, err
	}
	defer release()
	hasCommand := c.spec.Verify != ""
	if hasCommand || len(c.Protect.Globs) > 0 {
		// A process left running could change the tree after it has passed.
		if err := c.Workspace.Quiesce(); err != nil {
			return Verdict{}, err
		}
	}
	// The checks see the disk, and would pass on text that the model has replaced in an editor.
	if unsaved := c.Workspace.Unsaved(); len(unsaved) > 0 && (hasCommand || slices.ContainsFunc(unsaved, c.Protect.Has)) {
		return Verdict{},
			schemas.Fail(schemas.VerifyFailed, "unsaved", "the checks cannot run, because the editor has not saved %s", listOf(unsaved)).
				Fix("save or revert them, then send another message")
	}
	set, err := c.allChanges(ctx, c.Tree)
	if err != nil {
		return Verdict{}, err
	}
	// Staging a file resolves a conflict and leaves the digest as it was, so this verdict is not kept.
	if err := c.checkConflicts(ctx, set); err != nil {
		c.last = Verdict{Changes: set, Refusal: err}
		return c.last, err
	}
	var digest Digest
	if c.clean != nil {
		digest = DigestOf(set)
	}
	verdict, known := c.verdicts[digest]
	if !known {
		verdict = c.judge(ctx, set)
	} else if refusal, refused := errors.AsType[*loop.Rejection](verdict.Refusal); refused {
		verdict.Refusal = &loop.Rejection{Feedback: prompt("refused_again", refusal.Outcome.Message), Outcome: refusal.Outcome}
	}
	if _, isRefusal := errors.AsType[*loop.Rejection](verdict.Refusal); verdict.Refusal != nil && !isRefusal {
		return Verdict{}, verdict.Refusal
	}
	c.last = verdict
	if c.clean != nil {
		c.verdicts[digest] = verdict
	}
	return verdict, verdict.Refusal
}

// runOnce runs the check as it was written on a set of changes, unless it has run on the same ones.
func (c *Checks) runOnce(ctx context.Context, try trial) (*result, error) {
	if c.clean == nil {
		return c.place.run(ctx, try)
	}
	digest := DigestOf(try.changes)
	if known, found := c.ran.Load(digest); found {
		return known.(*result), nil
	}
	outcome, err := c.place.run(ctx, try)
	if err == nil {
		c.ran.Store(digest, outcome)
	}
	return outcome, err
}

func (c *Checks) judge(ctx context.Context, set *changes.Set) Verdict {
	p := &proof{Checks: c, set: set}
	own := pathsOf(c.prepared.since(set).Files)
	err := cmp.Or(c.checkProtected(own), c.checkPrepared(ctx, set), c.checkChanged(set), c.checkSecrets(set))
	if err == nil && c.spec.Verify == "" {
		err = c.checkSyntax(ctx, set) // With a command, the project's own tools decide.
	} else if err == nil {
		err = p.prove(ctx)
	}
	p.noteChanges()
	verdict := Verdict{Changes: set, Attention: p.notes.list(c.Workspace.Masker()), after: p.after}
	verdict.Refusal = cmp.Or(err, c.checkAttention(verdict.Attention))
	if p.after != nil {
		c.emit(schemas.Event{Type: schemas.Verified, Verification: new(*p.report), Attention: verdict.Attention})
		p.report.Output = cmp.Or(p.unseen, p.report.Output) // The model can read the events.
		verdict.Verification, verdict.Unseen = p.report, p.unseen != ""
	}
	return verdict
}

func (c *Checks) checkChanged(set *changes.Set) error {
	if c.spec.ExpectChanges && !slices.ContainsFunc(set.Files, func(file changes.File) bool {
		return !slices.Contains(c.leftByCommand, file.Path) && !isPythonCache(file.Path)
	}) {
		return reject(prompt("unchanged"), "no_changes", "no file changed",
			"read the answer; leave out --expect-changes if that is a fine outcome")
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
	return reject(prompt("protected", list), "protected_path", "protected paths changed: "+list,
		"narrow --protect if the task needs those paths; errand undo takes back changes that were kept")
}

func (c *Checks) checkSyntax(ctx context.Context, set *changes.Set) error {
	problems := c.SyntaxErrors(ctx, func(yield func(tools.Revision) bool) {
		for _, file := range set.Files {
			before, beforeOK := textOf(file.Before)
			after, afterOK := textOf(file.After)
			if beforeOK && afterOK && file.After != nil && !yield(tools.Revision{Path: file.Path, Before: before, After: after}) {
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
