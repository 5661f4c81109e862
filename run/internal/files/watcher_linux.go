package files

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// The user's editor and the project's tests need inotify too, so a process takes only a part of what the system allows.
const maxNotifiers = 8

var (
	notifiers, watches atomic.Int64

	maxWatches = sync.OnceValue(func() int64 {
		text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
		allowed, _ := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
		return allowed / 4
	})
)

// notifier is inotify. It is read on demand, and not through fsnotify, whose events may still be on their way.
type notifier struct {
	fd     int
	ids    map[string]int // It is nil until the first watch.
	dirs   map[int]string
	buffer []byte
	// full is set once a watch has been refused for a reason that would hold for the next one too.
	full bool
}

// add reports whether the folder is now watched.
func (n *notifier) add(dir string, content bool) bool {
	if n.ids[dir] != 0 || n.full || watches.Load() >= maxWatches() {
		return n.ids[dir] != 0
	}
	switch kind := fileSystem(dir); {
	case kind == 0:
		return false
	case !usesKernelClock(kind) && kind != unix.OVERLAYFS_SUPER_MAGIC && kind != zfsMagic, n.ids == nil && !n.open():
		n.full = true // On a network file system, inotify misses what other machines do.
		return false
	}
	events := uint32(unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_ATTRIB)
	if content {
		events |= unix.IN_MODIFY | unix.IN_CLOSE_WRITE
	}
	id, err := unix.InotifyAddWatch(n.fd, dir, events)
	if err != nil || n.dirs[id] != "" { // A folder may show in two places.
		return false
	}
	watches.Add(1)
	n.ids[dir], n.dirs[id] = id, dir
	return true
}

func (n *notifier) open() bool {
	if notifiers.Add(1) <= maxNotifiers {
		if fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err == nil {
			*n = notifier{fd: fd, ids: map[string]int{}, dirs: map[int]string{}, buffer: make([]byte, 4096)}
			return true
		}
	}
	notifiers.Add(-1)
	return false
}

// drain reports the folders that have had events.
func (n *notifier) drain(report func(dir string)) {
	// A watch stays with its folder, so it ends when the path may have come to mean another.
	forget := func(dir string) {
		if id := n.ids[dir]; id != 0 {
			_, _ = unix.InotifyRmWatch(n.fd, uint32(id)) // A removed folder has lost it already.
			delete(n.ids, dir)
			delete(n.dirs, id)
			watches.Add(-1)
			report(dir)
		}
	}
	moved := map[string]bool{}
	n.eachEvent(func(dir, name string, kind uint32) {
		switch {
		case kind&unix.IN_Q_OVERFLOW != 0:
			moved["/"] = true
		case dir == "":
		case kind&unix.IN_IGNORED != 0:
			forget(dir)
		case kind&unix.IN_ISDIR != 0 && kind&unix.IN_MOVE != 0:
			moved[filepath.Join(dir, name)] = true
			report(dir)
		case kind&unix.IN_ISDIR != 0 && kind&unix.IN_DELETE != 0:
			forget(filepath.Join(dir, name))
			report(dir)
		default:
			report(dir)
		}
	})
	if len(moved) == 0 {
		return
	}
	for dir := range n.ids {
		at := dir
		for !moved[at] && at != filepath.Dir(at) {
			at = filepath.Dir(at)
		}
		if moved[at] {
			forget(dir)
		}
	}
}

func (n *notifier) eachEvent(visit func(dir, name string, kind uint32)) {
	for n.ids != nil {
		size, err := retry(func() (int, error) { return unix.Read(n.fd, n.buffer) })
		if err != nil {
			return
		}
		for event := n.buffer[:size]; len(event) > 0; {
			// The fields of struct inotify_event are the watch, the kind, a cookie and the name's length.
			field := func(i int) uint32 { return binary.NativeEndian.Uint32(event[4*i:]) }
			end := unix.SizeofInotifyEvent + field(3)
			visit(n.dirs[int(int32(field(0)))], unix.ByteSliceToString(event[unix.SizeofInotifyEvent:end]), field(1))
			event = event[end:]
		}
	}
}

func (n *notifier) close() {
	if n.ids != nil {
		go unix.Close(n.fd) // The kernel takes milliseconds over it.
		notifiers.Add(-1)
		watches.Add(-int64(len(n.ids)))
	}
	*n = notifier{full: true}
}

const zfsMagic = 0x2fc12fc1

// fileSystem returns the kind of file system that a path is on, or 0 if there is no such path.
func fileSystem(path string) uint32 {
	var fs unix.Statfs_t
	_ = unix.Statfs(path, &fs)
	return uint32(fs.Type)
}

func usesKernelClock(kind uint32) bool {
	return kind == unix.EXT4_SUPER_MAGIC || kind == unix.XFS_SUPER_MAGIC || kind == unix.BTRFS_SUPER_MAGIC || kind == unix.TMPFS_MAGIC
}

// SameClock reports whether the times of the files in one folder can be compared with those in another.
func SameClock(a, b string) bool {
	return sameDevice(a, b) || usesKernelClock(fileSystem(a)) && usesKernelClock(fileSystem(b))
}
