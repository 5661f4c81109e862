package index

import (
	"io/fs"
	"syscall"
	"time"
)

// changeTime is the inode's, which a tool that restores the modification time cannot hide.
func changeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctimespec.Unix())
}
