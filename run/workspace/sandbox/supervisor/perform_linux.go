package supervisor

import (
	"cmp"
	"errors"
	"path"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// If the caller made a call that has been judged, it could first change the path, or a link on the way. So the broker makes it.

// errAnswered says that another thread will answer the call.
var errAnswered = errors.New("answered")

// confinedThread starts a thread with the commands' rights. It returns what runs a function there.
func (c *confinement) confinedThread() (run func(func() error) error) {
	work, results := make(chan func() error), make(chan error)
	go func() {
		runtime.LockOSThread()
		failure := cmp.Or(giveUpPrivileges(), c.enforceRules(), dropCapabilities())
		for do := range work {
			if failure != nil {
				results <- failure
			} else {
				results <- do()
			}
		}
	}()
	return func(do func() error) error {
		work <- do
		return <-results
	}
}

// asCommand makes a call that needs some access to each of the paths. Unless a rule plainly gives that, the call goes to the confined
// thread, where the kernel decides. That takes three times as long.
func (b broker) asCommand(access uint64, paths []string, call func() error) error {
	for _, file := range paths {
		// What may be opened in /proc also depends on who asks.
		if holds("/proc", file) || !b.rules.grants(file, access) {
			return b.confined(call)
		}
	}
	return call()
}

// perform makes a call on the places that its paths meant.
func (b broker) perform(c *call, kind callKind, at []place) (uintptr, error) {
	if kind == opens {
		return b.performOpen(c, at[0])
	}
	var folders []string
	for _, each := range at {
		folders = append(folders, path.Dir(each.path))
	}
	flags := 0
	return 0, b.asCommand(accessAll, folders, func() error {
		switch kind {
		case removes:
			if c.number == unix.SYS_UNLINKAT {
				flags = int(int32(c.args[2]))
			}
			return unix.Unlinkat(at[0].handle, at[0].name, flags)
		case renames:
			if c.number == unix.SYS_RENAMEAT2 {
				flags = int(int32(c.args[4]))
			}
			return unix.Renameat2(at[0].handle, at[0].name, at[1].handle, at[1].name, uint(flags))
		case links:
			return unix.Linkat(unix.AT_FDCWD, at[0].held(), at[1].handle, at[1].name, unix.AT_SYMLINK_FOLLOW)
		}
		return unix.Truncate(at[0].held(), int64(c.args[1]))
	})
}

// errTaken says that a file appeared between the look and its creation, so that the call must be judged again.
var errTaken = errors.New("taken")

func (b broker) performOpen(c *call, at place) (uintptr, error) {
	flags, mode := c.openFlags()
	if at.handle < 0 {
		return b.create(c, at, flags, mode)
	}
	var stat unix.Stat_t
	switch err := unix.Fstat(at.handle, &stat); {
	case err != nil:
		return 0, err
	case flags&(unix.O_CREAT|unix.O_EXCL) == unix.O_CREAT|unix.O_EXCL:
		return 0, unix.EEXIST
	case at.exposesSupervisor():
		return 0, unix.EACCES
	}
	file := at.held()
	if at.path == "/dev/tty" { // It means the terminal of whoever opens it.
		caller, _ := readProcess(strconv.Itoa(int(c.pid)))
		if caller.terminal == 0 {
			return 0, unix.ENXIO
		}
		file = "/dev/pts/" + strconv.Itoa(int(unix.Minor(uint64(caller.terminal))))
	}
	open := func(file string, flags int) (fd int, err error) {
		access := uint64(unix.LANDLOCK_ACCESS_FS_READ_FILE)
		if flags&(unix.O_ACCMODE|unix.O_TRUNC) != unix.O_RDONLY {
			access |= unix.LANDLOCK_ACCESS_FS_WRITE_FILE
		}
		reopen := func() (err error) {
			fd, err = unix.Open(file, flags&^(unix.O_CREAT|unix.O_NOFOLLOW)|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
			return err
		}
		err = b.asCommand(access, []string{at.path}, reopen)
		// Landlock keeps the confined thread from files such as a command's memory map, which are the sandbox's own.
		if errors.Is(err, unix.EACCES) && access == unix.LANDLOCK_ACCESS_FS_READ_FILE && inSandbox(ownerOf(at.path)) {
			err = reopen()
		}
		return fd, err
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFIFO && path.IsAbs(at.path) {
		return b.openPipe(c, at, flags, open)
	}
	syscall.ForkLock.RLock() // A starting command would hold a copy, and so keep a program that was just written from running.
	defer syscall.ForkLock.RUnlock()
	fd, err := open(file, flags)
	return b.handOver(c, fd, flags, err)
}

func (b broker) create(c *call, at place, flags int, mode uint32) (uintptr, error) {
	if flags&unix.O_CREAT == 0 {
		return 0, unix.ENOENT
	}
	mask, err := strconv.ParseInt(c.status("Umask"), 8, 32)
	if err != nil {
		return 0, err
	}
	syscall.ForkLock.RLock() // A starting command would inherit the mask.
	defer syscall.ForkLock.RUnlock()
	defer unix.Umask(unix.Umask(int(mask)))
	// Unlike open, openat2 refuses flags that it does not know.
	const known = unix.O_ACCMODE | unix.O_APPEND | unix.O_NONBLOCK | unix.O_SYNC | unix.O_DIRECT | unix.O_NOATIME
	how := unix.OpenHow{
		Flags: uint64(flags&known | unix.O_CREAT | unix.O_EXCL | unix.O_CLOEXEC), Mode: uint64(mode & 0o7777), Resolve: unix.RESOLVE_NO_SYMLINKS,
	}
	fd := -1
	err = b.asCommand(accessAll, []string{path.Dir(at.path)}, func() (err error) {
		fd, err = unix.Openat2(unix.AT_FDCWD, at.name, &how)
		return err
	})
	if errors.Is(err, unix.EEXIST) && flags&unix.O_EXCL == 0 {
		return 0, errTaken
	}
	return b.handOver(c, fd, flags, err)
}

// handOver moves a file to the caller, unless it could not be opened.
func (b broker) handOver(c *call, fd, flags int, err error) (uintptr, error) {
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	return b.give(c, fd, anyNumber, flags)
}
