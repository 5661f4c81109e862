package run

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/verify"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/run/workspace/secret"
	"github.com/errand/errand/schemas"
)

// Job is a run in progress: one budget, one baseline of the tree, one stream of events and one result.
type Job struct {
	// Task has the flags laid over it, and the settings under it.
	Task Task
	// Result is filled in as the job goes. Its status is set when the job ends.
	Result *schemas.Result

	session *Session
	own     Task // as it came, before the flags
	env     []string
	masker  *secret.Masker
	budget  *loop.Budget
	checks  *verify.Checks
	models  models
	tracker atomic.Pointer[changes.Tracker]
	files   outputFiles
	// prompt is the first one given to the model, and first says that it began the session.
	prompt  string
	first   bool
	stepped bool // see NotResumable
	// recorded is git's own state at the start, in a job that may revert.
	recorded uint32

	mu      sync.Mutex // for the event stream
	onEvent func(schemas.Event)
	seq     int
	step    int
	kept    []schemas.Event // for the report
	edited  map[string]bool // by file tools, in a dry run
}

// Work is what a job does. Its error says how the run ends.
type Work func(context.Context, *Job) error

// Perform is the usual work: the task's prompt, with its checks and attempts.
func Perform(ctx context.Context, job *Job) error { return job.perform(ctx) }

// Once runs one task in a session of its own. It always returns a result, and leaves no process behind.
func Once(ctx context.Context, options Options, task Task) *schemas.Result {
	return Do(ctx, options, task, Perform)
}

// Do is Once for other work than the task's prompt.
func Do(ctx context.Context, options Options, task Task, work Work) *schemas.Result {
	job := newJob(options, task, secret.New())
	return job.end(guard(func() error {
		if err := job.files.open(options.Flags); err != nil {
			return err
		}
		session, err := open(ctx, options, task, job.masker)
		if err != nil {
			return err
		}
		defer session.Close()
		return job.run(ctx, session, work, true)
	}))
}

// Failed returns the result of a run that err kept from starting, and writes its events.
func Failed(options Options, task Task, err error) *schemas.Result {
	job := newJob(options, task, secret.New())
	_ = job.files.open(Task{Events: options.Flags.Events}) // err is the one to report
	return job.end(err)
}

// Run runs a task on the session's history. It always returns a result.
func (s *Session) Run(ctx context.Context, task Task) *schemas.Result {
	return s.Do(ctx, task, Perform)
}

// Do is Run for other work than the task's prompt. The work uses the job, and not the session's own methods.
func (s *Session) Do(ctx context.Context, task Task, work Work) *schemas.Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	job := newJob(s.options, task, s.masker)
	s.options.Started = time.Time{}
	return job.end(guard(func() error {
		if keys := sessionKeys(task); keys != nil {
			return schemas.Setup("bad_task", "a session that is already open cannot take %s", strings.Join(keys, ", ")).
				Fix("set them in the Flags given to Open, or use Once")
		}
		if err := job.files.open(s.options.Flags); err != nil {
			return err
		}
		return job.run(ctx, s, work, false)
	}))
}

func guard(work func() error) (err error) {
	defer loop.Recover(&err)
	return work()
}

func newJob(options Options, task Task, masker *secret.Masker) *Job {
	job := &Job{Task: overlay(options.Flags, task), Result: schemas.NewResult(), own: task, edited: map[string]bool{}, env: options.Env, masker: masker, onEvent: options.OnEvent}
	if !options.Started.IsZero() {
		job.Result.Run.StartedAt = options.Started.UTC()
	}
	if job.Task.ID != "" {
		job.Result.ID = new(job.Task.ID)
	}
	job.Result.Config.Permissions = cmp.Or(knownMode(options.Flags.Permissions), schemas.Workspace)
	return job
}

func knownMode(mode schemas.Mode) schemas.Mode {
	if slices.Contains(schemas.Modes, mode) {
		return mode
	}
	return ""
}

// run does the work, then accounts for it whatever became of it. last says that the session ends with this job.
func (j *Job) run(ctx context.Context, s *Session, work Work, last bool) error {
	j.session = s
	s.job.Store(j)
	defer s.job.Store(nil)
	defer func() {
		if !last {
			s.workspace.SetMode(s.mode)
		}
		if tracker := j.tracker.Load(); tracker != nil {
			tracker.Close()
		}
	}()
	if err := j.begin(); err != nil {
		return err
	}
	working, cancel := j.budget.Context(ctx)
	defer cancel()
	if s.journal != nil {
		s.journal.Bind(working)
		defer s.journal.Bind(context.Background())
	}
	err := guard(func() error { return work(working, j) })
	if err != nil && working.Err() != nil {
		err = interruption(working)
	}
	return j.settle(ctx, cmp.Or(err, j.checkDenied()), last)
}

// interruption returns the outcome of a context that has ended.
func interruption(ctx context.Context) error {
	cause := context.Cause(ctx)
	if _, classified := errors.AsType[*schemas.Error](cause); classified {
		return cause
	}
	if errors.Is(cause, context.DeadlineExceeded) {
		return schemas.Fail(schemas.BudgetExhausted, "timeout", "the caller's deadline passed").Fix("allow more time")
	}
	return schemas.Fail(schemas.Interrupted, "cancelled", "the run was cancelled")
}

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

func (j *Job) beforeChange(ctx context.Context) error {
	if tracker := j.tracker.Load(); tracker != nil {
		return tracker.Begin(ctx)
	}
	return nil
}

func (j *Job) checkDenied() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if denied := j.Result.Denied; j.Task.FailOnDenied && len(denied) > 0 {
		return schemas.Fail(schemas.Blocked, "denied", "an action was denied: %s %s", denied[0].Action, denied[0].Target).
			Fix("allow it with %s, or leave out --fail-on-denied", denied[0].Flag)
	}
	return nil
}

// Session returns the job's session, for its Dir, Settings, Library and Workspace.
func (j *Job) Session() *Session { return j.session }

// As returns a context in which the gate's refusals are reported as this job's, in the name of tool.
func (j *Job) As(ctx context.Context, tool string) context.Context {
	return workspace.WithCaller(ctx, workspace.Caller{Tool: tool, OnDenied: func(denial schemas.Denial) {
		j.Emit(schemas.Event{Type: schemas.Denied, Denial: &denial})
	}})
}
