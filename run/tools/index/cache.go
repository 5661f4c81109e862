package index

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/errand/errand/run/internal/files"
)

// cacheVersion changes with the format, and with anything that changes the facts of a file.
const cacheVersion = 2

const keptCaches = 32

// The cache is, for each file, its path and four facts, each after its length; then a checksum of all that.
const lengthBytes, checksumBytes = 4, 4

func (ix *Index) cachePath() string {
	name := sha256.Sum256([]byte(ix.root))
	return filepath.Join(ix.cacheDir, "index", fmt.Sprintf("%x.v%d", name[:12], cacheVersion))
}

// load returns the cached facts. A missing or damaged cache is an empty one.
func (ix *Index) load() map[string]facts {
	known := map[string]facts{}
	if ix.cacheDir == "" {
		return known
	}
	data, _ := os.ReadFile(ix.cachePath())
	end := len(data) - checksumBytes
	if end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return known
	}
	for rest := string(data[:end]); rest != ""; {
		var fields [5]string
		for i := range fields {
			if len(rest) < lengthBytes || int(uint32At(rest, 0)) > len(rest)-lengthBytes {
				return map[string]facts{}
			}
			end := lengthBytes + int(uint32At(rest, 0))
			fields[i], rest = rest[lengthBytes:end], rest[end:]
		}
		known[fields[0]] = facts{fields[1], fields[2], fields[3], wordSet(fields[4])}
	}
	return known
}

// save replaces the cache in one step, so that other runs see the old or the new. A failure only costs time.
func (ix *Index) save(all []*file) {
	ix.dirty = false
	target := ix.cachePath()
	if ix.cacheDir == "" || os.MkdirAll(filepath.Dir(target), 0o700) != nil {
		return
	}
	_ = files.Replace(target, 0o600, func(to io.Writer) error {
		checksum := crc32.NewIEEE()
		out := bufio.NewWriterSize(io.MultiWriter(to, checksum), 1<<16)
		for _, f := range all {
			if f.stamp == "" {
				continue
			}
			for _, field := range [...]string{f.path, f.stamp, f.symbols, f.imports, string(f.words)} {
				_, _ = out.Write(binary.LittleEndian.AppendUint32(out.AvailableBuffer(), uint32(len(field))))
				_, _ = out.WriteString(field) // Flush reports the errors of both.
			}
		}
		return errors.Join(out.Flush(), binary.Write(to, binary.LittleEndian, checksum.Sum32()))
	})
	prune(filepath.Dir(target))
}

// prune keeps the caches written last. Each copy of a tree, as in a batch, would otherwise leave one for good.
func prune(dir string) {
	entries, _ := os.ReadDir(dir)
	var caches []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			caches = append(caches, info)
		}
	}
	slices.SortFunc(caches, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range caches[min(len(caches), keptCaches):] {
		_ = os.Remove(filepath.Join(dir, old.Name()))
	}
}

func uint32At(data string, offset int) uint32 {
	return binary.LittleEndian.Uint32([]byte(data[offset : offset+4]))
}

// stampOf names a version of a file, or returns "" for one that is not to be parsed. A file that was
// written just now could change again and look the same, so it gets a stamp that never recurs.
func stampOf(abs string) string {
	now := files.Clock()
	stamp, err := files.Lstat(abs)
	switch {
	case err != nil || stamp.Size > maxSourceBytes:
		return ""
	case !stamp.SettledBy(now):
		return strconv.FormatInt(time.Now().UnixNano(), 36)
	}
	return fmt.Sprintf("%x+%x+%x", stamp.Changed, stamp.Modified, stamp.Size)
}
