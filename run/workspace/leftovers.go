package workspace

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	tempPrefix = "errand-"
	// A folder younger than this may not have been locked yet.
	leftoverAge = time.Minute
	// maxSwept keeps one run from paying for many that were killed.
	maxSwept = 20
)

var sweepOnce sync.Once

// claimTemp locks a temp folder until release is called or the process dies. The first claim also
// removes the folders of runs that were killed, which nobody has locked.
func claimTemp(dir string) (release func()) {
	sweepOnce.Do(func() { go sweep(filepath.Dir(dir)) })
	lock, _ := lockFolder(dir)
	return func() { lock.Close() }
}

func sweep(parent string) {
	swept := 0
	for _, entry := range list(parent) {
		number, ours := strings.CutPrefix(entry.Name(), tempPrefix)
		if _, err := strconv.ParseUint(number, 10, 32); !ours || err != nil || !entry.IsDir() || swept == maxSwept {
			continue
		}
		// Where a folder cannot be locked, a live run's looks the same as a dead one's, and both stay.
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > leftoverAge && info.Mode().Perm() == 0o700 {
			if lock, locked := lockFolder(filepath.Join(parent, entry.Name())); locked {
				_ = os.RemoveAll(lock.Name()) // the next run tries again
				lock.Close()
				swept++
			}
		}
	}
}
