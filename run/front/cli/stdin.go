package cli

import (
	"cmp"
	"context"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/errand/errand/run/attempt"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/wait"
	"github.com/errand/errand/schemas"
)

// silenceLimit is how long a pipe that may be merely inherited can stay silent.
var silenceLimit = 10 * time.Second

// readStdin reads stdin to its end. If it is optional, it is left alone where it is plainly meant
// for something else, and a silence that could be for ever is an error.
func (a *app) readStdin(ctx context.Context, optional bool) ([]byte, error) {
	info, err := os.Stdin.Stat()
	if err != nil || info.IsDir() || (info.Mode()&os.ModeCharDevice != 0 && !a.stdin) {
		return nil, nil // A closed stdin holds no input, and nor does a terminal or /dev/null.
	}
	if optional && info.Mode().IsRegular() {
		if offset, _ := os.Stdin.Seek(0, io.SeekCurrent); offset > 0 {
			return nil, nil // The caller is partway through it, as in a while read loop.
		}
	}
	ctx, cancel := a.withinTimeout(ctx)
	defer cancel()
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)

	input := watchedReader{Reader: os.Stdin, heard: func() {}}
	if optional && !info.Mode().IsRegular() {
		silence := time.AfterFunc(silenceLimit, func() {
			if !writerIsInPipeline() {
				giveUp(schemas.Setup("stdin_silent", "stdin is a pipe that has stayed open and silent for %s", silenceLimit).
					Fix("pass --no-stdin to ignore it, or --stdin to wait for it"))
			}
		})
		defer silence.Stop()
		input.heard = func() { silence.Reset(silenceLimit) }
	}
	data, err := wait.For(ctx, func() ([]byte, error) { return config.ReadAll(input, attempt.MaxPromptBytes) })
	if err != nil && ctx.Err() == nil {
		err = schemas.Setup("bad_input", "cannot read stdin: %v", config.Cause(err)).
			Fix("put large input in a file in the workspace and name it in the prompt, or pass --no-stdin")
	}
	return data, err
}

type watchedReader struct {
	io.Reader
	heard func()
}

func (r watchedReader) Read(into []byte) (int, error) {
	defer r.heard()
	return r.Reader.Read(into)
}

// withinTimeout bounds the wait for input by the run's time budget.
func (a *app) withinTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	fromEnv, _ := schemas.ParseDuration(os.Getenv("ERRAND_TIMEOUT"))
	limit := time.Duration(cmp.Or(a.options.Flags.Timeout, fromEnv, schemas.DefaultTimeout))
	return context.WithDeadlineCause(ctx, a.options.Started.Add(limit),
		schemas.Fail(schemas.BudgetExhausted, "timeout", "the input, on stdin or in a pipe, did not end within %s", limit).
			Fix("close it, raise --timeout, or pass --no-stdin"))
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
