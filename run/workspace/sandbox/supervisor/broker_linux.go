package supervisor

import (
	"cmp"
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// broker makes the system calls that the filter hands to it, on threads that are not confined.
type broker struct {
	*confinement
	listener uintptr
	// confined runs a function on a thread with the commands' rights. It and pipes are set only for the guard.
	confined func(func() error) error
	pipes    *waitingOpens
}

// call is struct seccomp_notif.
type call struct {
	id         uint64
	pid, flags uint32
	number     int32
	arch       uint32
	pointer    uint64
	args       [6]uint64
}

func (b broker) ioctl(request uintptr, arg unsafe.Pointer) (uintptr, error) {
	result, _, errno := unix.Syscall(unix.SYS_IOCTL, b.listener, request, uintptr(arg))
	if errno != 0 {
		return 0, errno
	}
	return result, nil
}

func (b broker) serve() {
	if b.Guarded {
		b.confined, b.pipes = b.confinedThread(), &waitingOpens{}
	}
	for {
		c := new(call)
		_, err := b.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(c))
		switch {
		case errors.Is(err, unix.EINTR) || errors.Is(err, unix.ENOENT): // the caller was interrupted
		case err != nil:
			unix.Close(int(b.listener)) // so that calls fail and do not wait
			return
		case c.number == unix.SYS_SOCKET:
			fd, err := b.socket(c)
			b.answer(c, fd, err)
		case c.number == unix.SYS_CONNECT:
			go func() { b.answer(c, 0, b.connect(c)) }()
		case c.number == unix.SYS_BIND:
			b.answer(c, 0, b.bind(c))
		case c.number == unix.SYS_FSTAT || c.number == unix.SYS_NEWFSTATAT:
			b.answer(c, 0, c.statStandIn())
		default:
			b.onFile(c)
		}
	}
}

func (b broker) onFile(c *call) {
	var fd uintptr
	var err error
	if uint32(c.number) == renameCall() {
		err = b.rename(c)
	} else {
		fd, err = b.openFixed(c)
	}
	if errors.Is(err, errProceed) && b.SplitLinks && c.writes() {
		if path := b.hardLinked(c); path != "" && b.Guarded { // The guard takes one call at a time, so that no rename comes between.
			err = b.split(path)
		} else if path != "" {
			go func() { b.answer(c, 0, b.split(path)) }()
			return
		}
	}
	if errors.Is(err, errProceed) && b.Guarded {
		for fd, err = b.guard(c); errors.Is(err, errTaken); {
			fd, err = b.guard(c)
		}
	}
	if !errors.Is(err, errAnswered) {
		b.answer(c, fd, err)
	}
}

// errProceed is the answer that has the caller make the call itself.
var errProceed = errors.New("proceed")

func (b broker) answer(c *call, result uintptr, err error) {
	response := struct {
		id           uint64
		value        int64
		errno, flags int32
	}{id: c.id, value: int64(result)}
	if errors.Is(err, errProceed) {
		response.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	} else if err != nil {
		errno, _ := errors.AsType[unix.Errno](err)
		response.errno = -int32(cmp.Or(errno, unix.EACCES))
	}
	_, _ = b.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response)) // the caller may have died
}

// socket gives the caller an internet socket that is tied to loopback.
func (b broker) socket(c *call) (uintptr, error) {
	family, kind, protocol := int(int32(c.args[0])), int(int32(c.args[1])), int(int32(c.args[2]))
	if family == unix.AF_UNIX {
		return b.unconnectable(c)
	}
	// Binding to a link-local address moves an IPv6 socket off loopback, even when the bind fails.
	// That is harmless only if the broker makes the connections.
	if family == unix.AF_INET6 && !b.copiesSockets {
		return 0, unix.EAFNOSUPPORT
	}
	tcp := kind&socketType == unix.SOCK_STREAM && (protocol == 0 || protocol == unix.IPPROTO_TCP)
	udp := kind&socketType == unix.SOCK_DGRAM && (protocol == 0 || protocol == unix.IPPROTO_UDP)
	if !tcp && !udp {
		return 0, unix.EPROTONOSUPPORT
	}
	fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	// Changing a socket's device takes CAP_NET_RAW, which commands lack.
	if err := unix.BindToDevice(fd, "lo"); err != nil {
		return 0, err
	}
	// A datagram can name another device, or reach the host's resolver, so those sockets cannot send at all.
	// The shutdown holds in spite of its error.
	if udp {
		if err := unix.Shutdown(fd, unix.SHUT_WR); !errors.Is(err, unix.ENOTCONN) {
			return 0, cmp.Or[error](err, unix.EACCES)
		}
	}
	return b.give(c, fd, anyNumber, kind)
}

const anyNumber = -1

// give puts a copy of a descriptor among the caller's, and returns its number there. Of flags only O_CLOEXEC counts.
func (b broker) give(c *call, fd, number, flags int) (uintptr, error) {
	request := struct {
		id                              uint64
		flags, source, target, openFlag uint32
	}{id: c.id, source: uint32(fd), openFlag: uint32(flags & unix.O_CLOEXEC)}
	if number != anyNumber {
		request.flags, request.target = unix.SECCOMP_ADDFD_FLAG_SETFD, uint32(number)
	}
	return b.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&request))
}
