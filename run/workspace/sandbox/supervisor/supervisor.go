// Package supervisor starts commands so that none outlives errand, and confines them.
//
// A supervisor is a second execution of the running binary, which this package's init takes over. It holds the sandbox,
// starts commands on request, and ends all of its descendants when its socket to errand closes, as it does even when
// errand is killed.
//
// Go initialises packages in the order of their paths, each once its imports are ready. This one imports little, and neither
// os/exec nor path/filepath, so that it takes over before the costly initialisers of errand's libraries run.
package supervisor

import (
	"errors"
	"os"
	"syscall"
)

// The levels of confinement.
const (
	Namespaces = "namespaces"
	Landlock   = "landlock"
	Seatbelt   = "seatbelt"
	None       = "none"
)

// Spec describes a sandbox. Its paths are absolute, without symbolic links.
type Spec struct {
	Level string
	// ABI is the version of Landlock to use; 0 for none.
	ABI int
	// Network leaves the network open.
	Network bool
	// Routed has each TCP connection judged by Route first.
	Routed bool
	Route  Route
	// Hosts, if set, is the text of /etc/hosts where there are no mounts to show it.
	Hosts string
	// Temp is the commands' temp folder.
	Temp string
	// Writable is all that commands may change.
	Writable []string
	// Unreadable is what Landlock closes when it has no mounts to help it. Nothing writable can be among it.
	Unreadable []string
	// Needed paths stay visible, and read-only, if they lie in a folder such as /tmp of which commands get their own.
	Needed []string
	// Closed folders show nothing but the Needed and Writable paths in them. Parents come first.
	Closed []string
	// Scratch, if set, is one of those that commands may also write to, where there are mounts. What they write is not kept.
	Scratch string
	// SplitLinks gives a file that has other names a copy of its own before a command writes to it.
	SplitLinks bool
	// Guarded has the broker apply PathRules, where there are no mounts to do so.
	Guarded bool
	// MaxMemory, in MiB, and MaxProcesses bound all commands together, unless they are zero.
	MaxMemory, MaxProcesses int
	// Disks are paths whose file systems commands must not fill.
	Disks []string
	// StandIn, if set, is a folder and the one in whose place it also shows, where there are mounts.
	StandIn []string
}

// Route runs in errand. It returns the function that takes over a connection to an address, which gets nil if the
// command has gone. It returns nil if the sandbox's own rules apply, and an error to fail the connection.
type Route func(ip [16]byte, port uint16) (serve func(socket *os.File), err error)

// Request is a command to start.
type Request struct {
	Path      string
	Argv, Env []string
	Dir       string
	Rules     PathRules
	// Label, if set, has what the command leaves running count among the Leftovers.
	Label string
	// List asks for the Leftovers, in a request without a program.
	List bool
	// Waits starts a shell that reads a script, up to a NUL, from its input. Child.Resume sends that as Script.
	Waits  bool
	Script string
}

// PathRules are the paths that get special treatment at the levels that can give it. They come with each request,
// because replacing a file from outside takes away the mount on it.
type PathRules struct {
	Pinned    []string // folders that cannot be renamed or removed
	Protected []string // read-only
	Hidden    []string // replaced by an empty file or folder
	Blanked   []string // replaced by files of the same names and sizes, so that git can take them for unchanged
	// Untouched holds pairs of a git folder and the lines of patterns for the blanked paths in its working tree.
	Untouched []string
	// Replaced holds pairs of a file and the text that shows in its place.
	Replaced []string
}

// Exit is how a command ended.
type Exit struct {
	Code  int    // 128 plus the number of a fatal signal
	Busy  bool   // other processes are still running under the supervisor
	Error string // why it did not start
	// Exceeded names the resource for which all commands were ended, during this command or since the last.
	Exceeded string
	// left has three items for each Leftover, in answer to List.
	left []string
}

// Leftover is a process that outlived its command, together with its descendants.
type Leftover struct {
	// PID is the id by which commands know it.
	PID string
	// Label is that of its command. A process with a session of its own has lost that tie, and is known by its arguments.
	Label string
	// Listens is true if it waits for clients on a socket.
	Listens bool
}

// The resources that have limits.
const (
	Memory    = "memory"
	Processes = "processes"
	Disk      = "disk"
)

// ErrGone means that the supervisor has ended.
var ErrGone = errors.New("the process that supervises commands has ended")

// Exhausted reports whether Start failed for want of processes, memory, files or time, and not for want of a feature.
func Exhausted(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return errno == syscall.EAGAIN || errno == syscall.ENOMEM || errno == syscall.EMFILE || errno == syscall.ENFILE ||
		errors.Is(err, os.ErrDeadlineExceeded)
}
