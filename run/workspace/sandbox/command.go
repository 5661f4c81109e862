package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"time"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/policy"
	"github.com/errand/errand/run/workspace/sandbox/supervisor"
)

// Origin says who wrote a command, and so how far it is trusted.
type Origin int

const (
	// ByModel commands are sandboxed, and need approval or an allow-list where the mode or level says so.
	ByModel Origin = iota
	// ByCaller commands, such as --verify, are sandboxed and need neither.
	ByCaller
	// Unconfined commands, such as --setup, run as the caller would run them, but fill some of errand's caches.
	// They end the background commands of the other kinds.
	Unconfined
	// ByGitTool commands are ByCaller, and see git's config without the defaults that commands get and could edit.
	ByGitTool
)

const (
	defaultLimit = 30_000
	// maxArgument is below Linux's limit for one argument. A longer script goes through a file.
	maxArgument = 100_000
	// scriptFromVariable keeps the script from the programs that it starts. The space keeps it from being taken for an option.
	scriptFromVariable = `_s=$ERRAND_SCRIPT; unset ERRAND_SCRIPT; eval " $_s"`
	scriptVariable     = "ERRAND_SCRIPT="
)

// Command is a program to run to its end.
type Command struct {
	// Script runs in bash, or in sh where there is no bash. Without one, Argv runs directly.
	Script string
	// Rewrite, if set, gives the text to run in place of Script. It must do no more than Script does, since only that is judged.
	Rewrite func(script string, inBash bool) string
	Argv    []string
	Dir     string   // the workspace if empty
	Env     []string // added to the environment
	Stdin   []byte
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

	// Filter, if set, edits the output before it is masked.
	Filter func(io.Writer) io.WriteCloser
	// Shown, if set, is the script with the values of Env in place of their variables. It is what a person
	// approves and what the allowed commands are matched against, so it must mean the same as Script.
	Shown string
}

// String returns the command as a shell would take it.
func (c Command) String() string { return cmp.Or(c.Shown, c.Script, policy.Quote(c.Argv...)) }

// Keeper takes a command's output, from several goroutines, and says what to show of it.
type Keeper interface {
	io.Writer
	Show(failed bool) string
}

// Outcome is how a command ended.
type Outcome struct {
	ExitCode int // 128 plus the number of a fatal signal
	TimedOut bool
	// Hindered is true if the command failed in a way that reads like the sandbox's doing.
	Hindered bool
	// Background is true if processes that commands started are still running.
	Background bool
	// Output is both streams, masked before they were cut, as valid UTF-8.
	Output string
}

// complete fills in the program, folder and variables of a request.
func (b *Sandbox) complete(request *supervisor.Request, c Command) (err error) {
	request.Dir, request.Argv = b.policy.InCopy(b.policy.Abs(c.Dir)), c.Argv
	if !files.IsDir(request.Dir) {
		return fmt.Errorf("cannot run a command in %s: no such directory", request.Dir)
	}
	if c.Origin == ByModel {
		request.Label = c.String()
	}
	request.Env = merge(request.Env, []string{"PWD=" + request.Dir}, c.Env)
	if runtime.GOOS == "darwin" && c.Origin != Unconfined {
		if err := b.useOwnMktemp(request); err != nil {
			return err
		}
	}
	if c.Script == "" {
		request.Path, err = findProgram(c.Argv[0], request.Dir, request.Env)
		return err
	}
	shell := "bash"
	if request.Path, err = findBash(request.Env); err != nil {
		shell = "sh"
		if request.Path, err = findProgram("sh", "", request.Env); err != nil {
			return fmt.Errorf("commands need bash or sh on the PATH: %w", err)
		}
	}
	if c.Rewrite != nil {
		c.Script = c.Rewrite(c.Script, shell == "bash")
	}
	request.Argv = []string{shell, "-c", c.Script}
	if len(c.Script) > maxArgument {
		file, err := b.tempFile([]byte(c.Script))
		if err != nil {
			return err
		}
		request.Argv = []string{request.Argv[0], file.Name()}
		return file.Close()
	}
	// In the shell's arguments, the script would be found by its own pgrep -f, and ended by its own pkill -f.
	if c.Origin == ByModel {
		request.Argv[2], request.Env = scriptFromVariable, append(request.Env, scriptVariable+c.Script)
	}
	return nil
}

// tempFile returns an open file in the temp folder that holds data.
func (b *Sandbox) tempFile(data []byte) (*os.File, error) {
	dir, err := b.TempDir()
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

// spawn starts a command, in the spare shell if there is one that fits. The caller finishes the capture, if there is one.
func (b *Sandbox) spawn(
	s *supervisor.Supervisor, c Command, request supervisor.Request, shell *spare,
) (*supervisor.Child, *capture, error) {
	if script := shell.scriptFor(c, request); script != "" {
		output, _ := b.newCapture(c, func() (pipe, error) { return shell.output, nil })
		return shell.child, output, shell.child.Resume(request, script)
	}
	shell.discard()
	var stdin *os.File
	if len(c.Stdin) > 0 {
		var err error
		if stdin, err = b.tempFile(c.Stdin); err != nil {
			return nil, nil, err
		}
		defer os.Remove(stdin.Name())
		defer stdin.Close()
	}
	output, err := b.newCapture(c, newPipe)
	if err != nil {
		return nil, nil, err
	}
	child, err := s.Spawn(request, stdin, output.pumps[0].sink, output.pumps[len(output.pumps)-1].sink)
	return child, output, err
}

// execute completes the request for a command that has passed the gate, and runs it. shell may be nil.
func (b *Sandbox) execute(
	ctx context.Context, s *supervisor.Supervisor, c Command, request *supervisor.Request, shell *spare,
) (*Outcome, supervisor.Exit, error) {
	if err := cmp.Or(ctx.Err(), b.complete(request, c)); err != nil {
		shell.discard()
		return nil, supervisor.Exit{}, err
	}
	child, output, err := b.spawn(s, c, *request, shell)
	if err != nil {
		if output != nil {
			output.finish()
		}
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
	keepRunning := context.AfterFunc(limited, child.Stop)
	exit, err := child.Wait()
	stopped := !keepRunning()
	output.finish()
	outcome := &Outcome{
		ExitCode: exit.Code, Background: exit.Busy, TimedOut: stopped && ctx.Err() == nil, Output: output.kept.Show(exit.Code != 0 || stopped),
	}
	if exit.Exceeded != "" {
		outcome.Output += note("exceeded_"+exit.Exceeded, b.limits().describe(exit.Exceeded))
	}
	if stopped {
		outcome.ExitCode = cmp.Or(exit.Code, 143) // a command that was cut short has not succeeded, whatever its trap says
		return outcome, exit, ctx.Err()
	}
	if err != nil {
		return nil, exit, err
	}
	return outcome, exit, nil
}
