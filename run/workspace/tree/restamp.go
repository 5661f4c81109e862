package tree

import (
	"os"
	"path/filepath"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
)

// smallIndex is the number of entries up to which reading every file costs less than rewriting the index.
const smallIndex = 1000

// restamp gives the copy's index the stamps of the copied files, where it had those of their originals.
func (w Worktree) restamp() error {
	index := git.ReadIndex(git.At(w.From).Dir)
	record := w.files.find(gitName + "/index")
	if len(index.Entries) <= smallIndex || record == nil {
		return nil
	}
	*record = node{} // Each Sync must start from the original's index.
	return os.WriteFile(filepath.Join(w.To, gitName, "index"), index.Restamped(func(path string) (original, copied files.Stamp) {
		if file := w.files.find(path); file != nil {
			return file.original, file.copy
		}
		return original, copied
	}), 0o644)
}
