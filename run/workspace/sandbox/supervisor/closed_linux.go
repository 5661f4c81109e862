package supervisor

import (
	"cmp"
	"errors"
	"os"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// Landlock cannot close a file inside a folder that is open. So where the workspace has closed files, the broker hears of each
// call that names a file. It gives a reader the same stand-in that a mount would show, and refuses to change or move the file.

const maxLinks = 40

// CanGuard reports whether the broker may read the paths in a command's memory.
var CanGuard = sync.OnceValue(func() bool {
	_, err := unix.ProcessVMReadv(os.Getpid(), nil, nil, 0)
	return err == nil && sysctl("kernel/yama/ptrace_scope") < "2"
})

// operand is a path among a call's arguments, and the folder that it starts at. A dir of -1 is the working directory.
type operand struct{ dir, name int }

// namingCalls lists the calls that could read, change or rename a closed file, with their paths.
func namingCalls() map[int32][]operand {
	const sysLink, sysUnlink, sysRenameatAMD64 = 86, 87, 264
	one, two := []operand{{0, 1}}, []operand{{0, 1}, {2, 3}}
	calls := map[int32][]operand{
		unix.SYS_OPENAT: one, unix.SYS_UNLINKAT: one, unix.SYS_TRUNCATE: {{-1, 0}}, unix.SYS_LINKAT: two, unix.SYS_RENAMEAT2: two,
	}
	if runtime.GOARCH != "amd64" {
		calls[sysRenameatARM64] = two
		return calls
	}
	one = []operand{{-1, 0}}
	calls[sysOpen], calls[sysCreat], calls[sysUnlink], calls[sysRenameatAMD64] = one, one, one, two
	calls[sysLink], calls[sysRenameAMD64] = []operand{{-1, 0}, {-1, 1}}, []operand{{-1, 0}, {-1, 1}}
	return calls
}

func (f *filter) askAboutNames() {
	// Neither of these gives a file's content.
	for _, flag := range []uint32{unix.O_DIRECTORY, unix.O_PATH} {
		f.rule(allow, unix.SYS_OPENAT, condition{2, flag, flag})
	}
	for number := range namingCalls() {
		f.rule(ask, uint32(number))
	}
	f.askAboutStandIns()
	f.rule(refuse(unix.ENOSYS), unix.SYS_OPENAT2)
	f.rule(refuse(0), unix.SYS_PRCTL, is(0, unix.PR_SET_DUMPABLE)) // It would hide the caller's paths, so it succeeds and does nothing.
	f.rule(refuse(unix.EPERM), unix.SYS_CHROOT)                    // It would give absolute paths another meaning.
}

// closedFiles is PathRules as the broker applies them.
type closedFiles struct {
	calls             map[int32][]operand
	hidden, blanked   []string
	pinned, protected []string
	additions         map[string]string // lines that commands see at the end of git's files
	replaced          map[string]string // text that commands see in place of a file's
}

func newClosedFiles(r PathRules) *closedFiles {
	closed := &closedFiles{
		calls: namingCalls(), hidden: r.Hidden, blanked: r.Blanked,
		pinned: r.Pinned, protected: r.Protected, additions: map[string]string{}, replaced: map[string]string{},
	}
	for pair := range slices.Chunk(r.Replaced, 2) {
		closed.replaced[pair[0]] = pair[1]
	}
	for pairs := r.Untouched; len(pairs) >= 2; pairs = pairs[2:] {
		for name, lines := range gitAdditions(pairs[1]) {
			closed.additions[pairs[0]+"/"+name] = lines
		}
	}
	return closed
}

// guard answers a call that names a closed file. It returns errProceed for any other.
func (b broker) guard(c *call) (uintptr, error) {
	closed := b.closed.Load()
	if closed == nil {
		return 0, errProceed
	}
	operands := closed.calls[c.number]
	opens := c.number == unix.SYS_OPENAT || runtime.GOARCH == "amd64" && c.number == sysOpen
	flags := 0
	if opens {
		flags = int(c.args[operands[0].name+1])
	}
	var named []string
	for i, at := range operands {
		file, err := c.resolve(at, opens && flags&unix.O_NOFOLLOW == 0 || c.followsLink(i))
		if err != nil {
			return 0, err
		}
		named = append(named, file)
		reads := opens && flags&(unix.O_ACCMODE|unix.O_TRUNC) == unix.O_RDONLY
		switch blanked := heldByAny(closed.blanked, file) || heldByAny(b.moved, file); {
		case reads && closed.additions[file] != "":
			return b.giveStandIn(c, flags, file, func(standIn *os.File) error { return writeAmended(standIn, file, closed.additions[file]) })
		case reads && closed.replaced[file] != "":
			return b.giveStandIn(c, flags, file, func(standIn *os.File) error {
				_, err := standIn.WriteString(closed.replaced[file])
				return err
			})
		case !reads && heldByAny(closed.protected, file):
			return 0, unix.EROFS
		case !blanked && !heldByAny(closed.hidden, file):
			// A file that is closed by its place would be open under another name if a folder above it were renamed.
			if len(operands) == 2 && slices.Contains(closed.pinned, file) {
				return 0, unix.EBUSY
			}
		case reads:
			return b.readClosed(c, flags, file)
		case opens:
			return 0, unix.EROFS
		case isMissing(file): // A call such as rm -f must hear that there is no such file.
			if len(operands) == 2 && i == 1 {
				return 0, unix.EBUSY
			}
		default:
			return 0, unix.EBUSY
		}
	}
	if len(named) == 2 { // An exchange moves both.
		b.closeAfterMove(closed, named[0], named[1])
		b.closeAfterMove(closed, named[1], named[0])
	}
	return 0, errProceed
}

// followsLink reports whether a call other than open follows a link that is given as this operand.
func (c *call) followsLink(operand int) bool {
	return c.number == unix.SYS_TRUNCATE || c.number == sysCreat ||
		c.number == unix.SYS_LINKAT && operand == 0 && c.args[4]&(unix.AT_SYMLINK_FOLLOW|unix.AT_EMPTY_PATH) != 0
}

// closeAfterMove closes the places that closed files will have once a folder is renamed, as a mount would move with it.
func (b broker) closeAfterMove(closed *closedFiles, from, to string) {
	for _, file := range slices.Concat(closed.hidden, closed.blanked, b.moved) {
		if below, inside := strings.CutPrefix(file, from+"/"); inside && !slices.Contains(b.moved, to+"/"+below) {
			if _, err := os.Lstat(file); err == nil {
				b.moved = append(b.moved, to+"/"+below)
			}
		}
	}
}

func isMissing(file string) bool {
	_, err := os.Lstat(file)
	return errors.Is(err, os.ErrNotExist)
}

func (b broker) readClosed(c *call, flags int, file string) (uintptr, error) {
	info, err := os.Lstat(file)
	switch {
	case err != nil:
		return 0, err
	case !info.Mode().IsRegular():
		return 0, errProceed
	case heldByAny(b.Unreadable, file) && !heldByAny(b.closed.Load().blanked, file):
		return 0, unix.EACCES
	}
	return b.giveStandIn(c, flags, file, func(standIn *os.File) error {
		return cmp.Or(writeBlank(standIn, info.Size()), standIn.Chmod(info.Mode().Perm()))
	})
}

// resolve returns the absolute path, without links, that an operand means to the caller. What cannot be told is an error.
func (c *call) resolve(at operand, follow bool) (string, error) {
	name, err := c.readText(uintptr(c.args[at.name]))
	if err != nil {
		return "", err
	}
	if !strings.HasPrefix(name, "/") {
		start := "/cwd"
		if at.dir >= 0 && int32(c.args[at.dir]) != unix.AT_FDCWD {
			start = "/fd/" + strconv.Itoa(int(int32(c.args[at.dir])))
		}
		if start, err = os.Readlink(c.thread() + start); err != nil {
			return "", err
		}
		name = start + "/" + name
	}
	// Most paths have no link in them, which one call shows.
	fd, err := unix.Openat2(unix.AT_FDCWD, name, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err == nil {
		unix.Close(fd)
	}
	if err == nil || errors.Is(err, unix.ENOENT) {
		return path.Clean(name), nil
	}
	return c.followLinks(name, follow)
}

// followLinks walks a path itself, because the kernel would take /proc/self for the broker.
func (c *call) followLinks(rest string, last bool) (string, error) {
	at := "/"
	for links := 0; rest != ""; {
		name, after, more := strings.Cut(rest, "/")
		next := path.Join(at, name)
		rest = after
		if next == "/proc/self" || next == "/proc/thread-self" {
			next = c.thread()
		}
		target, err := os.Readlink(next)
		switch {
		case errors.Is(err, unix.ENAMETOOLONG):
			return "", err
		case err != nil || !more && !last:
			at = next
			continue
		case strings.HasPrefix(target, "/"):
			at = "/"
		}
		if links++; links > maxLinks {
			return "", unix.ELOOP
		}
		rest = target + "/" + rest
	}
	return at, nil
}
