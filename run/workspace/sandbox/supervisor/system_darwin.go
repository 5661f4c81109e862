package supervisor

import (
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const sandboxExec = "/usr/bin/sandbox-exec"

// CanGuard is false, because there is no broker here.
func CanGuard() bool { return false }

// Best returns the highest level that this system offers. There is no Landlock here.
func Best() (level string, abi int) {
	if _, err := os.Stat(sandboxExec); err != nil {
		return None, 0
	}
	return Seatbelt, 0
}

func executable() (string, error) { return os.Executable() }

func rawSocketPair() ([2]int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	return fds, err
}

func supervisorAttributes(Spec) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
func mapIDs(Spec, int) error                         { return nil }
func commandAttributes() *syscall.SysProcAttr        { return &syscall.SysProcAttr{Setsid: true} }

// confinement has nothing to hold, because wrap confines each command by itself.
type confinement struct{}

func newConfinement(Spec, *os.File) (*confinement, error) { return &confinement{}, nil }
func (*confinement) confineThread() error                 { return nil }
func (*confinement) applyRules(PathRules) error           { return nil }
func (*confinement) cleanUp()                             {}
func (*confinement) noteStart()                           {}

// Limits on resources are enforced only on Linux.
func (*server) watchResources(Spec) {}
func preferForOOM(int)              {}

// wrap runs a command under a Seatbelt profile, in which the last rule that matches decides.
func wrap(spec Spec, request Request) Request {
	if spec.Level != Seatbelt || request.Path == "" {
		return request
	}
	var profile strings.Builder
	rule := func(action, match string, paths ...string) {
		for _, path := range paths {
			profile.WriteString("(" + action + " (" + match + ` "` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(path) + "\"))\n")
		}
	}
	profile.WriteString(`(version 1) (allow default) (deny file-write*) (deny appleevent-send) (deny lsopen) (deny job-creation)
(allow file-write* (regex #"^/dev/(null|zero|tty|ptmx|dtracehelper|ttys[0-9]+|fd/[0-9]+)$"))
(deny mach-lookup (global-name "com.apple.coreservices.launchservicesd"))
(deny network-outbound)
`)
	if spec.Network {
		profile.WriteString("(allow network-outbound (remote ip \"*:*\") (literal \"/private/var/run/mDNSResponder\"))\n")
	} else {
		profile.WriteString("(allow network-outbound (remote ip \"localhost:*\"))\n")
	}
	rules := request.Rules
	rule("deny file-read-data", "subpath", spec.Closed...)
	for _, path := range slices.Concat(spec.Needed, spec.Writable) {
		if slices.ContainsFunc(spec.Closed, func(dir string) bool { return strings.HasPrefix(path, dir+"/") }) {
			rule("allow file-read-data", "subpath", path)
		}
	}
	rule("allow file-write* network-outbound", "subpath", spec.Writable...)
	rule("deny file-write-unlink", "literal", rules.Pinned...)
	rule("deny file-write*", "subpath", rules.Protected...)
	rule("deny file-read-data file-write*", "subpath", slices.Concat(rules.Hidden, rules.Blanked)...)
	request.Argv = slices.Concat([]string{sandboxExec, "-p", profile.String(), request.Path}, request.Argv[1:])
	request.Path = sandboxExec
	return request
}

func (s *server) busy() bool { return len(s.finder(everyone)()) > 0 }

// finder returns a function that lists the processes of a command: those in its session, and their descendants.
// macOS has no way to adopt orphans, so one that starts a session of its own gets away.
func (s *server) finder(command int) func() []int {
	return func() (pids []int) {
		all, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Geteuid())
		children, alive := map[int][]int{}, map[int]bool{}
		s.mu.Lock()
		for _, p := range all {
			pid := int(p.Proc.P_pid)
			session, _ := unix.Getsid(pid)
			alive[session] = true
			if s.sessions[session] && (command == everyone || session == command) {
				pids = append(pids, pid)
			} else {
				children[int(p.Eproc.Ppid)] = append(children[int(p.Eproc.Ppid)], pid)
			}
		}
		// The id of a session that has ended can come back as a stranger's.
		for session := range s.sessions {
			if !alive[session] && s.waiting[session] == nil {
				delete(s.sessions, session)
			}
		}
		s.mu.Unlock()
		for i := 0; i < len(pids); i++ {
			pids = append(pids, children[pids[i]]...)
		}
		return pids
	}
}
