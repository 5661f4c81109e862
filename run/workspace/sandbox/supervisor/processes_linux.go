package supervisor

import (
	"bytes"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// executable works even after the binary has been replaced or removed.
func executable() (string, error) { return "/proc/self/exe", nil }

func rawSocketPair() ([2]int, error) {
	return syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
}

// commandAttributes gives a command a session of its own, and so no terminal.
func commandAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}

func wrap(_ Spec, request Request) Request { return request }

// busy reports whether the supervisor has descendants. It adopts orphans, so that is whether it has children.
func (*server) busy() bool {
	var info unix.Siginfo
	return unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil) == nil
}

type process struct{ pid, parent, session, terminal, started, threads, pages int }

func (p process) youngerThan(other process) bool {
	return p.started > other.started || p.started == other.started && p.pid > other.pid
}

// finder returns a function that lists the processes of a command. An orphan in a session of its own has
// lost every tie to its command, and is taken for this one's if it started later.
func (s *server) finder(command int) func() []int {
	first, known := readProcess(strconv.Itoa(command))
	return func() (pids []int) {
		if !s.busy() {
			return nil
		}
		children := childrenByParent()
		s.mu.Lock()
		for _, p := range children[os.Getpid()] {
			if command == everyone || p.session == command || known && !s.sessions[p.session] && p.youngerThan(first) {
				pids = append(pids, p.pid)
			}
		}
		s.mu.Unlock()
		for i := 0; i < len(pids); i++ {
			for _, p := range children[pids[i]] {
				pids = append(pids, p.pid)
			}
			delete(children, pids[i])
		}
		return pids
	}
}

func childrenByParent() map[int][]process {
	children := map[int][]process{}
	for _, name := range names("/proc") {
		if p, ok := readProcess(name); ok {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	return children
}

func readProcess(name string) (process, bool) {
	pid, err := strconv.Atoi(name)
	if err != nil {
		return process{}, false
	}
	stat, _ := os.ReadFile("/proc/" + name + "/stat")
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]) // from the third, as proc_pid_stat(5) counts
	if len(fields) < 20 {
		return process{}, false
	}
	field := func(number int) int {
		value, _ := strconv.Atoi(string(fields[number-3]))
		return value
	}
	return process{
		pid: pid, parent: field(4), session: field(6), terminal: field(7), started: field(22), threads: field(20), pages: field(24),
	}, true
}
