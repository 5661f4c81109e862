package batch

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// appendWait is how long another process may hold up the writing of a line.
const appendWait = 30 * time.Second

// fileLock uses ranges of a file's bytes as tokens: the first for the right to append, and the rest for the tasks.
// So two shards exclude each other exactly when they could have a task in common.
type fileLock struct{ file *os.File }

func claim(file *os.File, shard Shard) (fileLock, error) {
	first, end := shard.span()
	lock := fileLock{file}
	return lock, lock.set(unix.F_WRLCK, 1+first, end-first)
}

func (l fileLock) set(kind int16, start, length int64) error {
	// The older kind of lock would be lost as soon as a tool in this process opened and closed the file.
	err := unix.FcntlFlock(l.file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: kind, Start: start, Len: length})
	switch {
	case errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES):
		return errClaimed
	case errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.EINVAL):
		return nil // a file system or kernel without such locks
	}
	return err
}

func (l fileLock) exclusively(work func() error) error {
	deadline := time.Now().Add(appendWait)
	for err := l.set(unix.F_WRLCK, 0, 1); err != nil; err = l.set(unix.F_WRLCK, 0, 1) {
		if !errors.Is(err, errClaimed) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(200 * time.Microsecond)
	}
	return errors.Join(work(), l.set(unix.F_UNLCK, 0, 1))
}

// release has nothing to do: the locks end with the file.
func (fileLock) release() {}
