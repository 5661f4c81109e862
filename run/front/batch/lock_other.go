//go:build !linux

package batch

import (
	"os"

	"github.com/gofrs/flock"
)

// fileLock gives the whole file to one process, whatever its shard.
// It is a file of its own, since on Windows a lock would keep readers out too.
type fileLock struct{ held *flock.Flock }

func claim(file *os.File, _ Shard) (fileLock, error) {
	lock := flock.New(file.Name() + ".lock")
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = errClaimed
	}
	return fileLock{lock}, err
}

func (fileLock) exclusively(work func() error) error { return work() }

func (l fileLock) release() { _ = l.held.Unlock() } // the end of the process releases it too
