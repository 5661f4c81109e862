package changes

import (
	"io/fs"
	"time"
)

// keptMode is the part of a mode that is tracked.
const keptMode = fs.ModeType | fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky

// stamp is what the file system says of a file. Times are in nanoseconds since 1970.
type stamp struct {
	size     int64
	modified int64
	changed  int64 // ctime, which a program cannot set back
	inode    uint64
	mode     fs.FileMode
}

func (s stamp) isLink() bool { return s.mode&fs.ModeSymlink != 0 }

// isSpecial reports a pipe, socket or device.
func (s stamp) isSpecial() bool { return s.mode.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 }

// settledBy reports whether any write after the moment would give the file a different stamp.
// File times move in ticks, so a file written just before the moment may not show a second write.
func (s stamp) settledBy(moment int64) bool {
	tick := 20 * time.Millisecond
	if s.changed%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	return s.changed+int64(tick) < moment
}
