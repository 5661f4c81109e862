package supervisor

import (
	"bytes"
	"cmp"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Package managers such as uv and pnpm install a file as a hard link into a store that other projects share, and neither
// a mount nor Landlock stops a write through such a link. So the broker hears of each call that opens a file for
// writing, and first gives the file a copy of its own.

// The numbers of two older calls that only amd64 has.
const sysOpen, sysCreat = 2, 85

func (f *filter) askBeforeWrites() {
	const mask = unix.O_ACCMODE | unix.O_EXCL // With O_EXCL the file is new.
	for _, access := range []uint32{unix.O_WRONLY, unix.O_RDWR} {
		f.rule(ask, unix.SYS_OPENAT, condition{2, mask, access})
		if runtime.GOARCH == "amd64" {
			f.rule(ask, sysOpen, condition{1, mask, access})
		}
	}
	if runtime.GOARCH == "amd64" {
		f.rule(ask, sysCreat)
	}
	f.rule(ask, unix.SYS_TRUNCATE)
	f.rule(refuse(unix.ENOSYS), unix.SYS_OPENAT2) // A filter cannot see its flags, and programs fall back on openat.
}

// noteStart records when the latest command began. Links among the files that it makes itself are left as they are.
func (c *confinement) noteStart() {
	var now unix.Timespec
	if c.SplitLinks && unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) == nil {
		c.started.Store(now.Nano())
	}
}

// writes tells the calls that askBeforeWrites asks about from the others.
func (c *call) writes() bool {
	if c.number == unix.SYS_OPENAT || c.number == sysOpen || c.number == sysCreat {
		flags, _ := c.openFlags()
		return flags&unix.O_ACCMODE != unix.O_RDONLY
	}
	return c.number == unix.SYS_TRUNCATE
}

// hardLinked returns the real path of the file that a call is about to write, if that must be split from its other names.
func (b broker) hardLinked(c *call) string {
	dir, address := int32(unix.AT_FDCWD), c.args[0]
	if c.number == unix.SYS_OPENAT {
		dir, address = int32(c.args[0]), c.args[1]
	}
	path, thread := c.text(uintptr(address)), c.thread()
	switch {
	case strings.HasPrefix(path, "/"):
	case dir == unix.AT_FDCWD:
		path = thread + "/cwd/" + path
	default:
		path = thread + "/fd/" + strconv.Itoa(int(dir)) + "/" + path
	}
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &stat) != nil ||
		stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Nlink < 2 {
		return ""
	}
	// A file's times are coarse, so one that seems as old as the command may be older.
	born := stat.Btime.Sec*1e9 + int64(stat.Btime.Nsec)
	if stat.Mask&unix.STATX_BTIME != 0 && born > b.started.Load()+int64(10*time.Millisecond) {
		return ""
	}
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	path, _ = os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
	return path
}

// text is readText for a string that may as well be empty.
func (c *call) text(address uintptr) string {
	text, _ := c.readText(address)
	return text
}

// readText reads a string from the caller's memory. The read is in two parts, because it stops at a part that is not mapped.
func (c *call) readText(address uintptr) (string, error) {
	buffer := make([]byte, unix.PathMax)
	local := unix.Iovec{Base: &buffer[0]}
	local.SetLen(len(buffer))
	first := len(buffer) - int(address%unix.PathMax)
	parts := []unix.RemoteIovec{{Base: address, Len: first}, {Base: address + uintptr(first), Len: len(buffer) - first}}
	n, err := unix.ProcessVMReadv(int(c.pid), []unix.Iovec{local}, parts, 0)
	text, _, _ := bytes.Cut(buffer[:max(n, 0)], []byte{0})
	return string(text), err
}

// split replaces a file by a copy of itself, and then lets the call proceed. It works through a root, because this thread is not confined.
func (b broker) split(path string) error {
	b.splitting.Lock()
	defer b.splitting.Unlock()
	for _, dir := range b.Writable {
		if name, inside := strings.CutPrefix(path, strings.TrimSuffix(dir, "/")+"/"); inside {
			root, err := os.OpenRoot(dir)
			if err != nil {
				return err
			}
			defer root.Close()
			return cmp.Or(SplitLink(root, name), errProceed)
		}
	}
	return errProceed // The sandbox refuses the write.
}
