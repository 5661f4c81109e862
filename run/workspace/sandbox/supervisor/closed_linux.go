package supervisor

import (
	"cmp"
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// Landlock cannot close a file inside a folder that is open. So where the workspace has closed files, the broker hears of each
// call that names a file. It gives a reader the same stand-in that a mount would show, and refuses to change or move the file.
// It makes every other such call itself.

// CanGuard reports whether the broker may read the paths in a command's memory.
var CanGuard = sync.OnceValue(func() bool {
	_, err := unix.ProcessVMReadv(os.Getpid(), nil, nil, 0)
	return err == nil && !ptraceForbidden()
})

// ptraceForbidden reports whether Yama keeps the supervisor from the memory and files of its own descendants.
func ptraceForbidden() bool { return sysctl("kernel/yama/ptrace_scope") >= "2" }

// operand is a path among a call's arguments, and the folder that it starts at. A dir of -1 is the working directory.
type operand struct {
	dir, name int
	// entry says that the call is about a name in a folder, and not about the file that it leads to.
	entry bool
}

type callKind int

const (
	opens callKind = iota
	truncates
	removes
	renames
	links
)

// namingCall is a call that could read, change or rename a closed file.
type namingCall struct {
	kind     callKind
	operands []operand
}

func namingCalls() map[int32]namingCall {
	const sysLink, sysUnlink, sysRenameatAMD64 = 86, 87, 264
	renameAt, plain := namingCall{renames, []operand{{0, 1, true}, {2, 3, true}}}, []operand{{-1, 0, false}}
	calls := map[int32]namingCall{
		unix.SYS_OPENAT: {opens, []operand{{0, 1, false}}}, unix.SYS_TRUNCATE: {truncates, plain}, unix.SYS_RENAMEAT2: renameAt,
		unix.SYS_UNLINKAT: {removes, []operand{{0, 1, true}}}, unix.SYS_LINKAT: {links, []operand{{0, 1, false}, {2, 3, true}}},
	}
	if runtime.GOARCH != "amd64" {
		calls[sysRenameatARM64] = renameAt
		return calls
	}
	calls[sysOpen], calls[sysCreat], calls[sysRenameatAMD64] = namingCall{opens, plain}, namingCall{opens, plain}, renameAt
	calls[sysUnlink] = namingCall{removes, []operand{{-1, 0, true}}}
	calls[sysLink] = namingCall{links, []operand{{-1, 0, false}, {-1, 1, true}}}
	calls[sysRenameAMD64] = namingCall{renames, []operand{{-1, 0, true}, {-1, 1, true}}}
	return calls
}

// openFlags returns the flags and the mode of a call that opens a file.
func (c *call) openFlags() (flags int, mode uint32) {
	switch c.number {
	case unix.SYS_OPENAT:
		return int(int32(c.args[2])), uint32(c.args[3])
	case sysCreat:
		return unix.O_WRONLY | unix.O_CREAT | unix.O_TRUNC, uint32(c.args[1])
	}
	return int(int32(c.args[1])), uint32(c.args[2])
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
	f.rule(refuse(unix.ENOSYS), unix.SYS_LANDLOCK_CREATE_RULESET)  // A program's own rules would not bind the broker.
	f.rule(refuse(0), unix.SYS_PRCTL, is(0, unix.PR_SET_DUMPABLE)) // It would hide the caller's paths, so it succeeds and does nothing.
	f.rule(refuse(unix.EPERM), unix.SYS_CHROOT)                    // It would give absolute paths another meaning.
}

// closedFiles is PathRules as the broker applies them.
type closedFiles struct {
	calls             map[int32]namingCall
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

// guard answers a call that names a file.
func (b broker) guard(c *call) (uintptr, error) {
	closed := b.closed.Load()
	naming := closed.calls[c.number]
	flags, follow := 0, naming.kind == truncates || c.number == unix.SYS_LINKAT && c.args[4]&unix.AT_SYMLINK_FOLLOW != 0
	if naming.kind == opens {
		if flags, _ = c.openFlags(); flags&(unix.O_DIRECTORY|unix.O_PATH) != 0 {
			return 0, errProceed
		}
		follow = flags&unix.O_NOFOLLOW == 0 && flags&(unix.O_CREAT|unix.O_EXCL) != unix.O_CREAT|unix.O_EXCL
	}
	reads := naming.kind == opens && flags&(unix.O_ACCMODE|unix.O_TRUNC) == unix.O_RDONLY
	var places []place
	defer func() {
		for _, at := range places {
			at.close()
		}
	}()
	for i, operand := range naming.operands {
		at, err := c.locate(operand, follow)
		if err != nil {
			return 0, err
		}
		places = append(places, at)
		switch file := at.path; {
		case reads && closed.additions[file] != "":
			return b.giveStandIn(c, flags, file, func(standIn *os.File) error { return writeAmended(standIn, file, closed.additions[file]) })
		case reads && closed.replaced[file] != "":
			return b.giveStandIn(c, flags, file, func(standIn *os.File) error {
				_, err := standIn.WriteString(closed.replaced[file])
				return err
			})
		case !reads && heldByAny(closed.protected, file):
			return 0, unix.EROFS
		case !b.isClosed(closed, file):
			// A file that is closed by its place would be open under another name if a folder above it were renamed.
			if naming.kind == renames && slices.Contains(closed.pinned, file) {
				return 0, unix.EBUSY
			}
		case reads:
			return b.readClosed(c, flags, at)
		case naming.kind == opens:
			return 0, unix.EROFS
		case i == 0 && isMissing(file): // A call such as rm -f must hear that there is no such file.
			return 0, unix.ENOENT
		default:
			return 0, unix.EBUSY
		}
	}
	if naming.kind == renames { // An exchange moves both.
		b.closeAfterMove(closed, places[0].path, places[1].path)
		b.closeAfterMove(closed, places[1].path, places[0].path)
	}
	return b.perform(c, naming.kind, places)
}

func (b broker) isClosed(closed *closedFiles, file string) bool {
	return heldByAny(closed.blanked, file) || heldByAny(b.moved, file) || heldByAny(closed.hidden, file)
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

func (b broker) readClosed(c *call, flags int, at place) (uintptr, error) {
	var held unix.Stat_t
	file := at.path
	info, err := os.Lstat(file)
	switch {
	case err != nil:
		return 0, err
	case at.handle >= 0 && unix.Fstat(at.handle, &held) == nil && held.Mode&unix.S_IFMT == unix.S_IFDIR:
		return b.performOpen(c, at)
	case heldByAny(b.Unreadable, file) && !heldByAny(b.closed.Load().blanked, file):
		return 0, unix.EACCES
	}
	return b.giveStandIn(c, flags, file, func(standIn *os.File) error {
		return cmp.Or(writeBlank(standIn, info.Size()), standIn.Chmod(info.Mode().Perm()))
	})
}
