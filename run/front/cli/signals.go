package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/errand/errand/schemas"
)

// lastChance is how long a command has to end in good order after a signal. Docker and CI runners kill at about 10 s.
const lastChance = 7 * time.Second

// watchSignals returns a context that a signal ends, with the outcome as its cause.
func (a *app) watchSignals() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // Under nohup, a hangup stays ignored.
		signal.Notify(signals, syscall.SIGHUP)
	}
	// With SIGPIPE caught, a closed stderr only fails a write, and does not end the run.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		outcome := schemas.Fail(schemas.Interrupted, schemas.CodeTerminated, "the run was terminated by a signal")
		if <-signals == os.Interrupt {
			outcome = schemas.Fail(schemas.Interrupted, "interrupted", "the run was interrupted")
		}
		cancel(outcome)

		time.Sleep(lastChance)
		result := schemas.NewResult().End(outcome)
		if a.printer.expected.Load() {
			result.Warnings = append(result.Warnings, "the run did not stop in time, so this result lacks its usage and changes")
			_ = a.printer.print(result, a.format) // The exit code says all that is left to say.
		}
		os.Exit(result.ExitCode)
	}()
	return ctx
}
