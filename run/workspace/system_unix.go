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

// lockFolder locks a folder of this user's, without waiting, until the file is closed.
func lockFolder(dir string) (_ *os.File, locked bool) {
	file, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, false
	}
	info, err := file.Stat()
	if err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		file.Close()
		return nil, false
	}
	return file, true
}
