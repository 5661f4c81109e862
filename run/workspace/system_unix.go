//go:build unix

package workspace

import (
	"io/fs"
	"os"
	"syscall"
)

// onlyFolder makes opening anything else fail, and not wait.
const onlyFolder = syscall.O_DIRECTORY

// replaceable reports whether a rename can stand in for the file: it has no other name.
func replaceable(info fs.FileInfo) bool { return info.Sys().(*syscall.Stat_t).Nlink == 1 }

func copyOwner(file *os.File, from fs.FileInfo) error {
	stat := from.Sys().(*syscall.Stat_t)
	return file.Chown(int(stat.Uid), int(stat.Gid))
}

// readReady reads what a pipe holds, without waiting for more.
func readReady(pipe *os.File, buffer []byte) (n int) {
	if conn, err := pipe.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), buffer) })
	}
	return max(n, 0)
}
