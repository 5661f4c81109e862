//go:build unix

package supervisor

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"
)

// answerTimeout bounds each wait for a supervisor that should answer at once.
const answerTimeout = 20 * time.Second

// Supervisor is errand's handle on a supervising process.
type Supervisor struct {
	spec    Spec
	process *os.Process
	control *os.File
	sending sync.Mutex
	gone    chan struct{}
}

// Start starts a supervisor, and returns once its whole sandbox is in place.
func Start(spec Spec) (*Supervisor, error) {
	program, err := executable()
	if err != nil {
		return nil, err
	}
	control, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, errors.Join(err, control.Close(), theirs.Close())
	}
	// A supervisor mostly waits in system calls. With a second processor, Go's runtime would poll throughout each wait.
	// It keeps next to nothing, so collecting early is cheap and keeps it small.
	process, err := os.StartProcess(program, []string{processName}, &os.ProcAttr{
		Dir: "/", Env: []string{"GOMAXPROCS=1", "GOGC=25"}, Files: []*os.File{null, null, null, theirs}, Sys: supervisorAttributes(spec),
	})
	null.Close()
	theirs.Close()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting the supervisor of commands: %w", err), control.Close())
	}
	s := &Supervisor{spec: spec, process: process, control: control, gone: make(chan struct{})}
	var ready Exit
	if spec.MaxMemory > 0 {
		preferForOOM(process.Pid)
	}
	if err = mapIDs(spec, process.Pid); err == nil {
		err = errors.Join(control.SetDeadline(time.Now().Add(answerTimeout)),
			send(control, &spec), receive(control, &ready), control.SetDeadline(time.Time{}))
	}
	go func() {
		answerRoutes(control, spec.Route) // It hangs up when its descendants are gone.
		close(s.gone)
		control.Close()
		_, _ = process.Wait()
	}()
	if ready.Error != "" {
		err = errors.New(ready.Error)
	}
	if err != nil {
		_ = process.Kill()
		return nil, fmt.Errorf("setting up the sandbox at level %s: %w", spec.Level, err)
	}
	return s, nil
}

// Alive reports whether the supervisor is still there.
func (s *Supervisor) Alive() bool {
	select {
	case <-s.gone:
		return false
	default:
		return true
	}
}

// Close ends every descendant of the supervisor, and then the supervisor. It may be called again.
func (s *Supervisor) Close() {
	hangUp(s.control)
	select {
	case <-s.gone:
	case <-time.After(answerTimeout):
		_ = s.process.Kill()
	}
}

// Child is a started command.
type Child struct{ link *os.File }

// Spawn starts a command with the given files, of which nil ones are the null device. A failure to start comes from Wait.
// Each command has a socket of its own, which carries the request there and the exit back.
func (s *Supervisor) Spawn(request Request, stdin, stdout, stderr *os.File) (*Child, error) {
	link, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	var present byte
	fds := []int{int(theirs.Fd())}
	for i, file := range []*os.File{stdin, stdout, stderr} {
		if file != nil {
			present, fds = present|1<<i, append(fds, int(file.Fd()))
		}
	}
	s.sending.Lock()
	err = sendFiles(s.control, present, fds)
	s.sending.Unlock()
	theirs.Close()
	if err != nil || link.SetWriteDeadline(time.Now().Add(answerTimeout)) != nil || send(link, new(wrap(s.spec, request))) != nil {
		link.Close()
		return nil, ErrGone
	}
	return &Child{link}, nil
}

func sendFiles(socket *os.File, message byte, fds []int) error {
	conn, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var sendErr error
	err = conn.Write(func(fd uintptr) bool {
		sendErr = syscall.Sendmsg(int(fd), []byte{message}, syscall.UnixRights(fds...), nil, 0)
		return !errors.Is(sendErr, syscall.EAGAIN)
	})
	return errors.Join(err, sendErr)
}

// Wait waits for the command's first process to end; after Stop, for its descendants too.
func (c *Child) Wait() (Exit, error) {
	defer c.link.Close()
	var exit Exit
	if receive(c.link, &exit) != nil {
		return Exit{Code: 128 + int(syscall.SIGKILL)}, ErrGone
	}
	if exit.Error != "" {
		return exit, errors.New(exit.Error)
	}
	return exit, nil
}

// Stop ends the command with its descendants: by TERM, and by KILL if that does not do it.
func (c *Child) Stop() {
	hangUp(c.link)
	_ = c.link.SetReadDeadline(time.Now().Add(answerTimeout)) // fails only if Wait has returned
}

// Sweep ends every descendant that the supervisor may signal. The supervisor stays.
func (s *Supervisor) Sweep() error {
	child, err := s.Spawn(Request{}, nil, nil, nil)
	if err != nil {
		return err
	}
	child.Stop()
	_, err = child.Wait()
	return err
}

// socketPair returns an end that takes deadlines, and an end to hand over.
func socketPair() (ours, theirs *os.File, err error) {
	fds, err := rawSocketPair()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	return pollable(fds[0]), os.NewFile(uintptr(fds[1]), "socket"), nil
}

func pollable(fd int) *os.File {
	_ = syscall.SetNonblock(fd, true) // cannot fail on an open socket
	return os.NewFile(uintptr(fd), "socket")
}

// hangUp lets the other end read the end of the stream. It does nothing to a closed socket.
func hangUp(socket *os.File) {
	if conn, err := socket.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_WR) })
	}
}
