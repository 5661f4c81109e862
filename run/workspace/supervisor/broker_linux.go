package supervisor

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// broker makes the system calls that the filter hands to it, on threads that are not confined.
// It never lets a call continue after a look at its arguments, since another thread could change them.
type broker struct {
	*jail
	listener uintptr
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
		default:
			go func() { b.answer(c, 0, b.connect(c)) }()
		}
	}
}

func (b broker) answer(c *call, result uintptr, err error) {
	response := struct {
		id           uint64
		value        int64
		errno, flags int32
	}{id: c.id, value: int64(result)}
	if err != nil {
		errno, _ := errors.AsType[unix.Errno](err)
		response.errno = -int32(cmp.Or(errno, unix.EACCES))
	}
	_, _ = b.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response)) // the caller may have died
}

// socket gives the caller an internet socket that reaches only the sandbox's own servers.
func (b broker) socket(c *call) (uintptr, error) {
	family, kind, protocol := int(int32(c.args[0])), int(int32(c.args[1])), int(int32(c.args[2]))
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
	if tcp {
		err = onlyOwnServers(fd, family)
	} else if err = unix.Shutdown(fd, unix.SHUT_WR); errors.Is(err, unix.ENOTCONN) {
		// A datagram can name another device, or reach the host's resolver, so these sockets cannot send at all.
		// The shutdown holds in spite of the error.
		err = nil
	}
	if err != nil {
		return 0, err
	}
	request := struct {
		id                              uint64
		flags, source, target, openFlag uint32
	}{id: c.id, source: uint32(fd), openFlag: uint32(kind & unix.SOCK_CLOEXEC)}
	return b.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&request))
}

// onlyOwnServers keeps a socket from the host's listeners on loopback, where a proxy could lead outside. The sandbox's sockets
// send with a hop limit that no others use, and a locked filter drops any SYN-ACK that lacks it.
func onlyOwnServers(fd, family int) error {
	const (
		mark     = 255
		synAck   = 0x12
		ipHeader = 1<<32 - 0x100000 // SKF_NET_OFF
	)
	program := []unix.SockFilter{
		{Code: loadByte, K: 13}, {Code: and, K: synAck}, {Code: ifEqual, K: synAck, Jf: 7}, // TCP's flags
		{Code: loadByte, K: ipHeader}, {Code: ifAbove, K: 0x5f, Jt: 2}, // the version of IP
		{Code: loadByte, K: ipHeader + 8}, {Code: ifEqual, K: mark, Jt: 3, Jf: 2},
		{Code: loadByte, K: ipHeader + 7}, {Code: ifEqual, K: mark, Jt: 1},
		{Code: verdict, K: 0},
		{Code: verdict, K: ^uint32(0)},
	}
	err := cmp.Or(
		unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_LOCK_FILTER, 1),
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_SYNCNT, 2), // a refused connection fails in seconds, not minutes
		unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_TTL, mark),
	)
	if err == nil && family == unix.AF_INET6 {
		err = unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_UNICAST_HOPS, mark)
	}
	return err
}

// canBrokerConnect reports whether the supervisor may borrow the sockets of its descendants. Docker's default filter forbids it.
func canBrokerConnect() bool {
	if scope := sysctl("kernel/yama/ptrace_scope"); scope == "2" || scope == "3" {
		return false
	}
	fd, err := borrow(os.Getpid(), 0)
	return err == nil && unix.Close(fd) == nil
}

// borrow returns a copy of another process's descriptor.
func borrow(pid, fd int) (int, error) {
	handle, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(handle)
	return unix.PidfdGetfd(handle, fd, 0)
}

// connect connects the caller's socket, unless the address is a Unix socket outside the folders that it may write to.
func (b broker) connect(c *call) error {
	const maxAddress = 128
	size := int(int32(c.args[2]))
	if size < 2 || size > maxAddress {
		return unix.EINVAL
	}
	address, thread := make([]byte, size), "/proc/"+strconv.Itoa(int(c.pid))
	local := unix.Iovec{Base: &address[0]}
	local.SetLen(size)
	if _, err := unix.ProcessVMReadv(int(c.pid), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(c.args[1]), Len: size}}, 0); err != nil {
		return err
	}
	status, _ := os.ReadFile(thread + "/status")
	_, group, _ := strings.Cut(string(status), "\nTgid:\t")
	group, _, _ = strings.Cut(group, "\n")
	pid, _ := strconv.Atoi(group)
	socket, err := borrow(pid, int(int32(c.args[0])))
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	// Had the caller died, its pid could now be another process's.
	if _, err := b.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id)); err != nil {
		return err
	}
	if binary.NativeEndian.Uint16(address) == unix.AF_UNIX {
		if path, _, _ := bytes.Cut(address[2:], []byte{0}); len(path) > 0 {
			return b.connectToPath(socket, thread, string(path))
		} else if b.Level != Namespaces || b.Network { // abstract names belong to the network namespace
			return unix.EACCES
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(socket), uintptr(unsafe.Pointer(&address[0])), uintptr(size)); errno != 0 {
		return errno
	}
	return nil
}

func (b broker) connectToPath(socket int, thread, path string) error {
	if path[0] != '/' {
		path = thread + "/cwd/" + path
	}
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	pinned := "/proc/self/fd/" + strconv.Itoa(fd)
	target, err := os.Readlink(pinned)
	var mount unix.Statfs_t
	if err != nil || unix.Fstatfs(fd, &mount) != nil || mount.Flags&unix.ST_RDONLY != 0 ||
		!heldByAny(b.Writable, target) && (b.Level != Namespaces || !heldByAny(b.scratch, target)) {
		return unix.EACCES
	}
	return unix.Connect(socket, &unix.SockaddrUnix{Name: pinned})
}
