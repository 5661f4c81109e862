package codemode

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"time"

	"github.com/errand/errand/run/tools/codemode/interpreter"
)

// stopTimeout is how long a script has to stop when told, before its process is killed.
const stopTimeout = 2 * time.Second

// ErrGone is in the chain of an error that ended the interpreter, and its globals with it.
var ErrGone = errors.New("the interpreter was ended")

// process is a running interpreter.
type process struct {
	command  *exec.Cmd
	memoryMB int
	stdin    io.WriteCloser
	// messages is closed once the process has ended.
	messages chan interpreter.Message
}

func startProcess(memoryMB int, env []string) (*process, error) {
	path, err := os.Executable()
	if runtime.GOOS == "linux" {
		path, err = "/proc/self/exe", nil // This path still works after the binary is replaced.
	}
	if err != nil {
		return nil, err
	}
	// It needs no supervisor: it starts nothing, and ends when its stdin closes.
	command := &exec.Cmd{Path: path, Args: []string{interpreter.Name, strconv.Itoa(memoryMB)}, Env: env}
	stdin, err1 := command.StdinPipe()
	stdout, err2 := command.StdoutPipe()
	if err := cmp.Or(err1, err2, command.Start()); err != nil {
		return nil, fmt.Errorf("cannot start the interpreter: %w", err)
	}
	p := &process{command: command, memoryMB: memoryMB, stdin: stdin, messages: make(chan interpreter.Message, 16)}
	go func() {
		defer close(p.messages)
		for decoder := json.NewDecoder(stdout); ; {
			var message interpreter.Message
			if decoder.Decode(&message) != nil {
				break
			}
			p.messages <- message
		}
		p.kill()
		_ = command.Wait() // The exit code is read later, by ending.
	}()
	return p, nil
}

func (p *process) kill() { _ = p.command.Process.Kill() } // It may have ended already.

// close ends the process and waits for it.
func (p *process) close() {
	p.kill()
	for range p.messages { //nolint:revive // drained so that the reader can end
	}
}

func (p *process) send(message interpreter.Message) {
	_ = json.NewEncoder(p.stdin).Encode(message) // If the process has ended, messages is closed.
}

// perform gives the interpreter a job, and serves it until it is done. When ctx ends, the job is stopped: by force if need be.
func (p *process) perform(
	ctx context.Context, job interpreter.Message, serve func(interpreter.Message) (reply *interpreter.Message),
) (json.RawMessage, error) {
	p.send(job)
	killer := time.AfterFunc(time.Hour, p.kill)
	killer.Stop()
	defer killer.Stop()
	stop := ctx.Done()
	cancel := func() {
		stop = nil
		killer.Reset(stopTimeout)
		p.send(interpreter.Message{Op: interpreter.Cancel, Error: context.Cause(ctx).Error()})
	}
	for {
		select {
		case <-stop:
			cancel()
		case message, open := <-p.messages:
			switch {
			case !open:
				return nil, fmt.Errorf("%w, so %w", p.ending(ctx), ErrGone)
			case message.Op == interpreter.Done && message.Error != "":
				return message.Value, errors.New(message.Error)
			case message.Op == interpreter.Done:
				return message.Value, nil
			}
			if reply := serve(message); reply != nil {
				if stop != nil && ctx.Err() != nil { // The cancel goes first, so that the script cannot catch the failure and go on.
					cancel()
				}
				p.send(*reply)
			}
		}
	}
}

func (p *process) ending(ctx context.Context) error {
	switch state := p.command.ProcessState; {
	case state.ExitCode() == interpreter.ExitMemory:
		return fmt.Errorf("the script passed its memory limit of %d MB", p.memoryMB)
	case ctx.Err() != nil:
		return fmt.Errorf("%s and did not stop", context.Cause(ctx).Error())
	default:
		return fmt.Errorf("the script crashed or ran out of memory (%s)", state)
	}
}
