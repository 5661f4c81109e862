//go:build unix

package supervisor

import (
	"os"
	"syscall"
)

// Resume gives a shell that Waits its script. request starts the same command in the usual way, should that shell have died.
func (c *Child) Resume(request Request, script string) error {
	request.Script = script
	if send(c.link, &request) != nil {
		c.link.Close()
		return ErrGone
	}
	return nil
}

// startWaiting starts a shell, and returns once the next message has brought its script. If none comes, it ends the shell.
func (s *server) startWaiting(link *os.File, request Request, files []uintptr, code chan int) (pid int, err error) {
	input, feed, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer feed.Close()
	s.idle.Store(true)
	pid, _ = s.start(request, []uintptr{input.Fd(), files[1], files[2]}, code) // After a failure, nothing reads the script.
	input.Close()
	var next Request
	err = receive(link, &next)
	s.idle.Store(false)
	if err == nil {
		err = s.admit(next, func() (int, error) {
			_, err := feed.WriteString(next.Script + "\x00")
			return pid, err
		})
	}
	if err == nil {
		return pid, nil
	}
	if pid != 0 {
		s.mu.Lock()
		if s.waiting[pid] != nil { // Otherwise the number may be another process's by now.
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		s.mu.Unlock()
		<-code
	}
	if next.Path == "" {
		return 0, err
	}
	return s.start(next, files, code)
}
