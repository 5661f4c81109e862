package git

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/errand/errand/schemas"
)

// Span is a piece of work in a repository.
type Span struct {
	// Name describes it for a person.
	Name string
	// From is the commit before the work, or the empty tree. To is the commit that ends it, or "" for the working tree.
	From, To string
	// FromNothing is true if there is no commit before the work.
	FromNothing bool
}

// Ask runs git, and returns what it printed without the final newline. Its error holds what git said.
func Ask(ctx context.Context, dir string, args ...string) (string, error) {
	return askWith(ctx, dir, "", args...)
}

func askWith(ctx context.Context, dir, stdin string, args ...string) (string, error) {
	var complaint bytes.Buffer
	command := Command(ctx, dir, args...)
	command.Stdin, command.Stderr = strings.NewReader(stdin), &complaint
	said, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %s", args[0], cmp.Or(strings.TrimSpace(complaint.String()), err.Error()))
	}
	return strings.TrimSuffix(string(said), "\n"), nil
}

// FindSpan returns one commit, or else the working tree's changes since it left base, or else those that are not committed.
// option is how the caller's user writes an option, with places for its name and value.
func FindSpan(ctx context.Context, dir, base, commit, option string) (s Span, err error) {
	if base != "" && commit != "" {
		return s, schemas.Setup("bad_argument", "there is both a base and a commit").Fix("leave one out")
	}
	ask := func(args ...string) string {
		said, _ := Ask(ctx, dir, args...) // What git does not know is dealt with below.
		return said
	}
	named, baseExample := cmp.Or(commit, base, "HEAD"), fmt.Sprintf(option, "base", "main")
	id := ask("rev-parse", "--verify", "--quiet", "--end-of-options", named+"^{commit}")
	switch {
	case strings.HasPrefix(id, "^") || id == "" && isRange(named):
		return s, schemas.Setup("bad_argument", "%q is a range, and not one commit", named).
			Fix("for a branch, check it out and name where it began, as in %s; for one commit, pass %s",
				baseExample, fmt.Sprintf(option, "commit", "ID"))
	case id == "" && (named != "HEAD" || commit != ""):
		return s, cmp.Or(context.Cause(ctx), error(schemas.Setup("bad_argument", "git knows no commit %q", named).
			Fix("check the name, or fetch it first")))
	case commit != "":
		header, _, _ := strings.Cut(ask("cat-file", "commit", id), "\n\n")
		s = Span{"the commit " + commit, ask("rev-parse", "--verify", "--quiet", id+"^"), id, !strings.Contains(header, "\nparent ")}
	case base != "" && base != "HEAD":
		s = Span{Name: "the changes since " + base, From: ask("merge-base", id, "HEAD")}
	default:
		s = Span{Name: "the uncommitted changes", From: id, FromNothing: id == ""}
	}
	if s.FromNothing {
		s.From = ask("hash-object", "-t", "tree", "--stdin")
	}
	if s.From == "" && base != "" && ask("rev-parse", "--is-shallow-repository") == "false" {
		return s, schemas.Setup("bad_argument", "%s and HEAD have no commit in common", base).
			Fix("name the branch that this one left, as in %s", baseExample)
	}
	if s.From == "" {
		return s,
			schemas.Setup("bad_argument", "the history does not show where %s begin", strings.Replace(s.Name, "the commit", "the changes of", 1)).
				Fix("fetch more of it, as git fetch --unshallow does")
	}
	return s, nil
}

// isRange reports whether a name uses one of git's notations for several commits.
func isRange(name string) bool {
	return strings.HasPrefix(name, "^") ||
		slices.ContainsFunc([]string{"..", "^!", "^@", "^-"}, func(mark string) bool { return strings.Contains(name, mark) })
}
