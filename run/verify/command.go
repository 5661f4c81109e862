package verify

import (
	"context"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/tools/fold"
	"github.com/errand/errand/run/verify/suite"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/schemas"
)

// outputLimit is how much of a check's output is kept.
const outputLimit = 16_000

// result is how the checks' commands ended: the first that failed, or else the last.
type result struct {
	*workspace.Outcome
	script string
	counts *suite.Counts
	// saved names the file that holds all of the output, if some was left out.
	saved string
	// touched lists the paths that the commands changed in a clean tree, besides those that the run did.
	touched []string
}

func (r *result) passed() bool { return r.ExitCode == 0 }

// forModel returns the output with the place where the model can read all of it.
func (r *result) forModel() string { return fold.Join(r.Output, r.saved) }

// timeoutBefore bounds the run before the work, because the bug to fix may be a hang. A check that needs longer could not run twice anyway.
func timeoutBefore(s spec.Spec) time.Duration { return time.Duration(s.Timeout) / 2 }

// runAll runs the commands in turn until one fails. Each passes the gate as it was written, and is then rewritten.
// Long output is saved in the temp folder of reader.
func runAll(ctx context.Context, w *workspace.Workspace, checks []spec.Check, timeout time.Duration, rewrite func(string, bool) string, reader *workspace.Workspace) (last *result, err error) {
	counts := &suite.Counts{}
	for _, check := range checks {
		log := fold.New(reader, check.Script, outputLimit)
		defer log.Close()
		command := workspace.Command{Script: check.Script, Rewrite: rewrite, Origin: workspace.ByCaller, Keep: &countingLog{Log: log, counts: counts}, Timeout: timeout}
		if check.SetBy == spec.Task {
			command.Origin = workspace.ByModel // A task gets no command past the gate that the model could not.
		}
		outcome, err := w.Run(ctx, command)
		if err != nil {
			return nil, notRun(ctx, err)
		}
		if outcome.TimedOut {
			outcome.Output = fold.Join(outcome.Output, prompt("timed_out", timeout))
		}
		if last = (&result{Outcome: outcome, script: check.Script, counts: counts, saved: log.Note()}); !last.passed() {
			break
		}
	}
	return last, nil
}

// countingLog counts the tests in all of the output, of which the log shows only a part.
type countingLog struct {
	*fold.Log
	mu     sync.Mutex
	counts *suite.Counts
}

func (l *countingLog) Write(output []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return io.MultiWriter(l.counts, l.Log).Write(output)
}

func notRun(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return schemas.Setup("verify_not_run", "cannot run the check: %v", err).Fix("pass it as --verify, or see denied for the flag that allows it")
}

// EveryLine returns a --setup script so that, if it has several lines, it fails when any of them does.
func EveryLine(script string) string {
	if strings.Contains(strings.TrimSpace(script), "\n") {
		return "set -e\n" + strings.ReplaceAll(script, "\r\n", "\n")
	}
	return script
}
