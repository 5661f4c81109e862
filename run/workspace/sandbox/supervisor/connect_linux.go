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

// canCopySockets reports whether the supervisor may copy the sockets of its descendants. Docker's default filter forbids it.
func canCopySockets() bool {
	if ptraceForbidden() {
		return false
	}
	fd, err := copyDescriptor(os.Getpid(), 0)
	return err == nil && unix.Close(fd) == nil
}

// copyDescriptor returns a copy of another process's descriptor.
func copyDescriptor(pid, fd int) (int, error) {
	handle, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(handle)
	return unix.PidfdGetfd(handle, fd, 0)
}

// connect judges an address. Another thread could change it after that, so the broker makes the connection itself
// if it can, unless Landlock will judge the call again.
func (b broker) connect(c *call) error {
	address, err := c.address()
	family := uint16(unix.AF_UNSPEC)
	if err == nil {
		family = binary.NativeEndian.Uint16(address)
	}
	internet := family == unix.AF_INET || family == unix.AF_INET6
	if internet && !b.Network {
		if err := b.judge(c, family, address); !errors.Is(err, errNotRouted) {
			return err
		}
	}
	path := unixPath(address)
	if _, made := b.jvmSockets.Load(path); made {
		return b.onSocket(c, unix.AF_UNIX, func(socket int) error { return unix.Connect(socket, &unix.SockaddrUnix{Name: path}) })
	}
	if !b.copiesSockets && b.ABI < abiSockets && family == unix.AF_UNIX {
		return unix.EACCES
	}
	if !b.copiesSockets || b.ABI >= abiSockets && (!internet || !b.sharesLoopback()) {
		return errProceed
	}
	if err != nil {
		return err
	}
	socket, err := b.borrow(c)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	if family == unix.AF_UNIX {
		if path != "" {
			return b.connectToPath(socket, c.thread(), path)
		} else if b.Level != Namespaces || b.Network { // abstract names belong to the network namespace
			return unix.EACCES
		}
	}
	_, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(socket), uintptr(unsafe.Pointer(&address[0])), uintptr(len(address)))
	if errno != 0 {
		return errno
	}
	return nil
}

// judge settles a connection on a closed network, or returns errNotRouted for one that stays in the sandbox.
func (b broker) judge(c *call, family uint16, address []byte) error {
	ip, port, err := internetAddress(family, address)
	if err == nil && b.Routed && c.onTCP() {
		if err := b.route(c, int(family), ip, port); !errors.Is(err, errNotRouted) {
			return err
		}
	}
	if err == nil && b.sharesLoopback() {
		err = ownServer(ip, port)
	}
	return cmp.Or(err, errNotRouted)
}

// borrow returns a copy of the socket on which a call is made.
func (b broker) borrow(c *call) (int, error) {
	socket, err := copyDescriptor(c.process(), int(int32(c.args[0])))
	if err != nil {
		return 0, err
	}
	// Had the caller died, its pid could now be another process's.
	if _, err := b.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id)); err != nil {
		unix.Close(socket)
		return 0, err
	}
	return socket, nil
}

func (c *call) thread() string { return "/proc/" + strconv.Itoa(int(c.pid)) }

// process returns the id of the process whose thread made the call.
func (c *call) process() int {
	pid, _ := strconv.Atoi(c.status("Tgid"))
	return pid
}

// status returns a value from the status of the thread that made the call.
func (c *call) status(name string) string {
	status, _ := os.ReadFile(c.thread() + "/status")
	return field(string(status), name)
}

// field returns a value from one of the lists in /proc. It does not find the first.
func field(list, name string) string {
	_, value, _ := strings.Cut(list, "\n"+name+":\t")
	value, _, _ = strings.Cut(value, "\n")
	return value
}

// unixPath returns the path in the address of a named Unix socket, and otherwise "".
func unixPath(address []byte) string {
	if len(address) < 2 || binary.NativeEndian.Uint16(address) != unix.AF_UNIX {
		return ""
	}
	path, _, _ := bytes.Cut(address[2:], []byte{0})
	return string(path)
}

// internetAddress returns an IPv4 address in its IPv6 form.
func internetAddress(family uint16, address []byte) (ip [16]byte, port int, err error) {
	switch {
	case family == unix.AF_INET && len(address) >= 8:
		ip[10], ip[11] = 0xff, 0xff
		copy(ip[12:], address[4:])
	case family == unix.AF_INET6 && len(address) >= 24:
		copy(ip[:], address[8:])
	default:
		return ip, 0, unix.EINVAL
	}
	return ip, int(binary.BigEndian.Uint16(address[2:])), nil
}

func isIPv4(ip [16]byte) bool { return [12]byte(ip[:]) == [12]byte{10: 0xff, 11: 0xff} }

// address reads the address of a call to connect or bind from the caller's memory.
func (c *call) address() ([]byte, error) {
	const maxAddress = 128
	size := int(int32(c.args[2]))
	if size < 2 || size > maxAddress {
		return nil, unix.EINVAL
	}
	address := make([]byte, size)
	local := unix.Iovec{Base: &address[0]}
	local.SetLen(size)
	_, err := unix.ProcessVMReadv(int(c.pid), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(c.args[1]), Len: size}}, 0)
	return address, err
}

// ownServer refuses an address that is not this machine's, or at which the host listens: a proxy there would lead outside.
// The sandbox's sockets are tied to the loopback device, and the host's to none, so a socket that is
// tied to some third device can be bound beside the first kind only.
func ownServer(ip [16]byte, port int) error {
	const dns = 53 // systemd's resolver is tied to loopback too
	err := error(unix.EADDRNOTAVAIL)
	if isIPv4(ip) {
		err = bindBeside(unix.AF_INET, &unix.SockaddrInet4{Addr: [4]byte(ip[12:]), Port: port})
	} else if ip == [16]byte{} || ip == [16]byte{15: 1} {
		err = bindBeside(unix.AF_INET6, &unix.SockaddrInet6{Port: port}) // for any other address, the device would have to exist
	}
	switch {
	case errors.Is(err, unix.EADDRNOTAVAIL) || port == dns:
		return unix.ENETUNREACH
	case err != nil:
		return unix.ECONNREFUSED
	}
	return nil
}

func bindBeside(family int, address unix.Sockaddr) error {
	const noSuchDevice = 1<<31 - 1
	probe, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(probe)
	// Reuse lets probes stand beside each other. It does not let one stand beside a listener.
	err = cmp.Or(unix.SetsockoptInt(probe, unix.SOL_SOCKET, unix.SO_BINDTOIFINDEX, noSuchDevice),
		unix.SetsockoptInt(probe, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1))
	return cmp.Or(err, unix.Bind(probe, address))
}

// connectToPath connects to a Unix socket, if it lies in a folder that commands may write to.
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
