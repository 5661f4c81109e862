package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/workspace/supervisor"
	"github.com/errand/errand/schemas"
)

// Origin says who wrote a command, and so how far it is trusted.
type Origin int

const (
	// ByModel commands are sandboxed, and need approval or an allow-list where the mode or level says so.
	ByModel Origin = iota
	// ByCaller commands, such as --verify, are sandboxed and need neither.
	ByCaller
	// Unconfined commands, such as --setup, run as the caller would run them, but fill errand's build caches.
	// They end the background commands of the other kinds.
	Unconfined
	// byGitTool commands are ByCaller, and see git's config without the defaults that commands get and could edit.
	byGitTool
)

const (
	defaultLimit = 30_000
	// maxArgument is below Linux's limit for one argument. A longer script goes through a file.
	maxArgument = 100_000
)

// Command is a program to run to its end.
type Command struct {
	// Script runs in bash, or in sh where there is no bash. Without one, Argv runs directly.
	Script string
	// InBash, if set, runs in place of Script where the shell is bash. It must have the same effects, since only Script is judged.
	InBash string
	Argv   []string
	Dir    string   // the workspace if empty
	Env    []string // added to the environment
	Stdin  []byte
	// Timeout ends the command with its descendants. If it is zero, only the context does.
	Timeout time.Duration
	// OnTimeout, if set, is called at the Timeout, and the command goes on.
	OnTimeout func()
	// Limit is how many bytes of head and tail Outcome.Output keeps; 30,000 if zero.
	Limit int
	// Keep, if set, takes the masked output and makes Outcome.Output of it, in place of the head and tail.
	Keep Keeper
	// Stdout and Stderr, if set, also get the whole of their stream, unmasked.
	Stdout, Stderr io.Writer
	Origin         Origin

	rewrite func(io.Writer) io.WriteCloser // edits the output before it is masked
}

// Keeper takes a command's output, from several goroutines, and says what to show of it.
type Keeper interface {
	io.Writer
	fmt.Stringer
}

// Outcome is how a command ended.
type Outcome struct {
	ExitCode int // 128 plus the number of a fatal signal
	TimedOut bool
	// Hindered is true if the command failed in a way that reads like the sandbox's doing.
	Hindered bool
	// Output is both streams, masked before they were cut, as valid UTF-8.
	Output string
}

func (c Command) String() string {
	if c.Script != "" {
		return c.Script
	}
	words := make([]string, len(c.Argv))
	for i, word := range c.Argv {
		words[i] = quote(word)
	}
	return strings.Join(words, " ")
}

// Run runs a command and returns when its first process ends. What it left in the background lasts until Quiesce or Close.
// A failing or timed-out command is an Outcome, not an error. If ctx ends it, both the Outcome and ctx's error are returned.
func (w *Workspace) Run(ctx context.Context, c Command) (*Outcome, error) {
	if c.Script == "" && len(c.Argv) == 0 {
		return nil, errors.New("the command is empty")
	}
	if strings.ContainsRune(c.String(), 0) {
		return nil, errors.New("the command holds a NUL byte")
	}
	if c.Origin == Unconfined {
		return w.runUnconfined(ctx, c)
	}
	mode := w.Mode()
	if w.started.CompareAndSwap(false, true) {
		w.Warm() // while the baseline is taken, or a person decides
	}
	if mode == schemas.Ask && c.Origin == ByModel && !w.allowed(c) {
		if err := w.approve(ctx, Approval{Action: ActionCommand, Target: c.String()}, w.allowFlag(c)); err != nil {
			return nil, err
		}
	}
	if mode != schemas.ReadOnly || w.levelFor(mode) == supervisor.None {
		if err := w.beforeChange(ctx); err != nil {
			return nil, err
		}
	}
	return w.runSandboxed(ctx, c, mode)
}

func (w *Workspace) runUnconfined(ctx context.Context, c Command) (*Outcome, error) {
	// The sandbox is ended first, or it would take the caller's changes for the model's.
	if err := cmp.Or(w.closeSandbox(), w.beforeChange(ctx)); err != nil {
		return nil, err
	}
	keeper, err := w.newKeeper()
	if err != nil {
		return nil, err
	}
	env := slices.Concat(w.env.all, unattended)
	if w.levelFor(w.Mode()) != supervisor.None {
		env = append(env, w.cacheEnv()...)
	}
	outcome, exit, err := w.execute(ctx, keeper, c, supervisor.Request{Env: env})
	if !exit.Busy {
		keeper.Close()
	}
	return outcome, cmp.Or(err, w.forgetTree())
}

// newKeeper starts a supervisor without a sandbox, which lasts until Close.
func (w *Workspace) newKeeper() (*supervisor.Supervisor, error) {
	keeper, err := supervisor.Start(supervisor.Spec{Level: supervisor.None})
	if err != nil {
		return nil, err
	}
	return keeper, w.atClose(keeper.Close)
}

// complete fills in the program, folder and variables of a request.
func (w *Workspace) complete(request *supervisor.Request, c Command) (err error) {
	request.Dir, request.Argv = w.Abs(c.Dir), c.Argv
	if !isDir(request.Dir) {
		return fmt.Errorf("cannot run a command in %s: no such directory", request.Dir)
	}
	request.Env = merge(request.Env, []string{"PWD=" + request.Dir}, c.Env)
	if c.Script == "" {
		request.Path, err = findProgram(c.Argv[0], request.Dir, request.Env)
		return err
	}
	request.Argv = []string{"bash", "-c", cmp.Or(c.InBash, c.Script)}
	if request.Path, err = findProgram("bash", "", request.Env); err != nil {
		request.Argv = []string{"sh", "-c", c.Script}
		if request.Path, err = findProgram("sh", "", request.Env); err != nil {
			return fmt.Errorf("commands need bash or sh on the PATH: %w", err)
		}
	}
	if script := request.Argv[2]; len(script) > maxArgument {
		file, err := w.tempFile([]byte(script))
		if err != nil {
			return err
		}
		request.Argv = []string{request.Argv[0], file.Name()}
		return file.Close()
	}
	return nil
}

// tempFile returns an open file in the temp folder that holds data.
func (w *Workspace) tempFile(data []byte) (*os.File, error) {
	dir, err := w.TempDir()
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, "input-")
	if err != nil {
		return nil, err
	}
	if _, err := file.WriteAt(data, 0); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// execute runs a command that has passed the gate.
func (w *Workspace) execute(ctx context.Context, s *supervisor.Supervisor, c Command, request supervisor.Request) (*Outcome, supervisor.Exit, error) {
	if err := cmp.Or(ctx.Err(), w.complete(&request, c)); err != nil {
		return nil, supervisor.Exit{}, err
	}
	var stdin *os.File
	if len(c.Stdin) > 0 {
		var err error
		if stdin, err = w.tempFile(c.Stdin); err != nil {
			return nil, supervisor.Exit{}, err
		}
		defer os.Remove(stdin.Name())
		defer stdin.Close()
	}
	output, err := w.newCapture(c)
	if err != nil {
		return nil, supervisor.Exit{}, err
	}
	child, err := s.Spawn(request, stdin, output.pumps[0].sink, output.pumps[len(output.pumps)-1].sink)
	if err != nil {
		output.finish()
		return nil, supervisor.Exit{}, err
	}
	limited := ctx
	if c.OnTimeout != nil {
		defer time.AfterFunc(c.Timeout, c.OnTimeout).Stop()
	} else if c.Timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, c.Timeout)
		defer cancel()
	}
	spare := context.AfterFunc(limited, child.Stop)
	exit, err := child.Wait()
	stopped := !spare()
	outcome := &Outcome{ExitCode: exit.Code, TimedOut: stopped && ctx.Err() == nil, Output: output.finish()}
	if stopped {
		outcome.ExitCode = cmp.Or(exit.Code, 143) // a command that was cut short has not succeeded, whatever its trap says
		return outcome, exit, ctx.Err()
	}
	if err != nil {
		return nil, exit, err
	}
	return outcome, exit, nil
}

// capture takes a command's output: through one pipe, which keeps the order, unless the caller wants the streams apart.
type capture struct {
	kept    Keeper
	pumps   []*pump
	filters []io.Closer
}

func (w *Workspace) newCapture(c Command) (*capture, error) {
	output := &capture{kept: cmp.Or[Keeper](c.Keep, &text.Excerpt{Limit: cmp.Or(max(c.Limit, 0), defaultLimit)})}
	copies := []io.Writer{c.Stdout, c.Stderr}
	if c.Stdout == nil && c.Stderr == nil {
		copies = copies[:1]
	}
	for _, raw := range copies {
		filter := w.options.Masker.Writer(output.kept)
		output.filters = append(output.filters, filter)
		if c.rewrite != nil {
			filter = c.rewrite(filter)
			output.filters = append(output.filters, filter)
		}
		var to io.Writer = filter
		if raw != nil {
			to = io.MultiWriter(filter, raw)
		}
		p, err := newPump(to)
		if err != nil {
			output.finish()
			return nil, err
		}
		output.pumps = append(output.pumps, p)
	}
	return output, nil
}

func (c *capture) finish() string {
	for _, p := range c.pumps {
		p.finish()
	}
	for _, filter := range slices.Backward(c.filters) {
		filter.Close()
	}
	return c.kept.String()
}
