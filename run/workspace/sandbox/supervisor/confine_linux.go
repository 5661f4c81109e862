package supervisor

import (
	"cmp"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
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
	// A container that makes parts of /proc read-only lets nobody in it mount another.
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
	// Sharing memory until the exec spares errand the copying of its page tables, and a fault on each page afterwards.
	// Its ids are then mapped only after the exec, so it has just the capabilities that are named here.
	attributes.Cloneflags = unix.CLONE_VFORK | unix.CLONE_VM | unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC
	if !spec.Network {
		attributes.Cloneflags |= unix.CLONE_NEWNET
	}
	attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_DAC_OVERRIDE} // an overlay needs the last
	if os.Geteuid() == 0 {
		attributes.AmbientCaps = append(attributes.AmbientCaps, unix.CAP_CHOWN, unix.CAP_FOWNER, unix.CAP_FSETID)
	}
	return attributes
}

// mapIDs gives a supervisor's user namespace the ids that errand has. Root keeps every one, so that it can
// still work in a folder that belongs to someone else.
func mapIDs(spec Spec, pid int) error {
	if spec.Level != Namespaces {
		return nil
	}
	dir := "/proc/" + strconv.Itoa(pid)
	write := func(name string, id int) error {
		ranges := []string{strconv.Itoa(id), "", "1"}
		if os.Geteuid() == 0 {
			text, _ := os.ReadFile("/proc/self/" + name)
			ranges = strings.Fields(string(text))
		}
		var lines []byte
		for ; len(ranges) >= 3; ranges = ranges[3:] {
			lines = append(lines, ranges[0]+" "+ranges[0]+" "+ranges[2]+"\n"...)
		}
		return os.WriteFile(dir+"/"+name, lines, 0)
	}
	return cmp.Or(os.WriteFile(dir+"/setgroups", []byte("deny"), 0), write("uid_map", os.Geteuid()), write("gid_map", os.Getegid()))
}

// confinement is the sandbox, as its supervisor sees it.
type confinement struct {
	Spec
	scratch       []string // folders such as /tmp that commands may write to besides Writable
	copiesSockets bool     // the broker can connect a command's socket for it
	mounts        *mounts  // nil without namespaces
	control       *os.File // leads to errand
	rules         *ruleset
	jvmSockets    sync.Map // the paths of those that the broker has made

	closed    atomic.Pointer[closedFiles]
	moved     []string     // closed files whose folders have been renamed
	started   atomic.Int64 // when the latest command began
	splitting sync.Mutex
}

func newConfinement(spec Spec, control *os.File) (*confinement, error) {
	c := &confinement{Spec: spec, control: control}
	c.closed.Store(newClosedFiles(PathRules{}))
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil && spec.Level != None {
		return nil, failed("adopting orphans", err)
	}
	switch spec.Level {
	case None:
		return c, nil
	case Landlock:
		// POSIX semaphores live there, and Python's multiprocessing needs them.
		if !holdsAny("/dev/shm", spec.Needed) && !holdsAny("/dev/shm", spec.Unreadable) {
			c.scratch = []string{"/dev/shm"}
		}
	case Namespaces:
		if err := c.buildMounts(); err != nil {
			return nil, err
		}
		if !spec.Network {
			if err := raiseLoopback(); err != nil {
				return nil, failed("bringing up loopback", err)
			}
		}
	}
	// Commands share a Landlock domain with the thread that starts them. This keeps them out of its memory and files.
	return c, failed("hiding the supervisor", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}

// sharesLoopback reports whether the network must be closed without a namespace.
func (c *confinement) sharesLoopback() bool { return c.Level == Landlock && !c.Network }

// confineThread confines the calling thread and all that it starts.
func (c *confinement) confineThread() error {
	if c.Level == None {
		return nil
	}
	if err := giveUpPrivileges(); err != nil {
		return failed("giving up privileges", err)
	}
	c.copiesSockets = canCopySockets()
	if c.ABI > 0 || c.Level == Landlock {
		if err := c.restrictPaths(); err != nil {
			return failed("applying Landlock", err)
		}
	}
	if err := c.filterSyscalls(); err != nil {
		return failed("applying seccomp", err)
	}
	return failed("dropping capabilities", dropCapabilities())
}

func giveUpPrivileges() error { return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) }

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
