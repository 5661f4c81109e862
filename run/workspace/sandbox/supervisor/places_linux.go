package supervisor

import (
	"cmp"
	"errors"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const maxLinks = 40

// place is what a path in a call meant when the broker looked. The call is judged and made by that, and never by the path again.
type place struct {
	// path is absolute, and has no links in it.
	path string
	// handle holds the file, or the folder that name is in. It is -1 for a missing file, and name is then the way to it.
	handle int
	name   string
}

// held returns a path by which the supervisor's threads reach what the handle holds.
func (p place) held() string { return "/proc/self/fd/" + strconv.Itoa(p.handle) }

func (p place) close() {
	if p.handle >= 0 {
		unix.Close(p.handle)
	}
}

// locate finds what an operand means to the caller.
func (c *call) locate(at operand, follow bool) (place, error) {
	name, err := c.readText(uintptr(c.args[at.name]))
	if err != nil {
		return place{}, err
	}
	if name == "" && (c.number != unix.SYS_LINKAT || at.entry || c.args[4]&unix.AT_EMPTY_PATH == 0) {
		return place{}, unix.ENOENT
	}
	if !strings.HasPrefix(name, "/") {
		start := c.thread() + "/cwd"
		if at.dir >= 0 && int32(c.args[at.dir]) != unix.AT_FDCWD {
			start = c.openFile(int(int32(c.args[at.dir])))
		}
		if name == "" {
			return c.find(start, true)
		}
		if start, err = os.Readlink(start); errors.Is(err, unix.ENOENT) {
			return place{}, unix.EBADF
		} else if err != nil || !strings.HasPrefix(start, "/") {
			return place{}, cmp.Or[error](err, unix.ENOTDIR)
		}
		name = start + "/" + name
	}
	if !at.entry {
		return c.find(name, follow)
	}
	// The last part goes to the kernel as it was written, because a dot or a final slash changes what these calls do.
	cut := strings.LastIndexByte(strings.TrimRight(name, "/"), '/') + 1
	dir, err := c.find("/"+name[:cut], true)
	if err == nil && dir.handle < 0 {
		err = unix.ENOENT
	}
	return place{path.Join(dir.path, name[cut:]), dir.handle, name[cut:]}, err
}

// find takes hold of the file at an absolute path.
func (c *call) find(name string, follow bool) (found place, err error) {
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	if !follow {
		how.Flags |= unix.O_NOFOLLOW
	}
	// Most paths have no link in them, which one call shows.
	handle, err := unix.Openat2(unix.AT_FDCWD, name, how)
	if errors.Is(err, unix.ELOOP) {
		var toOpenFile bool
		if name, toOpenFile, err = c.followLinks(name, follow); err != nil {
			return found, err
		} else if toOpenFile {
			return findOpenFile(name)
		}
		handle, err = unix.Openat2(unix.AT_FDCWD, name, how)
	}
	if errors.Is(err, unix.ENOENT) {
		return place{path.Clean(name), -1, name}, nil
	}
	return place{path: path.Clean(name), handle: handle}, err
}

// findOpenFile follows a link such as /proc/1/fd/0, whose file may have no path.
func findOpenFile(link string) (found place, err error) {
	if !inSandbox(ownerOf(link)) {
		return found, unix.EACCES
	}
	if found.handle, err = unix.Open(link, unix.O_PATH|unix.O_CLOEXEC, 0); err != nil {
		return found, err
	}
	if found.path, err = os.Readlink(found.held()); err != nil {
		found.close()
	}
	found.path = strings.TrimSuffix(found.path, " (deleted)")
	return found, err
}

// followLinks walks a path itself, because the kernel would take /proc/self for the broker. It stops at a last link to an open file.
func (c *call) followLinks(rest string, last bool) (at string, toOpenFile bool, _ error) {
	at, slash := "/", strings.HasSuffix(rest, "/")
	for links := 0; rest != ""; {
		name, after, more := strings.Cut(rest, "/")
		next := path.Join(at, name)
		rest = after
		switch next {
		case "/proc/self":
			next = "/proc/" + strconv.Itoa(c.process())
		case "/proc/thread-self":
			next = "/proc/" + strconv.Itoa(c.process()) + "/task/" + strconv.Itoa(int(c.pid))
		}
		target, err := os.Readlink(next)
		switch {
		case errors.Is(err, unix.EINVAL) || !more && (!last || errors.Is(err, unix.ENOENT)):
			at = next
			continue
		case err != nil:
			return "", false, err
		case !more && ownerOf(next) != 0:
			return next, true, nil
		case strings.HasPrefix(target, "/"):
			at = "/"
		}
		if links++; links > maxLinks {
			return "", false, unix.ELOOP
		}
		if rest = target; more {
			rest += "/" + after
		}
	}
	if slash {
		at += "/"
	}
	return at, false, nil
}

// ownerOf returns the process or thread that a path in /proc is about, or 0.
func ownerOf(file string) int {
	rest, inProc := strings.CutPrefix(file, "/proc/")
	if !inProc {
		return 0
	}
	number, _, _ := strings.Cut(rest, "/")
	pid, _ := strconv.Atoi(number)
	return pid
}

// inSandbox reports whether a process descends from the supervisor.
func inSandbox(pid int) bool {
	for pid > 1 {
		p, _ := readProcess(strconv.Itoa(pid))
		if pid = p.parent; pid == os.Getpid() {
			return true
		}
	}
	return false
}

// exposesSupervisor reports a file that the kernel would open for any of the supervisor's threads, but not for a command.
func (p place) exposesSupervisor() bool {
	var fs unix.Statfs_t
	if unix.Fstatfs(p.handle, &fs) == nil && fs.Type != unix.PROC_SUPER_MAGIC {
		return false
	}
	if !holds("/proc", p.path) { // In another mount of it, the numbers may mean other processes.
		return true
	}
	public := slices.Contains([]string{"stat", "status", "cmdline", "comm"}, path.Base(p.path))
	return !public && !isMissing("/proc/self/task/"+strconv.Itoa(ownerOf(p.path)))
}
