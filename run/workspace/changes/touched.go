package changes

import (
	"fmt"
	"hash/crc32"
	"path/filepath"

	"github.com/errand/errand/run/workspace/git"
)

// Touched reports whether any file in a repository's index may have been edited since git last looked
// at it. It reads no file's content and starts no process.
func Touched(repository git.Repository) bool {
	for _, entry := range readIndex(repository.Dir).entries {
		file, err := lstat(filepath.Join(repository.Top, entry.path))
		if entry.record == "" || err != nil || nanoseconds(entry.record[mtimeAt:]) != file.modified || int64(word(entry.record[sizeAt:])) != file.size {
			return true
		}
	}
	return false
}

// Recorded sums up what a repository has staged and where its HEAD has been, to tell later whether either has changed.
func Recorded(repository git.Repository) uint32 {
	if repository.Dir == "" {
		return 0
	}
	sum := crc32.NewIEEE()
	for _, entry := range readIndex(repository.Dir).entries {
		fmt.Fprint(sum, entry.path, entry.record[min(objectAt, len(entry.record)):])
	}
	log, _ := lstat(filepath.Join(repository.Dir, "logs", "HEAD"))
	fmt.Fprint(sum, log.size)
	return sum.Sum32()
}
