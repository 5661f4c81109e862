package supervisor

import (
	"errors"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"
)

// CanGuard is false, because there is no broker here.
func CanGuard() bool { return false }

// Best returns None: there is no sandbox here.
func Best() (level string, abi int) { return None, 0 }

// Supervisor needs no process here. Each command gets a job object, which Windows ends when its last handle closes.
type Supervisor struct {
	mu     sync.Mutex
	jobs   map[*Child]windows.Handle
	closed bool
}

// Start returns a supervisor that confines nothing.
func Start(Spec) (*Supervisor, error) { return &Supervisor{jobs: map[*Child]windows.Handle{}}, nil }

// Child is a started command.
type Child struct {
	supervisor *Supervisor
	process    *os.Process
}

// Spawn starts a command with the given files, of which nil ones are the null device.
func (s *Supervisor) Spawn(request Request, stdin, stdout, stderr *os.File) (*Child, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, ErrGone
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	files := []*os.File{stdin, stdout, stderr}
	for i := range files {
		if files[i] == nil {
			files[i] = null
		}
	}
	process, err := os.StartProcess(request.Path, request.Argv, &os.ProcAttr{Dir: request.Dir, Env: request.Env, Files: files})
	if err != nil {
		return nil, err
	}
	job, err := enrol(process)
	if err != nil {
		return nil, errors.Join(err, process.Kill(), process.Release())
	}
	child := &Child{s, process}
	s.jobs[child] = job
	return child, nil
}

func enrol(process *os.Process) (windows.Handle, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err == nil {
		// This fails for a process that has already ended, and then nothing is left to end.
		err = process.WithHandle(func(handle uintptr) { _ = windows.AssignProcessToJobObject(job, windows.Handle(handle)) })
	}
	if err != nil {
		return 0, errors.Join(err, windows.CloseHandle(job))
	}
	return job, nil
}

// Wait waits for the command's first process to end.
func (c *Child) Wait() (Exit, error) {
	state, err := c.process.Wait()
	return Exit{Code: state.ExitCode(), Busy: true}, err // the job may still hold others
}

// Resume is never reached, because no shell waits here.
func (c *Child) Resume(Request, string) error { return ErrGone }

// Stop ends the command with its descendants.
func (c *Child) Stop() {
	c.supervisor.mu.Lock()
	defer c.supervisor.mu.Unlock()
	_ = c.supervisor.end(c) // Wait tells how it went
}

func (s *Supervisor) end(child *Child) error {
	job, running := s.jobs[child]
	if !running {
		return nil
	}
	delete(s.jobs, child)
	return errors.Join(windows.TerminateJobObject(job, 137), windows.CloseHandle(job))
}

// Sweep ends every command with its descendants.
func (s *Supervisor) Sweep() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for child := range s.jobs {
		err = errors.Join(err, s.end(child))
	}
	return err
}

// Alive reports whether the supervisor still takes commands.
func (s *Supervisor) Alive() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.closed
}

// Close ends every command with its descendants, and takes no more.
func (s *Supervisor) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	_ = s.Sweep() // closing a job's handle ends it in any case
}

// SplitLink does nothing, because hard links are not detected here.
func SplitLink(*os.Root, string) error { return nil }

// Leftovers are not looked for here.
func (*Supervisor) Leftovers() []Leftover { return nil }
