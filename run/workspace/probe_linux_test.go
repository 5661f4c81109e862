package workspace

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"runtime"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/errand/errand/schemas"
)

// TestMain also serves as the programs that the tests run inside and outside the sandbox.
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != "probe" {
		os.Exit(m.Run())
	}
	probes := map[string]func(args []string) error{
		"serve": serve, "dial": dial, "watch": watch, "escape": escape, "host": hostCommand, "contain": contain, "swap": swapPaths,
	}
	if err := probes[os.Args[2]](os.Args[3:]); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func greet(listener net.Listener) {
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		fmt.Fprint(conn, "hello")
		conn.Close()
	}
}

func serve(args []string) error {
	listener, err := net.Listen(args[0], args[1])
	if err == nil {
		fmt.Println(listener.Addr())
		greet(listener)
	}
	return err
}

func dial(args []string) error {
	conn, err := net.DialTimeout(args[0], args[1], time.Minute)
	if err == nil {
		_, err = io.Copy(os.Stdout, conn)
	}
	return err
}

// watch greets on TCP, and prints the datagrams that come to the same address.
func watch(args []string) error {
	packets, err := net.ListenPacket("udp", args[0])
	if err != nil {
		return err
	}
	go func() { _, _ = io.Copy(os.Stdout, packets.(io.Reader)) }()
	return serve([]string{"tcp", args[0]})
}

// escape tries each known way to get a socket off loopback. The listener tells whether a datagram arrived.
func escape(args []string) error {
	address := netip.MustParseAddrPort(args[1])
	to := &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}
	device, err := net.InterfaceByName(args[0])
	if err != nil {
		return err
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	data := []byte("escaped\n")
	fmt.Println(unix.Sendto(fd, data, 0, to))
	fmt.Println(unix.Sendmsg(fd, data, unix.PktInfo4(&unix.Inet4Pktinfo{Ifindex: int32(device.Index)}), to, 0))
	fmt.Println(unix.BindToDevice(fd, device.Name), unix.Sendto(fd, data, unix.MSG_MORE, to), unix.Sendto(fd, data, 0, to))

	if fd, err = unix.Socket(unix.AF_INET6, unix.SOCK_STREAM, 0); err != nil {
		return err
	}
	fmt.Println(unix.Bind(fd, &unix.SockaddrInet6{Addr: netip.MustParseAddr("fe80::1").As16(), ZoneId: uint32(device.Index)}))
	mapped := &unix.SockaddrInet6{Addr: address.Addr().As16(), Port: to.Port}
	if unix.Connect(fd, mapped) == nil || unix.Sendto(fd, data, unix.MSG_FASTOPEN, mapped) == nil {
		fmt.Println("connected")
	}
	return nil
}

// hostCommand stands for errand: it runs a script in a mode, and as a server, until it is killed.
func hostCommand(args []string) error {
	w, err := Open(Options{Env: os.Environ(), Permissions: schemas.Permissions{Mode: schemas.Mode(args[0])}})
	if err != nil {
		return err
	}
	if _, err := w.Start(context.Background(), Server{Argv: []string{"bash", "-c", args[1]}}); err != nil {
		return err
	}
	return second(w.Run(context.Background(), Command{Script: args[1], Origin: ByCaller}))
}

// contain runs the tests again, under a filter that refuses what Docker's does, or what Ubuntu's AppArmor does.
func contain(args []string) error {
	program := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}}
	refused := map[string][]uint32{
		"docker": {unix.SYS_UNSHARE, unix.SYS_PIDFD_GETFD}, "apparmor": {unix.SYS_MOUNT},
		"yama": {unix.SYS_UNSHARE, unix.SYS_PIDFD_GETFD, unix.SYS_PROCESS_VM_READV},
	}
	for _, number := range refused[args[0]] {
		program = append(program, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: number, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)})
	}
	program = append(program, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	filter := &unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(filter))); errno != 0 {
		return errno
	}
	return unix.Exec(os.Args[0], append(os.Args[:1:1], args[1:]...), append(os.Environ(), "CONTAINER="+args[0]))
}
