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
			j.session.workspace.Track(nil)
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
