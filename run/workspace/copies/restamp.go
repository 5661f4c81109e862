package copies

import (
	"os"
	"path/filepath"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
)

// smallIndex is the number of entries up to which reading every file costs less than rewriting the index.
const smallIndex = 1000

// copiedRepository is a working tree of the original, and its copy.
type copiedRepository struct {
	from, to string
	files    *copied
}

// restamp gives the copy's index the stamps of the copied files, where it had those of their originals.
func (r copiedRepository) restamp() error {
	index := git.ReadIndex(git.At(r.from).Dir)
	record := r.files.find(gitName + "/index")
	if len(index.Entries) <= smallIndex || record == nil {
		return nil
	}
	*record = copied{} // Each Reset must start from the original's index.
	return os.WriteFile(filepath.Join(r.to, gitName, "index"), index.Restamped(func(path string) (original, copied files.Stamp) {
		if file := r.files.find(path); file != nil {
			return file.original, file.copy
		}
		return original, copied
	}), 0o644)
}
