//go:build unix

package supervisor

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
)

// processName, as the only argument, makes a binary that links this package a supervisor.
const (
	processName = "errand-supervisor"
	controlFD   = 3
)

func init() {
	if len(os.Args) == 1 && os.Args[0] == processName {
		// On another goroutine, because this one is tied to the main thread, which makes every wake-up slow.
		go func() {
			serve()
			syscall.Exit(0)
		}()
		select {}
	}
}

// server is the supervising process.
type server struct {
	confinement *confinement
	starts      chan func()   // run on the confined thread
	born        chan struct{} // wakes the reaper
	active      chan struct{} // wakes the watch over resources
	idle        atomic.Bool   // the only process is a shell that waits for its script

	killing sync.Mutex // held while all commands are ended for a limit, so that the next one is not ended with them

	mu       sync.Mutex
	waiting  map[int]chan int // exit codes, by pid
	sessions map[int]bool     // of every command so far
	labels   map[int]string   // of those that have one
	closing  bool
	exceeded string // the resource for which commands were ended, until an Exit has reported it
}

func serve() {
	// Files that errand's own caller left open, as 3>log does, would be a way out of the sandbox.
	syscall.CloseOnExec(controlFD)
	for _, name := range names("/dev/fd") {
		if fd, _ := strconv.Atoi(name); fd > controlFD {
			syscall.CloseOnExec(fd)
		}
	}
	control := pollable(controlFD)
	var spec Spec
	if receive(control, &spec) != nil {
		return
	}
	s := &server{
		starts: make(chan func()), born: make(chan struct{}, 1),
		active: make(chan struct{}, 1), waiting: map[int]chan int{}, sessions: map[int]bool{},
	}
	s.labels = map[int]string{}
	if err := s.setUp(spec, control); err != nil {
		_ = send(control, &Exit{Error: err.Error()})
		return
	}
	// A signal for the whole job must not end the supervisor before its commands. Handlers, unlike ignoring, are not inherited.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	go s.reap()
	s.watchResources(spec)
	for err := send(control, &Exit{}); err == nil; {
		err = s.accept(control)
	}
	s.mu.Lock()
	s.closing = true
	s.mu.Unlock()
	s.end(everyone)
	s.confinement.cleanUp()
	hangUp(control)
}

// setUp builds the sandbox. Only the thread that starts commands is confined, and they inherit that from it.
// The others stay free to renew mounts and to hand out sockets.
func (s *server) setUp(spec Spec, control *os.File) (err error) {
	if s.confinement, err = newConfinement(spec, control); err != nil {
		return err
	}
	confined := make(chan error)
	go func() {
		runtime.LockOSThread()
		confined <- s.confinement.confineThread()
		for start := range s.starts {
			start()
		}
	}()
	return <-confined
}

// receiveFiles reads what sendFiles wrote, which is at least one file.
func receiveFiles(socket *os.File) (message byte, fds []int, err error) {
	conn, err := socket.SyscallConn()
	if err != nil {
		return 0, nil, err
	}
	var present [1]byte
	err = conn.Read(func(fd uintptr) bool {
		// Until they are marked, a command that starts would inherit the new files.
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
		rights := make([]byte, syscall.CmsgSpace(4*4))
		_, size, _, _, err := syscall.Recvmsg(int(fd), present[:], rights, 0)
		if messages, _ := syscall.ParseSocketControlMessage(rights[:max(size, 0)]); err == nil && len(messages) == 1 {
			fds, _ = syscall.ParseUnixRights(&messages[0])
		}
		for _, fd := range fds {
			syscall.CloseOnExec(fd)
		}
		return !errors.Is(err, syscall.EAGAIN)
	})
	if err != nil || len(fds) == 0 {
		return 0, nil, ErrGone
	}
	return present[0], fds, nil
}

// accept takes the socket and files of one command.
func (s *server) accept(control *os.File) error {
	present, fds, err := receiveFiles(control)
	if err != nil {
		return err
	}
	files, rest := []uintptr{0, 1, 2}, fds[1:] // the supervisor's own are the null device
	for i := range files {
		if present&(1<<i) != 0 && len(rest) > 0 {
			files[i], rest = uintptr(rest[0]), rest[1:]
		}
	}
	go s.handle(pollable(fds[0]), files)
	return nil
}

// handle runs one command. A request without a program asks for a list or a sweep.
func (s *server) handle(link *os.File, files []uintptr) {
	defer link.Close()
	var request Request
	var pid int
	code := make(chan int, 1)
	err := receive(link, &request)
	if err == nil && request.Waits {
		pid, err = s.startWaiting(link, request, files, code)
	} else if err == nil && request.Path != "" {
		pid, err = s.start(request, files, code)
	}
	for _, fd := range files {
		if fd > 2 {
			syscall.Close(int(fd))
		}
	}
	var exit Exit
	switch {
	case err != nil:
		exit.Error = "cannot start " + request.Path + ": " + err.Error()
	case request.List:
		exit.left = s.listLeftovers()
	case pid == 0:
		s.end(everyone)
	default:
		stop := make(chan struct{})
		go func() {
			_, _ = link.Read(make([]byte, 1))
			close(stop)
		}()
		select {
		case exit.Code = <-code:
		case <-stop:
			s.end(pid)
			exit.Code = <-code
		}
	}
	exit.Busy = s.busy()
	s.mu.Lock()
	exit.Exceeded, s.exceeded = s.exceeded, ""
	s.mu.Unlock()
	_ = send(link, &exit) // errand may be gone
}

func (s *server) start(request Request, files []uintptr, code chan int) (pid int, err error) {
	err = s.admit(request, func() (_ int, err error) {
		started := make(chan struct{})
		s.starts <- func() {
			defer close(started)
			pid, err = forkExec(request, files)
		}
		if <-started; err == nil {
			s.waiting[pid] = code
			wake(s.born)
		}
		return pid, err
	})
	return pid, err
}

// admit applies a command's rules, and has begin set it going.
func (s *server) admit(request Request, begin func() (pid int, err error)) error {
	s.killing.Lock()
	defer s.killing.Unlock()
	s.mu.Lock() // also keeps the reaper from reporting the child before it is known
	defer s.mu.Unlock()
	if s.closing {
		return ErrGone
	}
	if request.Waits { // Its rules come with its script.
		_, err := begin()
		return err
	}
	s.confinement.noteStart()
	if err := s.confinement.applyRules(request.Rules); err != nil {
		return err
	}
	pid, err := begin()
	if err != nil {
		return err
	}
	s.sessions[pid], s.labels[pid] = true, request.Label
	wake(s.active)
	return nil
}

func wake(sleeper chan struct{}) {
	select {
	case sleeper <- struct{}{}:
	default:
	}
}

func forkExec(r Request, files []uintptr) (pid int, err error) {
	return syscall.ForkExec(r.Path, r.Argv, &syscall.ProcAttr{Dir: r.Dir, Env: r.Env, Files: files, Sys: commandAttributes()})
}

// reap collects commands, and the orphans that the supervisor adopts.
func (s *server) reap() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if errors.Is(err, syscall.ECHILD) {
			<-s.born
		}
		if err != nil {
			continue
		}
		code := status.ExitStatus()
		if status.Signaled() {
			code = 128 + int(status.Signal())
		}
		s.mu.Lock()
		if waiter := s.waiting[pid]; waiter != nil {
			waiter <- code
			delete(s.waiting, pid)
		}
		s.mu.Unlock()
	}
}

// names lists a folder, or as much of it as can be read.
func names(dir string) []string {
	file, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	list, _ := file.Readdirnames(-1)
	return list
}
