package run

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/providers/vendors"
	"github.com/errand/errand/run/workspace/supervisor"
	"github.com/errand/errand/schemas"
)

// Needs is what a task would use.
type Needs struct {
	// MayWrite says that the task could change the tree that it runs in.
	MayWrite bool
	// Models are all that it could ask, and none for a replay.
	Models []*vendors.Connection
}

// Vet returns the error that would keep Once from starting a task with this session's options. It sends nothing and
// writes nothing. The session is to be opened with no_session, and kept for this alone.
func (s *Session) Vet(ctx context.Context, task Task) (needs Needs, err error) {
	if strings.TrimSpace(task.Prompt) == "" && task.PromptFile == "" && task.Resume == "" {
		return needs, errNoPrompt.Fix("give the task a prompt or a prompt_file")
	}
	if task.SessionName != "" {
		if err := persist.CheckName(task.SessionName); err != nil {
			return needs, err
		}
	}
	task.SessionName, task.DryRun, task.NoSession = "", false, false
	task.Events, task.Diff, task.Report, task.Record = "", "", "", ""
	if sessionKeys(task) != nil {
		if s, err = open(ctx, s.options, task, s.masker); err != nil {
			return needs, err
		}
		defer s.Close()
	}
	job := newJob(s.options, task, s.masker)
	job.session = s
	if err := guard(func() error { return job.vet(ctx) }); err != nil {
		return needs, err
	}
	if m := job.models; !job.Result.Run.Replayed {
		needs.Models = slices.DeleteFunc(append(m.fallbacks, m.main, m.escalation, m.summarizer), func(c *vendors.Connection) bool { return c == nil })
	}
	// Without a sandbox, nothing keeps a command from writing.
	commands := job.Task.Verify != "" || len(s.options.Flags.AllowCommand)+len(s.settings.Permissions.AllowCommands) > 0
	needs.MayWrite = job.Result.Config.Permissions != schemas.ReadOnly || commands && s.workspace.Sandbox().Level == supervisor.None
	return needs, nil
}

func (j *Job) vet(ctx context.Context) error {
	if err := j.begin(); err != nil {
		return err
	}
	if err := j.Connect(ctx); err != nil {
		return err
	}
	if err := j.vetTools(ctx); err != nil {
		return err
	}
	_, err := j.taskTurn(ctx)
	if err != nil && schemas.AsError(err).Code == "bad_input" && j.session.SetupCommand() != "" {
		return nil // the command may be what makes the file
	}
	return err
}

// vetTools checks the names in a task's tools, unless that would take starting a server or a plugin for each task.
func (j *Job) vetTools(ctx context.Context) error {
	s := j.session
	servers, _ := s.MCPServers(&j.models.main.Profile)
	if plugins, _ := s.pluginPaths(); j.own.Tools == nil || len(servers)+len(plugins) > 0 {
		return nil
	}
	_, err := s.toolsFor(ctx, &j.models.main.Profile, true)
	return err
}

// SetupCommand returns the --setup command in force, or "".
func (s *Session) SetupCommand() string { return cmp.Or(s.options.Setup, s.settings.Setup) }

// PrivatePaths returns errand's own files, which a copy of the workspace must leave out.
func (s *Session) PrivatePaths() []string { return s.privatePaths() }
