package supervisor

import (
	"cmp"
	"os"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Landlock cannot give commands a /tmp or an /etc/hosts of their own. So the broker serves the few uses of those paths
// that no variable can move: C's tmpfile, the socket by which an agent attaches to a JVM, and the look-up of a service.

// The numbers of the call that the C library renames with.
const sysRenameAMD64, sysRenameatARM64 = 82, 38

const jvmSocketPrefix = "/tmp/.java_pid"

func renameCall() uint32 {
	if runtime.GOARCH == "amd64" {
		return sysRenameAMD64
	}
	return sysRenameatARM64
}

func (f *filter) askAboutFixedPaths(hosts bool) {
	f.rule(ask, unix.SYS_BIND)
	f.rule(ask, renameCall())
	f.rule(ask, unix.SYS_OPENAT, condition{2, unix.O_TMPFILE, unix.O_TMPFILE})
	if hosts {
		const mask = unix.O_ACCMODE | unix.O_CLOEXEC | unix.O_DIRECTORY | unix.O_PATH | unix.O_NONBLOCK
		f.rule(ask, unix.SYS_OPENAT, condition{2, mask, unix.O_CLOEXEC})
		if runtime.GOARCH == "amd64" {
			f.rule(ask, sysOpen, condition{1, mask, unix.O_CLOEXEC})
		}
	}
}

// openFixed answers a call that opens /etc/hosts, or a file without a name in /tmp. It returns errProceed for any other.
func (b broker) openFixed(c *call) (uintptr, error) {
	name := c.args[0]
	if c.number == unix.SYS_OPENAT {
		name = c.args[1]
	} else if c.number != sysOpen {
		return 0, errProceed
	}
	flags, _ := c.openFlags()
	var fd int
	var err error
	switch unnamed := flags&unix.O_TMPFILE == unix.O_TMPFILE; {
	case b.Level != Landlock:
		return 0, errProceed
	case unnamed && c.text(uintptr(name)) == "/tmp":
		fd, err = unix.Open(b.Temp, flags&(unix.O_ACCMODE|unix.O_APPEND)|unix.O_TMPFILE|unix.O_EXCL|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
	case b.Hosts != "" && flags&unix.O_ACCMODE == unix.O_RDONLY && c.text(uintptr(name)) == "/etc/hosts":
		if fd, err = unix.MemfdCreate("hosts", unix.MFD_CLOEXEC); err == nil {
			_, _ = unix.Pwrite(fd, []byte(b.Hosts), 0) // The look-up then fails.
		}
	default:
		return 0, errProceed
	}
	return b.handOver(c, fd, flags, err)
}

// jvmSocket returns the name that a JVM has for its socket if it is the caller. It binds that name plus .tmp, and renames it.
func (c *call) jvmSocket() string { return jvmSocketPrefix + strconv.Itoa(c.process()) }

func (b broker) bind(c *call) error {
	address, err := c.address()
	path := unixPath(address)
	if err != nil || !strings.HasPrefix(path, jvmSocketPrefix) || path != c.jvmSocket()+".tmp" {
		return errProceed
	}
	return b.onSocket(c, unix.AF_UNIX, func(socket int) error {
		if err := unix.Bind(socket, &unix.SockaddrUnix{Name: path}); err != nil {
			return err
		}
		b.jvmSockets.Store(path, true)
		return unix.Listen(socket, 5) // A socket that listens cannot be connected to the host's.
	})
}

func (b broker) rename(c *call) error {
	name := c.args[0]
	if runtime.GOARCH != "amd64" {
		name = c.args[1]
	}
	from := c.text(uintptr(name))
	if _, made := b.jvmSockets.Load(from); !made {
		return errProceed
	}
	to := strings.TrimSuffix(from, ".tmp")
	if info, err := os.Lstat(to); err == nil && info.Mode()&os.ModeSocket == 0 { // Only a dead JVM's socket is replaced.
		return unix.EACCES
	}
	if err := unix.Rename(from, to); err != nil {
		return err
	}
	b.jvmSockets.Delete(from)
	b.jvmSockets.Store(to, true)
	return nil
}

// unconnectable returns a Unix socket that is connected already, and so can reach nothing. It holds the place of the
// one that the broker gives a JVM, where a real one could not be kept from the host's sockets.
func (b broker) unconnectable(c *call) (uintptr, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	fd, err := b.give(c, pair[0], anyNumber, int(c.args[1]))
	return fd, cmp.Or(err, unix.Close(pair[0]), unix.Close(pair[1]))
}

// cleanUp removes what the broker made in /tmp, which commands cannot.
func (c *confinement) cleanUp() {
	for path := range c.jvmSockets.Range {
		_ = unix.Unlink(path.(string)) // It may be gone.
	}
}
