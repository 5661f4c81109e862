package run

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/verify"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/schemas"
)

// begin settles the job's limits, permissions and checks.
func (j *Job) begin() error {
	s, task := j.session, &j.Task
	*task = overlay(*task, Task{
		Limits: s.settings.Limits, Verify: s.settings.Verify, Protect: s.settings.Protect, Fallback: s.settings.Fallback,
	})
	if most := s.settings.Limits.MaxCost; most > 0 && s.options.Flags.MaxCost == 0 {
		task.MaxCost = min(task.MaxCost, most) // a task cannot spend more than the caller would
	}
	task.MaxSteps = cmp.Or(task.MaxSteps, schemas.DefaultMaxSteps)
	task.Timeout = cmp.Or(task.Timeout, schemas.DefaultTimeout)
	j.budget = &loop.Budget{Limits: task.Limits, Started: j.Result.Run.StartedAt, Usage: &j.Result.Usage, OnCost: s.options.OnCost}
	j.describe()

	mode, err := narrowMode(s.mode, s.options.Flags.Permissions != "", j.own)
	if err != nil {
		return err
	}
	if task.Plan {
		mode = schemas.ReadOnly
	}
	s.workspace.SetMode(mode)
	j.Result.Config.Permissions = mode

	protected, err := verify.Protect(task.Protect, s.dir)
	if err != nil {
		return err
	}
	j.checks = &verify.Checks{
		Command: task.Verify, Origin: workspace.ByCaller, Protect: protected, ExpectChanges: task.ExpectChanges,
		Workspace: s.workspace, Changes: j.changes, Revert: j.revert, Broken: j.broken, Emit: j.Emit,
	}
	if j.own.Verify != "" && s.options.Flags.Verify == "" {
		j.checks.Origin = workspace.ByModel // a task gets no command past the gate that the model could not
	}
	if err := j.openOwnFiles(); err != nil {
		return err
	}
	for _, warning := range append(s.Warnings(), protected.Warnings...) {
		s.warn(warning)
	}
	return nil
}

// describe fills in what the result says of the settings in force.
func (j *Job) describe() {
	s, task, result := j.session, j.Task, j.Result
	result.Run.Cwd, result.Run.DryRun = s.dir, s.workspace.Dir() != s.dir
	result.Config.Files = append(result.Config.Files, s.settings.Files...)
	result.Config.Limits = schemas.Budgets{
		MaxSteps: limit(task.MaxSteps), MaxToolCalls: limit(task.MaxToolCalls), MaxTokens: limit(task.MaxTokens),
		MaxCost: limit(task.MaxCost), TimeoutSeconds: limit(time.Duration(task.Timeout).Seconds()),
	}
}

func limit[T int | float64](value T) *T {
	if value == 0 {
		return nil
	}
	return &value
}

// Ready runs --setup if the session has not yet, and from then on tracks changes to the tree.
// Work calls it before it runs a command of its own; the job's other methods do so for themselves.
func (j *Job) Ready(ctx context.Context) error {
	s := j.session
	if j.tracker.Load() != nil {
		return nil
	}
	if command := cmp.Or(s.options.Setup, s.settings.Setup); command != "" && !s.setUp && s.options.Copy == nil {
		if err := Setup(ctx, s.workspace, command); err != nil {
			return err
		}
	}
	s.setUp = true
	if j.Task.RollbackOnFailure || j.Task.Attempts > 1 || j.Task.Escalate != "" {
		j.recorded = changes.Recorded(git.Locate(s.workspace.Dir()))
	}
	options := changes.Options{
		Exclude: slices.Concat(s.storePaths(), s.outputs, j.files.paths(), []string{s.settings.CacheDir}),
		Watch:   j.checks.Protect.Patterns,
	}
	if s.settings.ConfigDir != "" {
		options.Exclude = append(options.Exclude, s.settings.ConfigDir)
	}
	if s.copy == nil {
		j.tracker.Store(changes.NewTracker(s.dir, options))
	} else {
		j.tracker.Store(s.copy.NewTracker(s.workspace.Dir(), options))
	}
	s.workspace.Track(j.tracker.Load())
	return nil
}

// Setup runs a --setup command.
func Setup(ctx context.Context, w *workspace.Workspace, command string) error {
	outcome, err := w.Run(ctx, workspace.Command{Script: verify.EveryLine(command), Origin: workspace.Unconfined, Limit: 4000})
	switch {
	case ctx.Err() != nil:
		return interruption(ctx)
	case err != nil:
		return schemas.Setup("setup_failed", "cannot run --setup: %v", err)
	case outcome.ExitCode != 0:
		return schemas.Setup("setup_failed", "--setup failed with exit %d: %s", outcome.ExitCode, strings.TrimSpace(outcome.Output)).
			Fix("run the command by hand in the workspace to see why")
	}
	return nil
}
