package supervisor

import (
	"cmp"
	"errors"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// errNotRouted means that errand has left a connection to the sandbox's own rules.
var errNotRouted = errors.New("not routed")

// route asks errand about a TCP connection. If errand takes it, the caller's socket is connected to one that errand is handed.
// The command never holds a socket that leads outside.
func (b broker) route(c *call, family int, ip [16]byte, port int) error {
	link, theirs, err := socketPair()
	if err != nil {
		return err
	}
	defer link.Close()
	err = sendFiles(b.control, 0, []int{int(theirs.Fd())})
	theirs.Close()
	var answer Exit
	if err = cmp.Or(err, send(link, &destination{hexOf(ip[:]), port}), receive(link, &answer)); err != nil {
		return err
	}
	switch answer.Code {
	case routeTaken:
	case routeLeft:
		return errNotRouted
	default:
		return unix.Errno(answer.Code)
	}
	return b.onSocket(c, family, func(socket int) error {
		var here unix.Sockaddr = &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}
		if family == unix.AF_INET6 && isIPv4(ip) {
			here = &unix.SockaddrInet6{Addr: [16]byte{10: 0xff, 11: 0xff, 12: 127, 15: 1}}
		} else if family == unix.AF_INET6 {
			here = &unix.SockaddrInet6{Addr: [16]byte{15: 1}}
		}
		far, err := pairWith(socket, family, here)
		if err != nil {
			return err
		}
		defer unix.Close(far)
		return sendFiles(link, 0, []int{far})
	})
}

// pairWith connects a socket to a new one on loopback, and returns that.
func pairWith(socket, family int, here unix.Sockaddr) (int, error) {
	listener, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(listener)
	if err := cmp.Or(unix.Bind(listener, here), unix.Listen(listener, 1)); err != nil {
		return 0, err
	}
	if here, err = unix.Getsockname(listener); err == nil {
		err = unix.Connect(socket, here)
	}
	if err != nil && !errors.Is(err, unix.EINPROGRESS) {
		return 0, err
	}
	const waitMilliseconds = 5000
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}, waitMilliseconds); !errors.Is(err, unix.EINTR) {
			break
		}
	}
	far, peer, err := unix.Accept4(listener, unix.SOCK_CLOEXEC)
	if err != nil {
		return 0, err
	}
	// Another program on this machine could have connected first.
	if own, _ := unix.Getsockname(socket); endpoint(own) != endpoint(peer) {
		unix.Close(far)
		return 0, unix.ECONNREFUSED
	}
	return far, nil
}

func endpoint(address unix.Sockaddr) string {
	switch a := address.(type) {
	case *unix.SockaddrInet4:
		return string(a.Addr[:]) + strconv.Itoa(a.Port)
	case *unix.SockaddrInet6:
		return string(a.Addr[:]) + strconv.Itoa(a.Port)
	}
	return ""
}

// descriptor returns the path in a folder of /proc for the call's first argument.
func (c *call) descriptor(folder string) string {
	return c.thread() + "/" + folder + "/" + strconv.Itoa(int(int32(c.args[0])))
}

// onTCP reports whether the call is made on a TCP socket.
func (c *call) onTCP() bool {
	var name [32]byte
	size, err := unix.Getxattr(c.descriptor("fd"), "system.sockprotoname", name[:])
	return err == nil && strings.HasPrefix(string(name[:size]), "TCP")
}

// onSocket applies act to the caller's stream socket. Where that cannot be borrowed, a new one takes its place.
func (b broker) onSocket(c *call, family int, act func(socket int) error) error {
	if b.copiesSockets {
		socket, err := b.borrow(c)
		if err != nil {
			return err
		}
		defer unix.Close(socket)
		return act(socket)
	}
	info, _ := os.ReadFile(c.descriptor("fdinfo"))
	flags, err := strconv.ParseInt(field(string(info), "flags"), 8, 32)
	if err != nil {
		return unix.EBADF
	}
	socket, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|int(flags)&unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	if family != unix.AF_UNIX {
		err = cmp.Or(unix.BindToDevice(socket, "lo"), unix.SetsockoptInt(socket, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1))
	}
	if err != nil {
		return err
	}
	if err = act(socket); err == nil {
		_, err = b.give(c, socket, int(int32(c.args[0])), int(flags))
	}
	return err
}
