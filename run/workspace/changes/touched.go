package changes

import (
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
