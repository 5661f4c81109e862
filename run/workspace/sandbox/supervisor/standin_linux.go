package supervisor

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// cp refuses a file whose inode changes as it is opened, so a stand-in must have that of its closed file. Stand-ins get descriptors
// from a small range, which lets the broker hear of an fstat on them and on next to nothing else.
const firstStandIn, standIns = 1008, 16

const standInPrefix = "closed "

func (f *filter) askAboutStandIns() {
	for _, number := range []uint32{unix.SYS_FSTAT, unix.SYS_NEWFSTATAT} {
		f.rule(ask, number, condition{0, ^uint32(standIns - 1), firstStandIn})
	}
}

func (c *call) openFile(number int) string { return c.thread() + "/fd/" + strconv.Itoa(number) }

// giveStandIn gives the caller a file with what write puts in it, in place of the file at path.
func (b broker) giveStandIn(c *call, flags int, path string, write func(*os.File) error) (uintptr, error) {
	var original unix.Stat_t
	_ = unix.Lstat(path, &original) // A file that git's additions go in may be missing.
	name := fmt.Sprint(standInPrefix, original.Dev, original.Ino)
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return 0, err
	}
	standIn := os.NewFile(uintptr(fd), name)
	defer standIn.Close()
	if err := write(standIn); err != nil {
		return 0, err
	}
	if _, err := standIn.Seek(0, 0); err != nil {
		return 0, err
	}
	// A program with so many files open that it nears the range might take a number between the look and the use.
	for number := firstStandIn; number < firstStandIn+standIns && isMissing(c.openFile(firstStandIn/2)); number++ {
		if isMissing(c.openFile(number)) {
			if given, err := b.give(c, fd, number, flags); err == nil {
				return given, nil
			}
			break
		}
	}
	return b.give(c, fd, anyNumber, flags)
}

// statStandIn answers an fstat on a stand-in, and returns errProceed for any other.
func (c *call) statStandIn() error {
	into, descriptor := c.args[1], c.openFile(int(int32(c.args[0])))
	if c.number == unix.SYS_NEWFSTATAT {
		into = c.args[2]
		if c.text(uintptr(c.args[1])) != "" {
			return errProceed
		}
	}
	target, _ := os.Readlink(descriptor) // The call itself reports a bad descriptor.
	identity, isStandIn := strings.CutPrefix(target, "/memfd:"+standInPrefix)
	var seen unix.Stat_t
	var device, inode uint64
	if _, err := fmt.Sscan(identity, &device, &inode); err != nil || !isStandIn || unix.Stat(descriptor, &seen) != nil {
		return errProceed
	}
	seen.Dev, seen.Ino, seen.Nlink = device, inode, 1
	local := unix.Iovec{Base: (*byte)(unsafe.Pointer(&seen))}
	local.SetLen(int(unsafe.Sizeof(seen)))
	remote := unix.RemoteIovec{Base: uintptr(into), Len: int(unsafe.Sizeof(seen))}
	if _, err := unix.ProcessVMWritev(int(c.pid), []unix.Iovec{local}, []unix.RemoteIovec{remote}, 0); err != nil {
		return errProceed
	}
	return nil
}
