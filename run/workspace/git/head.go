package git

import (
	"compress/zlib"
	"context"
	"encoding/hex"
	"io"
	"math"
	"os"
	"path/filepath"
	"sort"
	"strings"
	"syscall"

	"github.com/errand/errand/run/internal/files"
)

// The layout of a pack and of version 2 of its index; see gitformat-pack(5).
const (
	packIndexHeader = "\xfftOc\x00\x00\x00\x02"
	packIDsAt       = len(packIndexHeader) + 256*4
	packedCommit    = 1
)

// NothingStaged reports whether the index is known to equal the commit that is checked out.
// It is false wherever only git could tell, as for a commit that is stored as a delta.
func (r Repository) NothingStaged(index *Index) bool {
	tree := index.cachedTree()
	id, err := hex.DecodeString(r.headID())
	return tree != "" && err == nil && len(id) == index.HashBytes &&
		strings.HasPrefix(r.startOfCommit(id), "tree "+hex.EncodeToString([]byte(tree)))
}

// Commit returns the id of the commit that is checked out, or "".
func (r Repository) Commit() string {
	if r.Dir == "" {
		return ""
	}
	id := r.headID()
	if UsesReftable(r.Common) {
		id, _ = ask(context.Background(), r.Dir, "", "rev-parse", "-q", "--verify", "HEAD")
	}
	id = strings.TrimSpace(id)
	if !isID(id) {
		return ""
	}
	return id
}

func (r Repository) headID() string {
	head := strings.TrimSpace(ReadFile(r.Dir, "HEAD"))
	branch, symbolic := strings.CutPrefix(head, "ref: ")
	if !symbolic {
		return head
	}
	if id := strings.TrimSpace(files.ReadText(filepath.Join(r.Common, branch), maxRefBytes)); id != "" {
		return id
	}
	for line := range strings.Lines(ReadFile(r.Common, "packed-refs")) {
		if id, name, ok := packedRef(line); ok && name == branch {
			return id
		}
	}
	return ""
}

// startOfCommit returns at least the first line of a commit, which names its tree, or else "".
func (r Repository) startOfCommit(id []byte) string {
	name, packs := hex.EncodeToString(id), filepath.Join(r.Common, "objects", "pack")
	loose := withFile(filepath.Join(r.Common, "objects", name[:2], name[2:]), func(file io.ReaderAt) string { return inflateAt(file, 0) })
	if loose != "" {
		_, commit, _ := strings.Cut(loose, "\x00")
		return commit
	}
	for _, entry := range files.Entries(packs) {
		pack, isIndex := strings.CutSuffix(filepath.Join(packs, entry.Name()), ".idx")
		if !isIndex {
			continue
		}
		if offset := withFile(pack+".idx", func(file io.ReaderAt) int64 { return offsetInPack(file, string(id)) }); offset > 0 {
			return withFile(pack+".pack", func(file io.ReaderAt) string { return packedCommitAt(file, offset) })
		}
	}
	return ""
}

// offsetInPack looks an id up in a pack's index. It returns 0 if the object is absent, or lies past the first 2 GiB.
func offsetInPack(index io.ReaderAt, id string) int64 {
	count := int64(word(readAt(index, int64(packIDsAt)-4, 4)))
	idAt := func(i int) string { return readAt(index, int64(packIDsAt)+int64(i)*int64(len(id)), len(id)) }
	i, found := sort.Find(int(min(count, math.MaxInt32)), func(i int) int { return strings.Compare(id, idAt(i)) })
	if !found || readAt(index, 0, len(packIndexHeader)) != packIndexHeader {
		return 0
	}
	// The ids are followed by a checksum for each, and then by the offsets.
	return max(int64(int32(word(readAt(index, int64(packIDsAt)+count*int64(len(id)+4)+int64(i)*4, 4)))), 0)
}

func packedCommitAt(pack io.ReaderAt, offset int64) string {
	header := readAt(pack, offset, 10)
	for i := range len(header) {
		if header[i] < 0x80 && header[0]>>4&7 == packedCommit { // The last byte of the size lacks the high bit.
			return inflateAt(pack, offset+int64(i)+1)
		}
	}
	return ""
}

func inflateAt(file io.ReaderAt, offset int64) string {
	stream, err := zlib.NewReader(io.NewSectionReader(file, offset, math.MaxInt32))
	if err != nil {
		return ""
	}
	start, _ := io.ReadAll(io.LimitReader(stream, 128)) // Damaged data matches no tree.
	return string(start)
}

// readAt gives zeros for what lies past the end.
func readAt(file io.ReaderAt, offset int64, length int) string {
	data := make([]byte, length)
	_, _ = file.ReadAt(data, offset)
	return string(data)
}

// withFile returns the zero value for a file that cannot be opened. A pipe in its place does not block.
func withFile[T any](path string, read func(io.ReaderAt) T) (value T) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return value
	}
	defer file.Close()
	return read(file)
}
