package supervisor

import "golang.org/x/sys/unix"

// orphans returns the processes of commands that the system has adopted. Daemons leave their sessions, and are not among them.
func (s *server) orphans() (orphans []orphan) {
	for _, pid := range s.finder(everyone)() {
		if p, err := unix.SysctlKinfoProc("kern.proc.pid", pid); err == nil && p.Eproc.Ppid == 1 {
			session, _ := unix.Getsid(pid)
			orphans = append(orphans, orphan{pid: pid, session: session})
		}
	}
	return orphans
}
