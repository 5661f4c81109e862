//go:build unix

package files

import (
	"io/fs"
	"os"
	"syscall"
)

// Lock locks a file until it is closed or the process dies.
func Lock(file *os.File, wait bool) bool {
	how := syscall.LOCK_EX
	if !wait {
		how |= syscall.LOCK_NB
	}
	_, err := retry(func() (int, error) { return 0, syscall.Flock(int(file.Fd()), how) })
	return err == nil
}

// isPrivate reports whether a folder is this user's and closed to all others.
func isPrivate(info fs.FileInfo) bool {
	return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() && info.Mode().Perm() == 0o700
}
