package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/run/workspace/policy"
	"github.com/errand/errand/run/workspace/sandbox"
	"github.com/errand/errand/schemas"
)

const gitTimeout = 5 * time.Minute

// Git runs status, diff, log, show, add or commit for the git tool, and gives keep, which may be nil, the output. It runs in the sandbox
// if there is one, with the repository's helper programs off, and leaves the content of hidden paths out.
func (w *Workspace) Git(ctx context.Context, args []string, keep Keeper) (*Outcome, error) {
	c := Command{Argv: append([]string{"git"}, args...)}
	if strings.ContainsRune(c.String(), 0) {
		return nil, errors.New("an argument holds a NUL byte")
	}
	call, err := git.Parse(args)
	if err != nil {
		return nil, err
	}
	repo := git.Locate(w.dir)
	if repo.Dir == "" {
		return nil, fmt.Errorf("%s is not in a git repository", w.dir)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	mode := w.Mode()
	if call.Changes() {
		if mode == schemas.ReadOnly {
			return nil, w.refuse(ctx, ActionCommand, c.String(), policy.ReadOnlyRun, policy.FlagWorkspace)
		}
		if err := w.approveCommand(ctx, c, mode); err != nil {
			return nil, err
		}
	}
	defer time.AfterFunc(gitTimeout+time.Second, cancel).Stop() // for the look-ups around the command
	if err := w.checkOperands(ctx, repo, call); err != nil {
		return nil, err
	}
	args = call.Args()
	switch call.Name {
	case "add":
		args = append(args, w.unstageable(repo, call, mode)...)
	case "commit":
		args = append(w.missingIdentity(ctx, mode), args...)
	}
	hidden := func(path string) bool { return w.Hidden(filepath.Join(repo.Top, path), false) }
	c = gitCommand(ctx, w.dir, args)
	c.Keep, c.Filter = keep, func(to io.Writer) io.WriteCloser { return git.NewPatchFilter(to, hidden) }
	outcome, err := w.runApproved(ctx, c, mode, call.Changes())
	if call.Name == "commit" && err == nil && outcome.ExitCode == 0 {
		// Hooks are the checkout's code, which a run that was given only this tool must not start.
		if hooks := git.CommitHooks(ctx, w.dir); hooks != nil {
			outcome.Output += w.sandbox.SkippedHooks(hooks)
		}
	}
	return outcome, err
}

// checkOperands refuses hidden paths, also as REV:PATH; paths outside the repository, which diff would compare on disk;
// and blobs named by their id, whose path cannot be known.
func (w *Workspace) checkOperands(ctx context.Context, repo git.Repository, call git.Call) error {
	for _, operand := range slices.Concat(call.Operands, call.Paths) {
		candidates := []string{w.Abs(operand)}
		_, refusal := w.policy.Judge(w.Mode(), w.sandbox.Temp(), files.Real(candidates[0]), true, false)
		if refusal != nil && !files.Within(repo.Top, candidates[0]) {
			return w.refuse(ctx, ActionRead, candidates[0], refusal.Reason, refusal.Flag)
		}
		for _, rest, found := strings.Cut(operand, ":"); found; _, rest, found = strings.Cut(rest, ":") {
			candidates = append(candidates, filepath.Join(repo.Top, rest), filepath.Join(w.dir, rest))
		}
		for _, path := range candidates {
			if r := w.policy.Hidden(w.Mode(), path, files.IsDir(path)); r != nil {
				return w.refuse(ctx, ActionRead, w.Rel(path), r.Reason, r.Flag)
			}
		}
		id, _, _ := strings.Cut(operand, "^")
		if !call.Changes() && call.Name != "log" && len(id) >= 4 && strings.Trim(id, "0123456789abcdefABCDEF") == "" {
			kind, _ := git.Command(ctx, w.dir, "cat-file", "-t", id).Output()
			if string(kind) == "blob\n" || string(kind) == "tree\n" && call.Name == "show" {
				return fmt.Errorf("%s is not a commit; name a file as REVISION:PATH", operand)
			}
		}
	}
	return nil
}

// unstageable returns pathspecs that keep hidden files out of git add.
func (w *Workspace) unstageable(repo git.Repository, call git.Call, mode schemas.Mode) (specs []string) {
	closed, err := w.sandbox.ClosedPaths(mode)
	// Alone, an exclusion would turn a bare git add into one of everything.
	if err != nil || !call.Selects() {
		return nil
	}
	for _, path := range slices.Concat(closed, w.policy.Private) {
		if rel, inside := files.Below(repo.Top, path); inside && w.Hidden(path, false) {
			// With a backslash first it is a pattern to git, which would complain of a plain name that is ignored.
			pattern := `:(top,exclude,glob)\` + strings.TrimPrefix(git.Pattern(filepath.ToSlash(rel)), `\`)
			specs = append(specs, pattern, pattern+"/**")
		}
	}
	return specs
}

// missingIdentity returns options for the parts of the author's identity that git's config lacks.
func (w *Workspace) missingIdentity(ctx context.Context, mode schemas.Mode) (options []string) {
	known, err := w.runApproved(ctx,
		gitCommand(ctx, w.dir, []string{"config", "--name-only", "--get-regexp", `^user\.(name|email)$`}), mode, false)
	if err != nil {
		return nil // the commit meets the same failure
	}
	if !strings.Contains(known.Output, "user.name") {
		options = append(options, "-c", "user.name="+sandbox.AuthorName)
	}
	if !strings.Contains(known.Output, "user.email") && w.policy.Env.Get("EMAIL") == "" {
		options = append(options, "-c", "user.email="+sandbox.AuthorEmail)
	}
	return options
}

func gitCommand(ctx context.Context, dir string, args []string) Command {
	return Command{
		Argv: append([]string{git.Program()}, git.Harden(ctx, dir, args)...), Env: git.Env(), Origin: sandbox.ByGitTool, Timeout: gitTimeout,
	}
}
