package git

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"os"

	"github.com/errand/errand/run/internal/files"
)

// NewHash returns the hash that names objects in a repository whose ids have size bytes.
func NewHash(size int) hash.Hash {
	if size == sha256.Size {
		return sha256.New()
	}
	return sha1.New()
}

// Restamped returns the index file for a copy of the working tree. stamps gives the stamps of a file and of its copy.
// With the originals' stamps in its index, git would take every file of the copy for edited, and read it.
func (x *Index) Restamped(stamps func(path string) (original, copied files.Stamp)) []byte {
	data, user, group := []byte(x.data), int64(os.Geteuid()), int64(os.Getegid())
	parseIndex(x.data, x.HashBytes, func(e *IndexEntry, offset int) {
		put := func(at int, values ...int64) {
			for i, value := range values {
				binary.BigEndian.PutUint32(data[offset+at+4*i:], uint32(value))
			}
		}
		if original, copied := stamps(e.Path); x.Describes(e, original) {
			put(ctimeAt, copied.Changed/1e9, copied.Changed%1e9, copied.Modified/1e9, copied.Modified%1e9)
			put(inodeAt, int64(copied.Inode))
			put(ownerAt, user, group)
		} else if e.record != "" {
			put(mtimeAt, 0, 0)
		}
	})
	hash, body := NewHash(x.HashBytes), data[:len(data)-x.HashBytes]
	hash.Write(body)
	return hash.Sum(body)
}
