package supervisor

import (
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The versions of Landlock that add something that the sandbox uses.
const (
	abiRefer    = 2
	abiTruncate = 3
	abiTCP      = 4
	abiScopes   = 6
	abiSockets  = 9
)

const (
	accessRead    = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	accessOfFiles = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE |
		unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	accessAll = ^uint64(unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK)
)

// devices are those that commands may open. Through a disk's device, root could read every hidden file.
var devices = [...]string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}

// ruleset is used directly, not through go-landlock, which confines every thread of a process.
type ruleset struct {
	fd      uintptr
	handled uint64
	granted map[string]uint64 // by path
	err     error
}

func (c *confinement) restrictPaths() error {
	attributes := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER - 1}
	for abi, access := range map[int]uint64{
		abiRefer: unix.LANDLOCK_ACCESS_FS_REFER, abiTruncate: unix.LANDLOCK_ACCESS_FS_TRUNCATE, abiSockets: unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX,
	} {
		if c.ABI >= abi {
			attributes.Handled_access_fs |= access
		}
	}
	if c.ABI >= abiTCP && c.sharesLoopback() && c.copiesSockets {
		attributes.Handled_access_net = unix.LANDLOCK_ACCESS_NET_CONNECT_TCP // only the broker connects
	}
	if c.ABI >= abiScopes {
		attributes.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attributes)), unsafe.Sizeof(attributes), 0)
	if errno != 0 {
		return errno
	}
	rules := &ruleset{fd: fd, handled: attributes.Handled_access_fs, granted: map[string]uint64{}}
	c.rules = rules
	if c.Level == Namespaces {
		rules.allow("/", accessRead)
	} else {
		rules.allow("/", unix.LANDLOCK_ACCESS_FS_READ_DIR)
		closed := slices.Concat([]string{"/dev"}, c.Unreadable, c.Closed)
		for _, path := range append([]string{"/"}, c.Needed...) { // These may lie in a folder that is closed or cannot be listed.
			if path == "/" || !holdsAny(path, closed) || heldByAny(c.Closed, path) {
				rules.allowAround(path, closed)
			}
		}
	}
	for _, path := range c.Writable {
		rules.allow(path, accessAll)
	}
	for _, path := range slices.Concat(c.scratch, devices[:], []string{"/dev/ptmx", "/dev/pts"}) {
		rules.allow(path, accessAll&^unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX)
	}
	if rules.err != nil {
		return rules.err
	}
	return c.enforceRules()
}

// enforceRules puts the calling thread under the ruleset.
func (c *confinement) enforceRules() error {
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, c.rules.fd, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// allowAround opens path for reading, but for the closed paths in it. Landlock has no rule that denies,
// so each folder on the way to a closed path is opened entry by entry.
func (r *ruleset) allowAround(path string, closed []string) {
	if !holdsAny(path, closed) {
		r.allow(path, accessRead)
	} else if !slices.Contains(closed, path) {
		for _, name := range names(path) {
			r.allowAround(strings.TrimSuffix(path, "/")+"/"+name, closed)
		}
	}
}

// allow skips a path that is missing, and a link, whose target has a rule of its own or none.
func (r *ruleset) allow(path string, access uint64) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		return
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		access &= accessOfFiles
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access & r.handled, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, r.fd, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 && errno != unix.EBADFD { // EBADFD: a file system that has no paths to rule over
		r.err = failed(path, errno)
	}
	r.granted[path] |= access
}

// grants reports whether a rule for an absolute path without links, or for a folder above it, gives all of some access.
func (r *ruleset) grants(path string, access uint64) bool {
	for end := len(path); end > 0; end = strings.LastIndexByte(path[:end], '/') {
		if r.granted[path[:end]]&access == access {
			return true
		}
	}
	return false
}
