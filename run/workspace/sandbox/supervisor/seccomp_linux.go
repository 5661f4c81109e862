package supervisor

import (
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// auditArch returns the architecture that the filter is written for, or 0. Others multiplex their socket calls.
func auditArch() uint32 {
	switch runtime.GOARCH {
	case "amd64":
		return unix.AUDIT_ARCH_X86_64
	case "arm64":
		return unix.AUDIT_ARCH_AARCH64
	}
	return 0
}

// Offsets in struct seccomp_data.
const (
	offsetNumber = 0
	offsetArch   = 4
	offsetArgs   = 16
)

const (
	load    = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
	and     = unix.BPF_ALU | unix.BPF_AND | unix.BPF_K
	ifEqual = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	ifAbove = unix.BPF_JMP | unix.BPF_JGT | unix.BPF_K
	verdict = unix.BPF_RET | unix.BPF_K

	allow = unix.SECCOMP_RET_ALLOW
	ask   = unix.SECCOMP_RET_USER_NOTIF // the broker answers

	socketType = 0xf // without the flags
)

func refuse(errno unix.Errno) uint32 { return unix.SECCOMP_RET_ERRNO | uint32(errno) }

// condition holds when the masked low word of an argument has a value.
type condition struct{ arg, mask, value uint32 }

func is(arg uint32, value int) condition { return condition{arg, ^uint32(0), uint32(value)} }

// filter is a seccomp program in which the first rule that matches decides.
type filter []unix.SockFilter

func (f *filter) rule(action, syscall uint32, conditions ...condition) {
	*f = append(*f, unix.SockFilter{Code: load, K: offsetNumber}, unix.SockFilter{Code: ifEqual, K: syscall, Jf: uint8(3*len(conditions) + 1)})
	for i, c := range conditions {
		*f = append(*f, unix.SockFilter{Code: load, K: offsetArgs + 8*c.arg}, unix.SockFilter{Code: and, K: c.mask},
			unix.SockFilter{Code: ifEqual, K: c.value, Jf: uint8(3*(len(conditions)-i) - 2)})
	}
	*f = append(*f, unix.SockFilter{Code: verdict, K: action})
}

func (c *confinement) filterSyscalls() error {
	const x32 = 0x40000000 // calls of other architectures have other numbers, and would pass every rule
	f := filter{
		{Code: load, K: offsetArch}, {Code: ifEqual, K: auditArch(), Jf: 2},
		{Code: load, K: offsetNumber}, {Code: ifAbove, K: x32 - 1, Jf: 1},
		{Code: verdict, K: refuse(unix.ENOSYS)},
	}
	// io_uring opens sockets without a system call, and the keyring holds the user's secrets.
	for _, syscall := range []uint32{unix.SYS_IO_URING_SETUP, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY} {
		f.rule(refuse(unix.ENOSYS), syscall)
	}
	f.rule(refuse(unix.EPERM), unix.SYS_IOCTL, is(1, unix.TIOCSTI))
	if c.Level == Landlock {
		f.protectSupervisor()
		f.askAboutFixedPaths(c.Hosts != "")
	}
	c.Guarded = c.Guarded && CanGuard()
	if c.Guarded {
		f.askAboutNames()
	}
	brokered := c.Level == Landlock || c.Routed || c.ABI < abiSockets && c.copiesSockets
	if brokered {
		f.rule(ask, unix.SYS_CONNECT)
	}
	if c.SplitLinks {
		f.askBeforeWrites()
	}
	if c.ABI < abiSockets {
		if c.Level == Landlock && !c.copiesSockets {
			f.rule(ask, unix.SYS_SOCKET, is(0, unix.AF_UNIX), condition{1, socketType, unix.SOCK_STREAM})
		}
		f.limitUnixSockets(c.copiesSockets)
	}
	if !c.Network {
		f.closeNetwork(c.Level)
	}
	f = append(f, unix.SockFilter{Code: verdict, K: allow})

	if !brokered && !c.SplitLinks {
		_, err := f.install(0)
		return err
	}
	listener, err := f.install(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if err == unix.EINVAL { //nolint:errorlint // a bare errno, before Linux 5.19
		listener, err = f.install(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	}
	if err == nil {
		// From Linux 6.6 this has a caller and the broker take turns on one processor, which is several times faster.
		_, _, _ = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
		go broker{confinement: c, listener: listener}.serve()
	}
	return err
}

func (f filter) install(flags uintptr) (uintptr, error) {
	program := unix.SockFprog{Len: uint16(len(f)), Filter: &f[0]}
	// SPEC_ALLOW: older kernels would otherwise slow every build with a mitigation meant for code inside one process.
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		flags|unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return fd, nil
}

// protectSupervisor refuses signals to this thread, which Landlock counts as inside the sandbox, and, for versions of
// Landlock that do not scope signals, to the supervisor and errand.
func (f *filter) protectSupervisor() {
	for _, target := range []int{unix.Gettid(), os.Getpid(), -os.Getpid(), os.Getppid(), -1} {
		for _, syscall := range []uint32{
			unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO, unix.SYS_PRLIMIT64,
		} {
			f.rule(refuse(unix.EPERM), syscall, is(0, target))
		}
	}
	// These two do not show their target to a filter.
	f.rule(refuse(unix.ENOSYS), unix.SYS_PIDFD_SEND_SIGNAL)
	f.rule(refuse(unix.EPERM), unix.SYS_FCNTL, is(1, unix.F_SETSIG))
}

// limitUnixSockets keeps commands from the host's sockets, such as Docker's, where Landlock is too old to do it.
func (f *filter) limitUnixSockets(brokered bool) {
	// A datagram names its address each time that it is sent, so only connections can be judged.
	for _, kind := range []uint32{unix.SOCK_STREAM, unix.SOCK_SEQPACKET} {
		f.rule(allow, unix.SYS_SOCKETPAIR, condition{1, socketType, kind})
		if brokered {
			f.rule(allow, unix.SYS_SOCKET, is(0, unix.AF_UNIX), condition{1, socketType, kind})
		}
	}
	f.rule(refuse(unix.EACCES), unix.SYS_SOCKETPAIR)
	f.rule(refuse(unix.EACCES), unix.SYS_SOCKET, is(0, unix.AF_UNIX))
}

func (f *filter) closeNetwork(level string) {
	internet := uint32(allow) // a network namespace has only loopback
	if level == Landlock {
		internet = ask
		// Fast Open connects without a call to connect.
		for syscall, flags := range map[uint32]uint32{unix.SYS_SENDTO: 3, unix.SYS_SENDMSG: 2, unix.SYS_SENDMMSG: 3} {
			f.rule(refuse(unix.EOPNOTSUPP), syscall, condition{flags, unix.MSG_FASTOPEN, unix.MSG_FASTOPEN})
		}
	}
	f.rule(internet, unix.SYS_SOCKET, is(0, unix.AF_INET))
	f.rule(internet, unix.SYS_SOCKET, is(0, unix.AF_INET6))
	f.rule(allow, unix.SYS_SOCKET, is(0, unix.AF_UNIX))
	f.rule(allow, unix.SYS_SOCKET, is(0, unix.AF_NETLINK))
	f.rule(refuse(unix.EAFNOSUPPORT), unix.SYS_SOCKET)
}
