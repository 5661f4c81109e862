package files

import (
	"io/fs"
	"time"
)

// ModeBits is the part of a mode that a Stamp holds.
const ModeBits = fs.ModeType | fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky

// Stamp tells whether a file may have changed, without reading it. Times are in nanoseconds since 1970.
type Stamp struct {
	Size     int64
	Modified int64
	Changed  int64 // the inode's change time, which no program can set back
	Inode    uint64
	Mode     fs.FileMode
}

// Entry is a name in a folder.
type Entry struct {
	Name string
	Stamp
}

// IsLink reports a symbolic link.
func (s Stamp) IsLink() bool { return s.Mode&fs.ModeSymlink != 0 }

// IsSpecial reports a pipe, socket or device.
func (s Stamp) IsSpecial() bool { return s.Mode.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 }

// SettledBy reports whether any write after the moment would give the file a different stamp.
// File times move in ticks, so a file written just before the moment may not show a second write.
func (s Stamp) SettledBy(moment int64) bool {
	tick := 20 * time.Millisecond
	if s.Changed%int64(time.Millisecond) == 0 {
		tick = 2 * time.Second
	}
	return s.Changed+int64(tick) < moment
}
