package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/run"
	"github.com/errand/errand/run/attempt"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/output"
	"github.com/errand/errand/run/prompt"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/schemas"
)

// commitDiffBytes is how much of a diff the model is shown, head and tail.
const commitDiffBytes = 60_000

// commit is the work of staging every change and committing it with a message that the model writes.
// The message becomes the answer. Files closed to the model, such as .env, are not staged, nor are errand's own outputs.
func commit(push bool) run.Stages {
	var writer attempt.Attempt
	stages := run.Stages{
		NoJudge: true,
		Validate: func(ctx context.Context, j *run.Job) (err error) {
			if git.Locate(j.Tree.Workspace.Dir()).Dir == "" {
				return schemas.Setup("git", "%s is not in a git repository", j.Spec.Dir).Fix("run git init, or pass --cwd")
			}
			if err := refuseConflicts(ctx, git.Locate(j.Tree.Workspace.Dir()).Top); err != nil {
				return err
			}
			if span, err := git.FindSpan(ctx, j.Tree.Workspace.Dir(), "", "", ""); err == nil && !span.FromNothing {
				j.CheckUncommitted()
			}
			writer, err = j.Attempt()
			return err
		},
		AfterChecks: func(ctx context.Context, j *run.Job) (err error) {
			top := git.Locate(j.Tree.Workspace.Dir()).Top
			if err := stageAll(ctx, j, top); err != nil {
				return err
			}
			if err := refuseSecrets(ctx, j, top); err != nil {
				return err
			}
			if j.Result.Answer, err = commitMessage(ctx, j, writer); err != nil {
				return err
			}
			_, err = runGit(ctx, j, "commit", "--message", j.Result.Answer)
			return err
		},
	}
	if push {
		stages.Publish = pushCommit
	}
	return stages
}

// stageAll leaves out the outputs that git does not track. One that the user has added is meant to be committed.
func stageAll(ctx context.Context, j *run.Job, top string) error {
	untracked, err := listFiles(ctx, top, "--others", "--exclude-standard")
	if err != nil {
		return err
	}
	args, outputs, realTop := []string{"add", "--all", "--", ":/"}, []string{}, git.Locate(j.Spec.Dir).Top
	for _, name := range untracked {
		if output.IsWritten(j.Spec.Settings, filepath.Join(realTop, name)) {
			args, outputs = append(args, ":(top,exclude,literal)"+name), append(outputs, name)
		}
	}
	if len(outputs) > 0 {
		j.Emit(schemas.Event{
			Type: schemas.Warning,
			Text: "errand's own outputs were left out; git add one to commit it: " + text.Head(strings.Join(outputs, ", "), 1000),
		})
	}
	if _, err = runGit(ctx, j, args...); err != nil {
		return err
	}
	left, err := listFiles(ctx, top, "--others", "--modified", "--exclude-standard")
	closed := slices.DeleteFunc(left, func(name string) bool { return !j.Tree.Workspace.Hidden(filepath.Join(top, name), false) })
	if len(closed) > 0 {
		j.Emit(schemas.Event{Type: schemas.Warning, Text: "files that are closed to the model were left out: " + text.List(closed, 20)})
	}
	return err
}

func commitMessage(ctx context.Context, j *run.Job, writer attempt.Attempt) (string, error) {
	diff, err := runGit(ctx, j, "diff", "--cached", "--stat", "--patch")
	if err != nil {
		return "", err
	}
	if strings.TrimSpace(diff) == "" {
		return "", schemas.Fail(schemas.Blocked, "no_changes", "there is nothing to commit").Fix("change a file first")
	}
	subjects, _ := runGit(ctx, j, "log", "-10", "--format=%s") // A new repository has none.
	reply, err := writer.Ask(ctx, prompt.CommitSystem(), fmt.Sprintf("Recent subjects:\n%s\nDiff:\n%s", subjects, diff))
	if err != nil {
		return "", err
	}
	message := strings.TrimSpace(reply.Message.Text())
	if lines := strings.Split(message, "\n"); len(lines) > 2 && strings.HasPrefix(lines[0], "```") && lines[len(lines)-1] == "```" {
		message = strings.TrimSpace(strings.Join(lines[1:len(lines)-1], "\n"))
	}
	if message == "" || reply.Stop != providers.StopEnd {
		return "", schemas.Fail(schemas.ProviderError, "empty_reply", "the model wrote no whole commit message").
			Fix("the changes are staged; try again")
	}
	return j.Tree.Workspace.Mask(message), nil
}

func runGit(ctx context.Context, j *run.Job, args ...string) (string, error) {
	outcome, err := j.Tree.Workspace.Git(j.As(ctx, "git"), args, &text.Excerpt{Limit: commitDiffBytes})
	if err != nil {
		return "", schemas.Setup("git", "git %s: %v", args[0], err)
	}
	if outcome.ExitCode != 0 {
		return "", schemas.Setup("git", "git %s failed: %s", args[0], strings.TrimSpace(outcome.Output))
	}
	return outcome.Output, nil
}

// pushCommit runs as the caller, whose credentials and network it needs. A branch with no upstream gets one.
func pushCommit(ctx context.Context, j *run.Job) error {
	w := j.Tree.Workspace
	outcome, err := w.Run(ctx, workspace.Command{
		Argv:   append([]string{"git"}, git.Harden(ctx, w.Dir(), []string{"push"})...),
		Env:    append(git.Env(), "GIT_CONFIG_PARAMETERS='push.autoSetupRemote=true'"),
		Origin: workspace.Unconfined,
	})
	if err == nil && outcome.ExitCode != 0 {
		err = errors.New(strings.TrimSpace(outcome.Output))
	}
	if err != nil {
		return schemas.Setup("push_failed", "the commit was made, but git push failed: %v", err).Fix("put that right, then run git push")
	}
	return nil
}
