package supervisor

import (
	"syscall"

	"golang.org/x/sys/unix"
)

type jail struct{}

func supervisorAttributes(Spec) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func newJail(Spec) (*jail, error) {
	return &jail{}, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}
func (*jail) confineThread() error { return nil }
func (*jail) cover(Covers) error   { return nil }
