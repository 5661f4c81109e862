package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/shell"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/schemas"
)

func (a *app) proveCommand() *cli.Command {
	var base, commit string
	return &cli.Command{
		Name: "prove", Usage: "give the verdict on uncommitted work, a branch or a commit, with no model", Metadata: printsResult,
		Flags: []cli.Flag{
			textFlag(&base, "base", "prove all that has changed since the branch left `REF`"),
			textFlag(&commit, "commit", "prove the commit `ID`, against its first parent"),
		},
		Action: func(ctx context.Context, command *cli.Command) error {
			if command.Args().Present() {
				return schemas.Setup("bad_flag", "errand prove takes no argument").Fix("name a branch's start with --base, or a commit with --commit")
			}
			return a.prove(ctx, base, commit)
		},
	}
}

// prove does in a copy what a model would have done: it starts from the base, runs --setup, and then makes the changes.
func (a *app) prove(ctx context.Context, base, commit string) error {
	dir, err := config.ResolveDir(a.options.Dir)
	if err != nil {
		return err
	}
	p := &patch{top: git.Locate(dir).Top}
	if p.top == "" {
		return schemas.Setup("no_repository", "errand prove needs a git repository, and %s is in none", dir).Fix("pass --cwd")
	}
	if p.Span, err = git.FindSpan(ctx, dir, base, commit, "--%s %s"); err != nil {
		return err
	}
	if p.FromNothing {
		return schemas.Setup("bad_argument", "there is no commit before %s to compare with", p.Name).Fix("commit a starting point first")
	}
	scratch, err := files.NewScratch("")
	if err != nil {
		return schemas.Setup("copy_failed", "cannot make a temp folder: %v", err).Fix("point TMPDIR at a disk with room")
	}
	defer scratch.Remove() //nolint:errcheck // The next run removes what is left.
	a.options.StandIn = func(path string) (string, error) { return p.atBase(ctx, path, scratch.Dir) }
	a.options.Flags.DryRun, a.options.Flags.NoSession = true, true
	a.do(ctx, run.Task{}, run.Stages{NoJudge: true, NotResumable: true, Validate: p.takeBack, Work: p.apply})
	return nil
}

// patch is somebody's work in a repository.
type patch struct {
	git.Span
	// top is that of the user's own repository, which is only read.
	top  string
	work git.Content
}

// atBase returns a place that holds what the base has at a path. A path outside the repository, or in an ignored folder, stands for itself.
func (p *patch) atBase(ctx context.Context, path, scratch string) (string, error) {
	name, inside := files.Below(p.top, filepath.Join(files.Real(filepath.Dir(path)), filepath.Base(path)))
	if !inside {
		return path, nil
	}
	listing, err := git.Ask(ctx, p.top, "ls-tree", "-r", "-z", p.From, "--", ":(literal)"+name)
	if listing == "" && err == nil && files.Exists(path) {
		if _, notIgnored := git.Ask(ctx, p.top, "check-ignore", "--quiet", "--", name); notIgnored == nil {
			return path, nil
		}
	}
	for _, line := range git.Items(listing) {
		about, file, _ := strings.Cut(line, "\t")
		if isSubmodule := strings.HasPrefix(about, "160000"); !isSubmodule && err == nil {
			err = p.extract(ctx, file, filepath.Join(scratch, file))
		}
	}
	return filepath.Join(scratch, name), err
}

// extract writes the base's version of a file to target. A link is followed inside the base.
func (p *patch) extract(ctx context.Context, file, target string) error {
	command := git.Command(ctx, p.top, "cat-file", "--batch=%(objecttype)", "--follow-symlinks")
	command.Stdin = strings.NewReader(p.From + ":" + file + "\n")
	output, err := command.Output()
	content, isFile := strings.CutPrefix(string(output), "blob\n")
	if err == nil && !isFile {
		return schemas.Setup("untrusted", "in the base, %s is not a regular file inside the repository", file).Fix("leave it out with --isolated")
	}
	return cmp.Or(err, os.MkdirAll(filepath.Dir(target), 0o700), os.WriteFile(target, []byte(strings.TrimSuffix(content, "\n")), 0o600))
}

// takeBack stores the work in the copy's repository, and then makes the copy as it was at the base.
func (p *patch) takeBack(ctx context.Context, job *run.Job) (err error) {
	if job.Spec.Verify == "" {
		return schemas.Setup("bad_flag", "errand prove needs a check to run").Fix("add --verify, or set verify in the base's errand.yaml")
	}
	w := job.Tree.Workspace
	repo, within := git.Enclosing(w.Dir())
	p.work, err = git.WorkingContent(ctx, repo.Top, func(name string) bool {
		return w.Hidden(filepath.Join(repo.Top, name), false) || job.Tree.IsOutput(filepath.Join(p.top, name))
	})
	if errors.Is(err, git.ErrNoCopy) {
		return schemas.Setup("no_repository", "git ignores %s, so it holds no work to prove", job.Spec.Dir).Fix("pass --cwd")
	}
	if p.To != "" {
		// The working tree is not the subject, and so may be in any state.
		p.work, err = git.Content{Tree: p.To}, nil
	}
	if err == nil {
		err = p.checkScope(ctx, job, repo.Top, within)
	}
	if err == nil {
		err = git.Content{Tree: p.From}.CheckOut(ctx, repo.Top)
	}
	// Cleaning comes last, so that the base's own rules say what is ignored.
	for _, args := range [][]string{{"reset", "--quiet", p.From, "--"}, {"clean", "-dfq"}} {
		if err == nil {
			_, err = git.Ask(ctx, repo.Top, args...)
		}
	}
	return gitFailed(err)
}

// checkScope refuses work that is not all in the workspace, since the verdict would be on a part of it.
// It also refuses an empty branch, so that a job which checked out the wrong one does not pass.
func (p *patch) checkScope(ctx context.Context, job *run.Job, top, within string) error {
	listing, err := git.Ask(ctx, top, "diff-tree", "-r", "-z", "--name-only", "--no-renames", p.From, p.work.Tree)
	if err == nil && listing == "" && p.To == "" && !p.work.Uncommitted {
		return schemas.Fail(schemas.Blocked, "no_changes", "there is no work to prove").
			Fix("check out a branch and name its start with --base, or name a commit with --commit")
	}
	outside := slices.DeleteFunc(git.Items(listing), func(name string) bool { return strings.HasPrefix(name, within) })
	if len(outside) > 0 {
		return schemas.Setup("bad_cwd", "%s reach outside the workspace: %s",
			strings.Replace(p.Name, "the commit", "the changes of", 1), text.List(outside, 5)).
			Fix("run errand prove at the top of the repository, with --verify %s", shell.Quote("cd "+shell.Quote(within)+" && "+job.Spec.Verify))
	}
	return err
}

func (p *patch) apply(ctx context.Context, job *run.Job) error {
	if err := job.Tree.BeginChange(ctx); err != nil {
		return err
	}
	return gitFailed(p.work.CheckOut(ctx, git.Locate(job.Tree.Workspace.Dir()).Top, p.From))
}

func gitFailed(err error) error {
	if err == nil || schemas.AsError(err).Status != schemas.InternalError {
		return err
	}
	return schemas.Setup("git", "cannot lay out the work in a copy: %v", err).
		Fix("resolve any conflicts, and fetch the history of the repository and its submodules")
}
