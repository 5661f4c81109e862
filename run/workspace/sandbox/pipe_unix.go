//go:build unix

package sandbox

import (
	"os"
	"syscall"
)

// readReady reads what a pipe holds, without waiting for more.
func readReady(pipe *os.File, buffer []byte) (n int) {
	if conn, err := pipe.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), buffer) })
	}
	return max(n, 0)
}
