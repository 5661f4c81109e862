package run

import (
	"cmp"
	"context"
	"strings"

	"github.com/errand/errand/providers/vendors"
	"github.com/errand/errand/run/attempt"
	"github.com/errand/errand/run/internal/parallel"
	"github.com/errand/errand/run/output"
	"github.com/errand/errand/run/plugins"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/schemas"
)

// Perform returns the usual work for one job: the task's prompt, with its checks and attempts.
func Perform() Stages {
	var series attempt.Series
	var prompted bool
	return Stages{
		Validate: func(ctx context.Context, j *Job) (err error) {
			s, begun := j.Spec, len(j.conversation.History.Messages) > 0
			prompted = strings.TrimSpace(s.Prompt) != "" || s.PromptFile != "" || s.Given != nil || begun
			if !prompted {
				if s.Prepare == "" {
					return attempt.ErrNoPrompt // This comes before any complaint about a model.
				}
				if j.Spec, err = promptForPrepared(s); err != nil {
					return err
				}
			}
			if j.rules.Earlier.Changes, j.rules.Earlier.Times, err = j.conversation.TakeOver(ctx, s); err != nil {
				return err
			}
			if !prompted && j.noModel != nil && s.Model+s.Replay == "" {
				return nil // A codemod that passes needs no model.
			}
			j.rules.Overlap = true
			series = attempt.Series{Rules: j.rules, Judge: &j.judge, Tracking: j.tracking}
			if series.First, err = j.Attempt(); err == nil {
				series.Turn, err = j.input().Turn(ctx, *j.Result.Config.Model, begun)
			}
			if prompted {
				j.conversation.Expect(series.Turn.Message)
			}
			return err
		},
		Work: func(ctx context.Context, j *Job) error {
			defer j.rules.Settle()
			j.checked = true
			if j.Spec.Prepare != "" {
				notes, err := j.checkPrepared(ctx, prompted)
				if notes == nil {
					return err
				}
				series.Turn.Notes = append(notes, series.Turn.Notes...)
			}
			if j.Spec.FromSummary && !j.conversation.Summarized {
				if err := series.First.Summarize(ctx); err != nil {
					return err
				}
				j.conversation.Summarized = true
			}
			result, err := series.Run(ctx)
			j.rules.WarnOfUndone(result.Verdict)
			j.Adopt(result)
			j.adoptVerdict(result.Verdict)
			j.Result.Judgement = result.Judgement
			return err
		},
	}
}

// Needs is what a task would use.
type Needs struct {
	// Spec is what the task resolves to.
	Spec spec.Spec
	// MayWrite says that the task could change the tree that it runs in.
	MayWrite bool
	// Models are all that it could ask, and none for a replay.
	Models []*vendors.Connection
}

// Needs returns what a task would use, or the error that would keep Once from starting it with this session's options.
// It sends nothing and writes nothing. The session is to be opened with no_session, and kept for this alone.
func (s *Session) Needs(ctx context.Context, task Task) (needs Needs, err error) {
	defer parallel.Recover(&err)
	if strings.TrimSpace(task.Prompt) == "" && task.PromptFile == "" && task.Resume == "" && s.caller.Prepare == "" {
		return needs, attempt.ErrNoPrompt.Fix("give the task a prompt or a prompt_file")
	}
	task.Findings, task.SARIF, task.CodeQuality = task.Findings || task.SARIF+task.CodeQuality != "", "", ""
	task.DryRun, task.Events, task.Diff, task.Report, task.Record = false, "", "", "", ""
	next, err := spec.Resolve(s.caller, task, s.spec.Settings)
	if err != nil {
		return needs, err
	}
	masker := s.Workspace().Masker()
	if next.OpeningKeys != nil {
		if s, err = open(ctx, s.options, task, masker); err != nil {
			return needs, err
		}
		defer s.Close()
	}
	job, err := s.newJob(next, output.New(masker, nil))
	if err != nil {
		return needs, err
	}
	job.connect(ctx, s.Models())
	err = cmp.Or(validatePrepare(ctx, job), Perform().Validate(ctx, job))
	// --setup may be what makes the file.
	if err != nil && (schemas.AsError(err).Code != "bad_input" || next.Setup == "" || job.models == nil) {
		return needs, err
	}
	// Checking the names of a task's tools is not worth starting a server or a plugin for each task.
	servers, _ := s.tree.Tools.Servers(&job.profile)
	if scripts, _ := plugins.Paths(next.Settings); next.SetBy("tools") == spec.Task && len(servers)+len(scripts) == 0 {
		if _, err := job.Tools(ctx); err != nil {
			return needs, err
		}
	}
	// Without a sandbox, nothing keeps a command from writing.
	commands := next.Verify != "" || len(next.Allowed.AllowCommands) > 0
	needs.MayWrite = next.Permissions != schemas.ReadOnly || (commands && s.Workspace().Sandbox().Level == "none")
	needs.Spec = next
	if job.models != nil {
		needs.Models = job.models.All()
	}
	return needs, nil
}
