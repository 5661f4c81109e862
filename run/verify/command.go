package verify

import (
	"context"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/errand/errand/run/internal/fold"
	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/internal/shell"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/verify/checkfiles"
	"github.com/errand/errand/run/verify/runners"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

// outputLimit is how much of a check's output is kept.
const outputLimit = 16_000

// place is where the check runs: a clean tree, or the model's own.
type place interface {
	run(context.Context, trial) (*result, error)
}

// trial is one run of the check.
type trial struct {
	changes *changes.Set
	// overrides take the place of some of the changes.
	overrides checkfiles.Overrides
	// holdout is a folder to lay over the tree.
	holdout string
	// openClosed lets the command read the files that --deny-path closes.
	openClosed bool
	timeout    time.Duration
	// stopAt, if set, accepts the tests at whose first failure the run ends.
	stopAt func(runners.Test) bool
	// model is the tree that the changes were made in.
	model Tree
	// Manner says how the runners behave. With Forgive, each part of the check also runs whether or not another has failed.
	runners.Manner
}

// unseen reports whether the command reads what the model may not.
func (try trial) unseen() bool { return try.holdout != "" || try.openClosed }

// result is how a trial ended. Its Outcome and script are those of the first command that failed, or else of the last.
type result struct {
	workspace.Outcome
	runners.Manner
	script string
	took   time.Duration
	tests  runners.Report
	// failures are the tests and suites that failed, and crashed those that took their runner with them.
	failures, crashed []runners.Test
	// failedWithTests are the parts of a forgiving run that failed along with some test, and failedParts all other failed parts.
	failedWithTests, failedParts []string
	// saved names the file that holds all of the output, if some was left out.
	saved string
	// touched lists the paths that the commands changed, besides those that the run did.
	touched []string
	// rewritten holds the new content's digest for each file to which they gave other content.
	rewritten map[string]Digest
}

func (r *result) named() bool { return len(r.tests) > 0 }

// passed reports whether the commands exited with 0 and no test failed.
func (r *result) passed() bool { return r.ExitCode == 0 && len(r.failures) == 0 }

var wantsTests = lazy.Regexp(`(?im)no tests? (ran|found|were (found|executed)|specified|files? found)|\bran 0 tests|collected 0 items|` +
	`file or directory not found|matched no packages|` +
	`coverage[^\n]*(not (reached|met)|not meet|below|less than|fail-under)|coverage checks have not been met`)

// failedForBug reports whether the check ended and failed, for another reason than a lack of tests.
func (r *result) failedForBug() bool {
	return len(r.failures) > 0 || (r.ExitCode != 0 && !r.TimedOut && !wantsTests().MatchString(r.Output))
}

// forModel returns the output with the place where the model can read all of it.
func (r *result) forModel() string { return fold.Join(r.Output, r.saved) }

// timeoutBefore bounds a run of the old code or tests, because the bug to fix may be a hang.
// A check that needs longer could not run twice anyway.
func timeoutBefore(s spec.Spec) time.Duration { return time.Duration(s.Timeout) / 2 }

// execution runs a trial's commands in a workspace that has been made ready for it.
type execution struct {
	trial
	spec  spec.Spec
	suite *checkfiles.Suite
	w     *workspace.Workspace
	// reader is the workspace in whose temp folder long output is saved.
	reader *workspace.Workspace
	// hooks is a folder that runners.Install has filled.
	hooks string
	// locate, if set, makes a script mean the copy that it runs in.
	locate func(script string) string

	deadline time.Time
	result   result
}

// run runs the checks in turn. setup, if not empty, comes first.
func (e *execution) run(ctx context.Context, setup string) (*result, error) {
	defer func(began time.Time) { e.result.took = time.Since(began) }(time.Now())
	e.result.Manner = e.Manner
	if e.timeout > 0 {
		e.deadline = time.Now().Add(e.timeout)
	}
	if setup != "" {
		err := e.command(ctx, spec.Check{Script: setup, SetBy: spec.Flag}, io.Discard, func(bool) string { return setup })
		if e.result.ExitCode != 0 || err != nil {
			e.result.failedParts = []string{setup}
			return &e.result, err
		}
	}
	watch, err := e.watch()
	if err != nil {
		return nil, notRun(ctx, err)
	}
	defer watch.Close()
	if err := e.runPartsUntil(ctx, watch); err != nil {
		return nil, err
	}
	reading := watch.Read(runners.End{Passed: e.result.ExitCode == 0, TimedOut: e.result.TimedOut})
	e.result.tests, e.result.failures, e.result.crashed = reading.Report, reading.With(runners.Failed), reading.Crashed
	return &e.result, nil
}

func (e *execution) watch() (*runners.Watch, error) {
	temp, err := e.w.TempDir()
	if err != nil {
		return nil, err
	}
	return runners.Start(runners.Options{
		Manner: e.Manner, Dir: e.w.Dir(), Shown: []string{e.spec.Dir}, Hooks: e.hooks, Temp: temp,
		Mentions: e.suite.Mentions, JUnit: e.spec.TestReport, Disposable: e.locate != nil,
	})
}

func (e *execution) runParts(ctx context.Context, watch *runners.Watch) error {
	r, failing := &e.result, 0
	for _, check := range e.spec.Checks {
		parts := []shell.Part{{Command: check.Script, Script: check.Script}}
		if e.Forgive {
			parts = shell.Parts(check.Script)
		}
		for _, part := range parts {
			first := *r
			if err := e.command(ctx, check, watch, func(inBash bool) string { return watch.Ask(shell.Strict(part.Script, inBash)) }); err != nil {
				return err
			}
			if r.ExitCode != 0 && (!e.Forgive || r.TimedOut) {
				r.failedParts = append(r.failedParts, part.Command)
				return nil
			}
			if r.ExitCode != 0 {
				earlier := failing
				failing = watch.Read(runners.End{}).Failing
				if failing > earlier {
					r.failedWithTests = append(r.failedWithTests, part.Command)
				} else {
					r.failedParts = append(r.failedParts, part.Command)
				}
			}
			if e.Forgive {
				r.Output, r.saved = fold.Join(first.Output, r.Output), fold.Join(first.saved, r.saved)
			}
			if first.ExitCode != 0 {
				r.ExitCode, r.script = first.ExitCode, first.script
			}
		}
	}
	return nil
}

// command has a check pass the gate as it was written, runs the script that stands for it, and keeps the outcome.
func (e *execution) command(ctx context.Context, check spec.Check, watch io.Writer, script func(inBash bool) string) error {
	log := fold.New(e.reader, check.Script, outputLimit)
	defer log.Close()
	command := workspace.Command{Script: check.Script, Origin: workspace.ByCaller, Keep: &watchedLog{Log: log, watch: watch}}
	command.Rewrite = func(_ string, inBash bool) string {
		if e.locate != nil {
			return e.locate(script(inBash))
		}
		return script(inBash)
	}
	if !e.deadline.IsZero() {
		command.Timeout = max(time.Until(e.deadline), time.Millisecond)
	}
	if check.SetBy == spec.Task {
		command.Origin = workspace.ByModel // A task gets no command past the gate that the model could not.
	}
	outcome, err := e.w.Run(ctx, command)
	if err != nil {
		return notRun(ctx, err)
	}
	if outcome.TimedOut {
		outcome.Output = fold.Join(outcome.Output, prompt("timed_out", e.timeout))
	}
	e.result.Outcome, e.result.script, e.result.saved = *outcome, check.Script, log.Note()
	return nil
}

// watchedLog shows the runners all of the output, of which the log keeps only a part.
type watchedLog struct {
	*fold.Log
	mu    sync.Mutex
	watch io.Writer
}

func (l *watchedLog) Write(output []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return io.MultiWriter(l.watch, l.Log).Write(output)
}

func notRun(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return schemas.Setup("verify_not_run", "cannot run the check: %v", err).
		Fix("pass it as --verify, or see denied for the flag that allows it")
}

// EveryLine returns a --setup script so that, if it has several lines, it fails when any of them does.
func EveryLine(script string) string {
	if strings.Contains(strings.TrimSpace(script), "\n") {
		return "set -e\n" + strings.ReplaceAll(script, "\r\n", "\n")
	}
	return script
}

// without returns the items that drop does not accept.
func without[T any](items []T, drop func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), drop)
}
