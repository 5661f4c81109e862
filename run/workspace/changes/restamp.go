package changes

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"

	"github.com/errand/errand/run/workspace/git"
)

// copiedRepository is a working tree of the original, and its copy.
type copiedRepository struct {
	from, to string
	files    *copied
}

// restamp gives the copy's index the stamps of the copied files, where it had those of their originals.
// Otherwise git and a Tracker would both take every file for edited, and read it.
func (r copiedRepository) restamp() error {
	original := readIndex(git.At(r.from).Dir)
	record := r.files.find(gitName + "/index")
	if len(original.entries) <= smallTreeFiles || record == nil {
		return nil
	}
	data := []byte(original.data)
	parseIndex(original.data, original.hashBytes, func(e *indexEntry, offset int) {
		put := func(at int, values ...int64) {
			for i, value := range values {
				binary.BigEndian.PutUint32(data[offset+at+4*i:], uint32(value))
			}
		}
		if file := r.files.find(e.path); file != nil && original.describes(e, file.original) {
			put(ctimeAt, file.copy.changed/1e9, file.copy.changed%1e9, file.copy.modified/1e9, file.copy.modified%1e9)
			put(inodeAt, int64(file.copy.inode))
			put(ownerAt, int64(os.Geteuid()), int64(os.Getegid()))
		} else if e.record != "" {
			put(mtimeAt, 0, 0)
		}
	})
	hash, body := newHash(original.hashBytes), data[:len(data)-original.hashBytes]
	hash.Write(body)
	path := filepath.Join(r.to, gitName, "index")
	*record = copied{} // so that each Reset starts from the original's index
	return os.WriteFile(path, hash.Sum(body), 0o644)
}

func (c *copied) find(path string) *copied {
	for name := range strings.SplitSeq(path, "/") {
		if c = c.inside[name]; c == nil {
			break
		}
	}
	return c
}
