package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/errand/errand/run/workspace/sandbox/supervisor"
)

// Server is a long-lived program that errand talks to over pipes. It is not sandboxed.
type Server struct {
	Argv []string
	Env  []string // added to a minimal environment
}

// Process is a running Server. It ends with the Sandbox at the latest, and its descendants with it.
type Process struct {
	Stdin  io.WriteCloser
	Stdout io.ReadCloser

	supervisor *supervisor.Supervisor
	stderr     *capture
	done       chan struct{}
	err        error
}

// Start starts a server. ctx does not bound its life.
func (b *Sandbox) Start(ctx context.Context, server Server) (*Process, error) {
	if len(server.Argv) == 0 {
		return nil, errors.New("the server has no command")
	}
	// In a copy, a server that was given the real path would change the real tree.
	server.Argv, server.Env = slices.Clone(server.Argv), slices.Clone(server.Env)
	for _, words := range [][]string{server.Argv, server.Env} {
		for i := range words {
			words[i] = b.policy.RedirectText(words[i])
		}
	}
	request := supervisor.Request{Env: b.policy.Env.Minimal()}
	if err := errors.Join(ctx.Err(), b.complete(&request, Command{Argv: server.Argv, Env: server.Env})); err != nil {
		return nil, err
	}
	s, err := b.startUnconfined()
	if err != nil {
		return nil, err
	}
	itsStdin, stdin, err1 := os.Pipe()
	stdout, itsStdout, err2 := os.Pipe()
	defer itsStdin.Close()
	defer itsStdout.Close()
	p := &Process{Stdin: stdin, Stdout: stdout, supervisor: s, done: make(chan struct{})}
	release := func() { stdin.Close(); stdout.Close(); s.Close() }
	if err = errors.Join(err1, err2, b.atClose(release)); err == nil {
		p.stderr, err = b.newCapture(Command{Limit: 4096}, newPipe)
	}
	if err != nil {
		release()
		return nil, err
	}
	child, err := s.Spawn(request, itsStdin, itsStdout, p.stderr.pumps[0].sink)
	if err != nil {
		p.stderr.finish()
		release()
		return nil, err
	}
	go func() {
		defer close(p.done)
		exit, err := child.Wait()
		p.err = err
		if err == nil && exit.Code != 0 {
			p.err = fmt.Errorf("exit status %d", exit.Code)
		}
		s.Close() // so that no descendant holds Stdout open
		p.stderr.finish()
	}()
	return p, nil
}

// Stderr returns the masked head and tail of what the server has written to its stderr.
func (p *Process) Stderr() string { return p.stderr.kept.Show(true) }

// Done is closed once the server has ended and Stderr is complete.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for the server to end, and returns an error unless it exited with 0.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Close ends the server with its descendants, by TERM and then KILL, and closes the pipes. It may be called again.
func (p *Process) Close() error {
	p.Stdin.Close()
	p.supervisor.Close()
	<-p.done
	p.Stdout.Close()
	return nil
}
