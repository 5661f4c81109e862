package supervisor

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxShared bounds how many of the host's entries show in a scratch folder besides the needed ones, where it cannot be an overlay.
const maxShared = 256

// buildMounts makes every file system read-only, which unlike Landlock also stops chmod, and then opens what is writable.
func (c *confinement) buildMounts() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return failed("making mounts private", err)
	}
	open := slices.Concat(slices.Sorted(slices.Values(c.Writable)), devices[:]) // parents first
	trees := make([]int, len(open))
	for i, path := range open {
		var err error
		trees[i], err = cloneTree(unix.AT_FDCWD, path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return failed("cloning "+path, err)
		}
	}
	if !slices.Contains(c.Writable, "/") {
		readOnly := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV}
		if err := unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &readOnly); err != nil {
			return failed("making / read-only", err)
		}
	}
	for _, dir := range []string{"/tmp", "/dev/shm"} {
		if info, err := os.Lstat(dir); err == nil && info.IsDir() && !heldByAny(c.Writable, dir) && !slices.Contains(c.Needed, dir) {
			if err := c.mountScratch(dir); err != nil {
				return failed("mounting "+dir, err)
			}
		}
	}
	for _, dir := range c.Closed {
		if err := c.mountClosed(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return failed("closing "+dir, err)
		}
	}
	for i, path := range open {
		if trees[i] > 0 {
			if err := attach(trees[i], path); err != nil {
				return failed("mounting "+path, err)
			}
		}
	}
	if len(c.StandIn) == 2 {
		if err := bind(unix.AT_FDCWD, c.StandIn[0], c.StandIn[1], 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return failed("mounting "+c.StandIn[1], err)
		}
	}
	// A failure here only affects programs that need a terminal.
	if unix.Mount("devpts", "/dev/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666") == nil {
		_ = unix.Mount("/dev/pts/ptmx", "/dev/ptmx", "", unix.MS_BIND, "")
	}
	return c.mountProc()
}

// mountClosed puts an empty folder over dir, in which only the needed and the writable paths show.
func (c *confinement) mountClosed(dir string) error {
	host, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil // Commands cannot reach it either.
	}
	defer unix.Close(host)
	if err := unix.Mount("tmpfs", dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=0755"); err != nil {
		return err
	}
	var shown []string
	for _, path := range slices.Sorted(slices.Values(slices.Concat(c.Needed, c.Writable))) { // Parents go first.
		if path == dir || !holds(dir, path) || heldByAny(shown, path) {
			continue
		}
		err := cmp.Or(os.MkdirAll(path[:strings.LastIndexByte(path, '/')], 0o755), share(host, path[len(dir)+1:], path))
		if err == nil {
			shown = append(shown, path)
		} else if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, unix.ENOTDIR) {
			return err
		}
	}
	if dir == c.Scratch {
		c.scratch = append(c.scratch, dir)
		return nil
	}
	return unix.MountSetattr(unix.AT_FDCWD, dir, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

// mountProc shows only the sandbox's processes. Out of sight beneath it lies the file system that holds stand-ins for hidden paths.
func (c *confinement) mountProc() error {
	const flags = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	if err := unix.Mount("tmpfs", "/proc", "tmpfs", flags, "mode=0700"); err != nil {
		return failed("mounting stand-ins", err)
	}
	root, err := os.OpenRoot("/proc")
	if err != nil {
		return err
	}
	dir, err := root.Open(".")
	c.mounts = &mounts{standIns: root, dir: dir, applied: map[string]*appliedRules{}}
	return cmp.Or(err, failed("mounting /proc", unix.Mount("proc", "/proc", "proc", flags|unix.MS_RDONLY, "")))
}

// mountScratch gives commands a folder of their own at dir, in which the host's entries still show and cannot be changed:
// the workspace or the home folder may be among them, or what --setup has left there.
func (c *confinement) mountScratch(dir string) error {
	host, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer host.Close()
	entries, _ := host.Readdirnames(-1) // what cannot be listed cannot be shown
	if err := unix.Mount("tmpfs", dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=1777"); err != nil {
		return err
	}
	c.scratch = append(c.scratch, dir)
	overlaid := len(entries) > 0 && overlay(int(host.Fd()), dir) == nil
	if !overlaid && len(entries) > maxShared { // the newest are the likeliest to be wanted
		times := map[string]int64{}
		for _, name := range entries {
			var entry unix.Stat_t
			_ = unix.Fstatat(int(host.Fd()), name, &entry, unix.AT_SYMLINK_NOFOLLOW) // one that has gone sorts last
			times[name] = entry.Mtim.Nano()
		}
		slices.SortFunc(entries, func(a, b string) int { return cmp.Compare(times[b], times[a]) })
	}
	for i, name := range entries {
		path := dir + "/" + name
		needed := holdsAny(path, c.Needed) || holdsAny(path, c.Writable)
		if needed || (!overlaid && i < maxShared) {
			if err := share(int(host.Fd()), name, path); err != nil && needed {
				return err
			}
		}
	}
	return nil
}

// overlay shows all of the host's folder in the tmpfs at dir with one mount. What commands write stays in the tmpfs.
// The kernel refuses it for a folder that has mounts in it.
func overlay(host int, dir string) error {
	upper, work := dir+"/.upper", dir+"/.work"
	err := cmp.Or(unix.Mkdir(upper, 0o700), unix.Chmod(upper, 0o1777), unix.Mkdir(work, 0o700), unix.Fchdir(host))
	if err == nil {
		err = unix.Mount("overlay", dir, "overlay", unix.MS_NOSUID|unix.MS_NODEV, "userxattr,lowerdir=.,upperdir="+upper+",workdir="+work)
	}
	return cmp.Or(err, unix.Chdir("/"))
}

func share(host int, name, path string) error {
	var entry unix.Stat_t
	err := unix.Fstatat(host, name, &entry, unix.AT_SYMLINK_NOFOLLOW)
	switch kind := entry.Mode & unix.S_IFMT; {
	case err != nil:
		return err
	case kind == unix.S_IFLNK:
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(host, name, target)
		if err != nil {
			return err
		}
		return unlessExists(unix.Symlink(string(target[:n]), path))
	case kind == unix.S_IFDIR:
		err = unix.Mkdir(path, 0o555)
	default:
		err = unix.Mknod(path, syscall.S_IFREG|0o444, 0)
	}
	if unlessExists(err) != nil {
		return err
	}
	tree, err := cloneTree(host, name)
	if err != nil {
		return err
	}
	return attach(tree, path)
}

// unlessExists passes over an entry that an overlay shows already.
func unlessExists(err error) error {
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func cloneTree(dir int, path string) (int, error) {
	return unix.OpenTree(dir, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_SYMLINK_NOFOLLOW)
}

// attach mounts a cloned tree at path, and closes it.
func attach(tree int, path string) error {
	defer unix.Close(tree)
	return unix.MoveMount(tree, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH)
}
