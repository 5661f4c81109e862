package supervisor

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Best returns the highest level that this system seems to offer, and its version of Landlock. It starts nothing,
// so only Start can tell for sure.
var Best = sync.OnceValues(func() (level string, abi int) {
	if version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION); errno == 0 {
		abi = int(version)
	}
	switch {
	case auditArch() == 0:
		return None, 0
	case namespacesLikely():
		return Namespaces, abi
	case abi > 0:
		return Landlock, abi
	}
	return None, 0
})

func namespacesLikely() bool {
	// With several threads this call cannot succeed. It fails with EINVAL in the kernel, and otherwise in a container's filter.
	if unix.Unshare(unix.CLONE_NEWUSER) != unix.EINVAL {
		return false
	}
	if limit := sysctl("user/max_user_namespaces"); limit == "" || limit == "0" {
		return false
	}
	// A container that seals parts of /proc lets nobody in it mount another.
	var mount unix.Statfs_t
	if unix.Statfs("/proc/sys", &mount) != nil || mount.Flags&unix.ST_RDONLY != 0 {
		return false
	}
	return os.Geteuid() == 0 ||
		sysctl("kernel/unprivileged_userns_clone") != "0" && sysctl("kernel/apparmor_restrict_unprivileged_userns") != "1"
}

func sysctl(name string) string {
	value, _ := os.ReadFile("/proc/sys/" + name)
	return strings.TrimSpace(string(value))
}

func supervisorAttributes(spec Spec) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Setsid: true}
	if spec.Level != Namespaces {
		return attributes
	}
	attributes.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC
	if !spec.Network {
		attributes.Cloneflags |= unix.CLONE_NEWNET
	}
	if uid, gid := os.Geteuid(), os.Getegid(); uid == 0 {
		// Root keeps every id, so that it can still work in a folder that belongs to someone else.
		attributes.UidMappings, attributes.GidMappings = sameIDs("/proc/self/uid_map"), sameIDs("/proc/self/gid_map")
	} else {
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN}
	}
	return attributes
}

// sameIDs maps each id of the present user namespace to itself.
func sameIDs(path string) (ranges []syscall.SysProcIDMap) {
	text, _ := os.ReadFile(path)
	for fields := strings.Fields(string(text)); len(fields) >= 3; fields = fields[3:] {
		first, _ := strconv.Atoi(fields[0])
		size, _ := strconv.Atoi(fields[2])
		ranges = append(ranges, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
	}
	return ranges
}

// jail is the sandbox, as its supervisor sees it.
type jail struct {
	Spec
	scratch []string // folders such as /tmp that commands may write to besides Writable
	borrows bool     // the broker can connect a command's socket for it
	mounts  *mounts  // nil without namespaces
}

func newJail(spec Spec) (*jail, error) {
	j := &jail{Spec: spec}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil && spec.Level != None {
		return nil, failed("adopting orphans", err)
	}
	switch spec.Level {
	case None:
		return j, nil
	case Landlock:
		// POSIX semaphores live there, and Python's multiprocessing needs them.
		if !holdsAny("/dev/shm", spec.Needed) && !holdsAny("/dev/shm", spec.Unreadable) {
			j.scratch = []string{"/dev/shm"}
		}
	case Namespaces:
		if err := j.buildMounts(); err != nil {
			return nil, err
		}
		if !spec.Network {
			if err := raiseLoopback(); err != nil {
				return nil, failed("bringing up loopback", err)
			}
		}
	}
	// Commands share a Landlock domain with the thread that starts them. This keeps them out of its memory and files.
	return j, failed("hiding the supervisor", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}

// sharesLoopback reports whether the network must be closed without a namespace.
func (j *jail) sharesLoopback() bool { return j.Level == Landlock && !j.Network }

// confineThread confines the calling thread and all that it starts.
func (j *jail) confineThread() error {
	if j.Level == None {
		return nil
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return failed("giving up privileges", err)
	}
	j.borrows = canBorrow()
	if j.ABI > 0 || j.Level == Landlock {
		if err := j.restrictPaths(); err != nil {
			return failed("applying Landlock", err)
		}
	}
	if err := j.filterSyscalls(); err != nil {
		return failed("applying seccomp", err)
	}
	return failed("dropping capabilities", dropCapabilities())
}

// dropCapabilities leaves root only its power over files, which mounts and Landlock bound.
// With no_new_privs set, an exec cannot bring the others back.
func dropCapabilities() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	kept := sets[0].Permitted & (1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER)
	sets = [2]unix.CapUserData{{Effective: kept, Permitted: kept}}
	return unix.Capset(&header, &sets[0])
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// failed names the step in which an error arose, and leaves nil alone.
func failed(step string, err error) error { return os.NewSyscallError(step, err) }

// holds reports whether path is dir or lies in it.
func holds(dir, path string) bool {
	return dir == "/" || strings.HasPrefix(path, dir) && (len(path) == len(dir) || path[len(dir)] == '/')
}

func holdsAny(dir string, paths []string) bool {
	for _, path := range paths {
		if holds(dir, path) {
			return true
		}
	}
	return false
}

func heldByAny(dirs []string, path string) bool {
	for _, dir := range dirs {
		if holds(dir, path) {
			return true
		}
	}
	return false
}
