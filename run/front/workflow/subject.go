package workflow

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/output/findings"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/schemas"
)

// maxDiffBytes is the size of the largest diff to review, binary files included.
const maxDiffBytes = 256 << 20

// subject is the changes that a review is about.
type subject struct {
	name, diff string
	// within is the way from the top of the repository, where the diff's paths start, down to the workspace.
	within string
	// commit is set if the lines are those of a commit, and not of the tree.
	commit string
	// source reads a file as the changes leave it, or as it was if they delete it.
	source findings.Source
	// closed has the changed files that the model may not read, from the workspace.
	closed []string
	// generated has those whose lines are left out of the diff.
	generated []string
}

// readSubject returns one commit, or else the tree's changes since it left base, or else those that are not committed.
func readSubject(ctx context.Context, w *workspace.Workspace, base, commit string) (s subject, err error) {
	repo, within := git.Enclosing(w.Dir())
	s.within = within
	if repo.Dir == "" {
		return s, schemas.Setup("no_repository", "a review needs a git repository, and %s is in none", w.Dir()).
			Fix("use --findings with a prompt")
	}
	span, err := git.FindSpan(ctx, w.Dir(), base, commit, "%s=%s")
	if err != nil {
		return s, err
	}
	from := span.From
	s.name, s.commit = span.Name, span.To
	// With --text, the changes cannot hide a file by calling it binary in .gitattributes.
	args := strings.Fields("diff --text --find-renames --unified=5 " + from + " " + s.commit + " -- .")
	diff := &limitedText{}
	if err := gitText(ctx, w, diff, args...); err != nil {
		return s, cmp.Or(context.Cause(ctx), error(schemas.Setup("bad_input", "cannot read the diff: %v", err)))
	}
	list := func(command string) []string {
		said, _ := git.Ask(ctx, w.Dir(), strings.Fields(command)...) // The diff above has shown that git works here.
		return git.Items(said)
	}
	// The sandbox hides even that a closed file has changed, so the names are asked for outside it.
	changed := list("diff --name-only -z --no-renames --relative " + from + " " + s.commit + " -- .")
	deleted := list("diff --name-only -z --no-renames --relative --diff-filter=D " + from + " " + s.commit + " -- .")
	s.source = func(ctx context.Context, path string) ([]byte, error) {
		switch {
		case slices.Contains(deleted, path) && (commit != "" || !files.Exists(w.Abs(path))):
			return fileAt(ctx, w, from, path)
		case commit != "":
			return fileAt(ctx, w, span.To, path)
		}
		return w.ReadFile(ctx, path, findings.MaxFileBytes)
	}
	if commit == "" {
		for _, path := range list("ls-files -z --others --exclude-standard") {
			addUntracked(ctx, w, diff, within, path)
			changed = append(changed, path)
		}
	}
	s.closed = slices.DeleteFunc(changed, func(path string) bool { return !w.Hidden(w.Abs(path), false) })
	if diff.over {
		return s, schemas.Setup("bad_input", "the diff is larger than the limit of %d MiB", maxDiffBytes>>20).
			Fix("review one folder at a time, with --cwd")
	}
	s.diff, s.generated = abridge(ctx, repo.Top, from, diff.buffer.String())
	return s, context.Cause(ctx)
}

// addUntracked adds a file that git does not know yet. An empty one is left out, since it is often where the result goes.
func addUntracked(ctx context.Context, w *workspace.Workspace, diff *limitedText, within, path string) {
	if info, err := os.Lstat(w.Abs(path)); err != nil || !info.Mode().IsRegular() || info.Size() == 0 || w.Hidden(w.Abs(path), false) {
		return
	}
	fmt.Fprintf(diff, "diff --git %q %[1]q\nnew file\n", "b/"+within+path)
	content, err := w.ReadFile(ctx, path, findings.MaxFileBytes)
	if err != nil {
		fmt.Fprintf(diff, "[it cannot be read: %v]\n", config.Cause(err))
		return
	}
	fmt.Fprint(diff, "@@ -0,0 +1 @@\n")
	for line := range strings.Lines(w.Mask(string(content))) {
		fmt.Fprintf(diff, "+%s\n", strings.TrimSuffix(line, "\n"))
	}
}

func fileAt(ctx context.Context, w *workspace.Workspace, commit, path string) ([]byte, error) {
	if kind, _ := git.Command(ctx, w.Dir(), "cat-file", "-t", commit+":./"+path).Output(); string(kind) != "blob\n" {
		return nil, errors.New("the commit has no such file")
	}
	content := &limitedText{}
	err := gitText(ctx, w, content, "show", commit+":./"+path)
	return content.buffer.Bytes(), err
}

// gitText runs git as the model's own tool does, so that closed files and secrets stay out of the text.
func gitText(ctx context.Context, w *workspace.Workspace, into *limitedText, args ...string) error {
	outcome, err := w.Git(ctx, args, into)
	if err == nil && outcome.ExitCode != 0 {
		err = errors.New(strings.TrimSpace(outcome.Output))
	}
	return err
}

// limitedText keeps text up to maxDiffBytes.
type limitedText struct {
	mu     sync.Mutex
	buffer bytes.Buffer
	over   bool
}

func (t *limitedText) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.over = t.over || t.buffer.Len()+len(data) > maxDiffBytes
	if !t.over {
		t.buffer.Write(data)
	}
	return len(data), nil
}

// Show returns the end of the text, which says why a command failed.
func (t *limitedText) Show(bool) string { return string(t.buffer.Bytes()[max(0, t.buffer.Len()-500):]) }
