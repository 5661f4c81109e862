package run

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/run/internal/parallel"
	"github.com/errand/errand/run/internal/wait"
	"github.com/errand/errand/run/output"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/workspace/secret"
	"github.com/errand/errand/schemas"
)

// Work is what a job does. Its error says how the run ends.
type Work func(context.Context, *Job) error

// Stages are the parts of one kind of work, in the order that they run. Each is optional.
type Stages struct {
	// Validate refuses what cannot work. It runs before --setup, and has no effect of its own.
	Validate Work
	Work     Work
	// AfterChecks runs only if the work has passed the task's checks.
	AfterChecks Work
	// Publish has effects outside the workspace. It runs last, and never in a dry run.
	Publish Work

	// NoChecks says that the work is no task, and so has nothing to check.
	NoChecks bool
	// NoJudge says that the work has no prompt for a judge to hold it to.
	NoJudge bool
	// NotResumable says that the work has steps of its own, which --resume would not go back to.
	NotResumable bool
}

// Once runs one task in a session of its own. It always returns a result, and leaves no process behind.
func Once(ctx context.Context, options Options, task Task) *schemas.Result {
	return DoStages(ctx, options, task, Perform())
}

// Do is Once for other work than the task's prompt. The task's checks are applied when the work is done.
func Do(ctx context.Context, options Options, task Task, work Work) *schemas.Result {
	return DoStages(ctx, options, task, ownWork(work))
}

// DoStages is Do for work that has more stages than one.
func DoStages(ctx context.Context, options Options, task Task, stages Stages) *schemas.Result {
	out := newOutput(options, task, secret.New())
	return out.End(recovered(func() error {
		err := out.Open(options.Flags)
		var s *Session
		if err == nil {
			s, err = open(ctx, options, task, out.Masker)
		}
		if err != nil {
			learnVariables(out.Masker, options.Env) // The run ended before its workspace could learn them.
			return err
		}
		defer s.Close()
		return s.run(ctx, s.spec, out, stages, true)
	}))
}

// Failed returns the result of a run that err kept from starting, and writes its events.
func Failed(options Options, task Task, err error) *schemas.Result {
	out := newOutput(options, task, secret.New())
	learnVariables(out.Masker, options.Env)
	_ = out.Open(Task{Events: options.Flags.Events}) // The error to report is err.
	return out.End(err)
}

// Run runs a task on the session's history. It always returns a result.
func (s *Session) Run(ctx context.Context, task Task) *schemas.Result {
	return s.DoStages(ctx, task, Perform())
}

// Do is Run for other work than the task's prompt. The work uses the job, and not the session's own methods.
func (s *Session) Do(ctx context.Context, task Task, work Work) *schemas.Result {
	return s.DoStages(ctx, task, ownWork(work))
}

// DoStages is Do for work that has more stages than one.
func (s *Session) DoStages(ctx context.Context, task Task, stages Stages) (result *schemas.Result) {
	s.change(func() {
		options := s.options
		s.options.Started = time.Time{}
		options.OnEvent = func(event schemas.Event) {
			if s.countTokens(event); s.options.OnEvent != nil {
				s.options.OnEvent(event)
			}
		}
		out := newOutput(options, task, s.Workspace().Masker())
		result = out.End(recovered(func() error {
			next, err := spec.Resolve(s.caller, task, s.spec.Settings)
			if next.OpeningKeys != nil {
				return schemas.Setup("bad_task", "a session that is already open cannot take %s", strings.Join(next.OpeningKeys, ", ")).
					Fix("set them in the Flags given to Open, or use Once")
			}
			if err := cmp.Or(err, out.Open(options.Flags)); err != nil {
				return err
			}
			defer s.tree.SetMode(next.CallerMode)
			return s.run(ctx, next, out, stages, false)
		}))
	})
	return result
}

// ownWork takes the baseline first, because a program's own work may write without going through the workspace.
func ownWork(work Work) Stages {
	return Stages{Work: func(ctx context.Context, job *Job) error {
		if err := job.Tree.BeginChange(ctx); err != nil {
			return err
		}
		return work(ctx, job)
	}}
}

// run takes a job through its stages, then accounts for it whatever became of it. last says that the session ends with it.
func (s *Session) run(ctx context.Context, next spec.Spec, out *output.Run, stages Stages, last bool) error {
	if s.prepared {
		next.Prepare = "" // Like --setup, it is for a session's first task.
	}
	out.Describe(next, s.conversation.ID)
	defer s.tree.Untrack()
	s.tree.SetMode(next.Permissions)
	job, err := s.newJob(next, out)
	if err != nil {
		return err
	}
	defer func() { job.rules.Close() }() // AddCheck replaces them.
	working, cancel := job.Budget.Context(ctx)
	defer cancel()
	job.connect(working, s.Models())
	s.warnings.SendTo(out)
	defer s.warnings.SendTo(nil)
	s.conversation.StartRun(working, next, s.tree.IsCopy(), stages.NotResumable)

	setUp := func(ctx context.Context, _ *Job) (err error) {
		next := job.Spec // The Validate stage may have changed it.
		if next.Verify+next.Prepare != "" || next.Setup != "" && !s.setUp {
			s.conversation.SaveExpected(ctx)
		}
		if s.setUp {
			return nil
		}
		var report *schemas.SetupRun
		if tree := s.options.Copy; tree != nil {
			report = tree.Setup.Swap(nil)
		} else if next.Setup != "" {
			report, err = s.tree.RunSetup(ctx, next.Setup)
		}
		if report != nil {
			out.Emit(schemas.Event{Type: schemas.SetUp, Setup: report})
		}
		s.setUp = err == nil
		return err
	}
	job.tracking.ListAll = len(s.options.Tools)+len(s.options.Plugins) > 0 // Code in Go writes past the workspace.
	steps := []Work{stages.Validate, validatePrepare, setUp, track, beginChecks, s.runPrepare, stages.Work, endChecks(stages.NoJudge)}
	if stages.NoChecks {
		steps = []Work{stages.Validate, validatePrepare, setUp, track, s.runPrepare, stages.Work}
	}
	steps = append(steps, checkDenied, stages.AfterChecks, unlessDryRun(stages.Publish))
	err = recovered(func() (err error) {
		for _, step := range steps {
			if step != nil && err == nil {
				err = step(working, job)
			}
		}
		return err
	})
	if err != nil && working.Err() != nil {
		err = wait.Cause(working)
	}
	return job.report(ctx, cmp.Or(err, checkDenied(ctx, job)), &s.options, stages, last)
}

func track(_ context.Context, job *Job) error {
	options := job.tracking
	if !job.Tree.IsCopy() {
		options.ForUndo = job.Spec.RollbackOnFailure
		options = job.conversation.Tracking(options)
	}
	job.Tree.Track(options)
	return nil
}

// beginChecks keeps the tree as it stands, and runs the check on it. A plan changes nothing, and so is not checked.
func beginChecks(ctx context.Context, job *Job) error {
	if job.Spec.Plan {
		return nil
	}
	if job.Spec.Verify != "" && !job.Spec.InCopies() {
		// The clean tree and the baseline must be of the same moment.
		if err := job.Tree.TakeBaseline(ctx); err != nil {
			return err
		}
	}
	verdict, err := job.rules.Begin(job.As(ctx, "verify"), job.Tree.ForChecks())
	job.adoptVerdict(verdict)
	return err
}

func endChecks(noJudge bool) Work {
	return func(ctx context.Context, job *Job) error {
		if job.checked || job.Spec.Plan {
			return nil
		}
		if err := job.Check(ctx); err != nil || noJudge || job.Spec.Judge == "" {
			return err
		}
		worker, err := job.Attempt()
		if err != nil {
			return err
		}
		job.Result.Judgement, err = job.judge.Review(ctx, worker, job.checks.Verdict().Changes, job.Result.Answer)
		return err
	}
}

func checkDenied(_ context.Context, job *Job) error { return job.rules.CheckDenied(job.out.Denied()) }

func unlessDryRun(publish Work) Work {
	return func(ctx context.Context, job *Job) error {
		switch {
		case publish == nil:
		case job.Result.Run.DryRun:
			job.out.Warn("nothing was pushed or published, because this is a dry run")
		default:
			return publish(ctx, job)
		}
		return nil
	}
}

func recovered(work func() error) (err error) {
	defer parallel.Recover(&err)
	return work()
}

// newOutput starts a result with what is known before the settings are loaded.
func newOutput(options Options, task Task, masker *secret.Masker) *output.Run {
	out := output.New(masker, options.OnEvent)
	out.Env = options.Env
	if out.Env == nil {
		out.Env = os.Environ()
	}
	if !options.Started.IsZero() {
		out.Result.Run.StartedAt = options.Started.UTC()
	}
	if id := cmp.Or(options.Flags.ID, task.ID); id != "" {
		out.Result.ID = &id
	}
	out.Amend = options.Amend
	if mode := options.Flags.Permissions; slices.Contains(schemas.Modes, mode) {
		out.Result.Config.Permissions = mode
	}
	return out
}
