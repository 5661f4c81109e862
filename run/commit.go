package run

import (
	"context"
	"fmt"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/prompt"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/schemas"
)

// commitDiffBytes is how much of a diff the model is shown, head and tail.
const commitDiffBytes = 60_000

// Commit is the work of staging every change and committing it with a message that the model writes.
// The message becomes the answer. Files closed to the model, such as .env, are not staged.
func Commit(push bool) Work {
	return func(ctx context.Context, j *Job) error {
		if git.Locate(j.session.workspace.Dir()).Dir == "" {
			return schemas.Setup("git", "%s is not in a git repository", j.session.dir).Fix("run git init, or pass --cwd")
		}
		if err := j.Connect(ctx); err != nil {
			return err
		}
		if _, err := j.git(ctx, "add", "--all"); err != nil {
			return err
		}
		message, err := j.commitMessage(ctx)
		if err != nil {
			return err
		}
		j.Result.Answer = message
		if _, err := j.git(ctx, "commit", "--message", message); err != nil || !push {
			return err
		}
		return j.push(ctx)
	}
}

func (j *Job) commitMessage(ctx context.Context) (string, error) {
	diff, err := j.git(ctx, "diff", "--cached", "--stat", "--patch")
	if err != nil {
		return "", err
	}
	if strings.TrimSpace(diff) == "" {
		return "", schemas.Fail(schemas.Blocked, "no_changes", "there is nothing to commit").Fix("change a file first")
	}
	subjects, _ := j.git(ctx, "log", "-10", "--format=%s") // a new repository has none
	l := loop.Loop{Budget: j.budget, Masker: j.masker, Emit: j.Emit}
	reply, err := l.Aside(ctx, j.modelFor(j.models.main), prompt.CommitSystem(), fmt.Sprintf("Recent subjects:\n%s\nDiff:\n%s", subjects, diff))
	if err != nil {
		return "", err
	}
	j.Result.Usage.Steps++
	message := strings.TrimSpace(reply.Message.Text())
	if lines := strings.Split(message, "\n"); len(lines) > 2 && strings.HasPrefix(lines[0], "```") && lines[len(lines)-1] == "```" {
		message = strings.TrimSpace(strings.Join(lines[1:len(lines)-1], "\n"))
	}
	if message == "" || reply.Stop != providers.StopEnd {
		return "", schemas.Fail(schemas.ProviderError, "empty_reply", "the model wrote no whole commit message").Fix("the changes are staged; try again")
	}
	return j.masker.Mask(message), nil
}

func (j *Job) git(ctx context.Context, args ...string) (string, error) {
	outcome, err := j.session.workspace.Git(j.As(ctx, "git"), args, commitDiffBytes)
	if err != nil {
		return "", schemas.Setup("git", "git %s: %v", args[0], err)
	}
	if outcome.ExitCode != 0 {
		return "", schemas.Setup("git", "git %s failed: %s", args[0], strings.TrimSpace(outcome.Output))
	}
	return outcome.Output, nil
}

// push runs as the caller, whose credentials and network it needs. A branch with no upstream gets one.
func (j *Job) push(ctx context.Context) error {
	w := j.session.workspace
	outcome, err := w.Run(ctx, workspace.Command{
		Argv:   append([]string{"git"}, git.Harden(ctx, w.Dir(), []string{"push"})...),
		Env:    append(git.Env(), "GIT_CONFIG_PARAMETERS='push.autoSetupRemote=true'"),
		Origin: workspace.Unconfined,
	})
	if err == nil && outcome.ExitCode != 0 {
		err = fmt.Errorf("%s", strings.TrimSpace(outcome.Output))
	}
	if err != nil {
		return schemas.Setup("push_failed", "the commit was made, but git push failed: %v", err).Fix("put that right, then run git push")
	}
	return nil
}
