package changes

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"path/filepath"
	"slices"
	"sort"
	"strings"
)

// The layout of an entry in git's index; see gitformat-index(5).
const (
	indexHeaderBytes = 12
	ctimeAt          = 0
	mtimeAt          = 8
	inodeAt          = 20
	ownerAt          = 28
	sizeAt           = 36
	objectAt         = 40

	assumeValidFlag = 0x8000
	extendedFlag    = 0x4000 // skip-worktree or intent-to-add
	stageFlags      = 0x3000
	nameLengthMask  = 0x0fff
)

// index is a git index. Reading it here saves starting git, which costs more than all else in a small tree.
type index struct {
	entries   []indexEntry // by path
	hashBytes int
	written   int64
	data      string
}

type indexEntry struct {
	path string
	// The stat data and then the object's id; empty if git does not vouch for the file.
	record string
}

func (e *indexEntry) object() string { return e.record[objectAt:] }

// describes reports whether the file has not been touched since git hashed it.
func (x *index) describes(e *indexEntry, file stamp) bool {
	return e != nil && e.record != "" && file.changed < x.written && file.modified < x.written &&
		nanoseconds(e.record[ctimeAt:]) == file.changed && nanoseconds(e.record[mtimeAt:]) == file.modified &&
		word(e.record[inodeAt:]) == uint32(file.inode) && int64(word(e.record[sizeAt:])) == file.size
}

func word(s string) uint32 { return binary.BigEndian.Uint32([]byte(s[:4])) }

func nanoseconds(s string) int64 { return int64(word(s))*1e9 + int64(word(s[4:])) }

// readIndex returns an empty index if there is none that it can read.
func readIndex(gitDir string) index {
	path := filepath.Join(gitDir, "index")
	file, _ := lstat(path)
	data := readText(path)
	for _, hashBytes := range []int{sha1.Size, sha256.Size} {
		entries, extensions, ok := parseIndex(data, hashBytes, nil)
		if !ok {
			continue
		}
		if strings.HasPrefix(extensions, "link") && len(extensions) >= 8+hashBytes {
			shared := "sharedindex." + hex.EncodeToString([]byte(extensions[8:8+hashBytes]))
			more, _, _ := parseIndex(readText(filepath.Join(gitDir, shared)), hashBytes, nil)
			for _, e := range more {
				entries = append(entries, indexEntry{path: e.path}) // its time is not that of its writing, so only names count
			}
			slices.SortStableFunc(entries, func(a, b indexEntry) int { return strings.Compare(a.path, b.path) })
		}
		return index{entries, hashBytes, file.modified, data}
	}
	return index{hashBytes: sha1.Size}
}

// parseIndex reads versions 2 to 4. If visit is not nil, it is told where each entry starts.
func parseIndex(data string, hashBytes int, visit func(e *indexEntry, offset int)) (entries []indexEntry, extensions string, ok bool) {
	if len(data) < indexHeaderBytes || data[:4] != "DIRC" {
		return nil, "", false
	}
	version, count, flagsAt := word(data[4:]), int(word(data[8:])), objectAt+hashBytes
	if version < 2 || version > 4 || count < 0 || count > len(data)/flagsAt {
		return nil, "", false
	}
	entries = make([]indexEntry, count)
	rest, previous := data[indexHeaderBytes:], ""
	for i := range entries {
		if len(rest) < flagsAt+4 {
			return nil, "", false
		}
		flags := word(rest[flagsAt:]) >> 16
		nameAt, kept := flagsAt+2, 0
		if flags&extendedFlag != 0 {
			nameAt += 2
		}
		if version == 4 {
			dropped, width := offsetVarint(rest[nameAt:])
			nameAt, kept = nameAt+width, len(previous)-dropped
		}
		name, _, found := strings.Cut(rest[nameAt:], "\x00")
		end := nameAt + len(name) + 1
		if version < 4 {
			end = (end + 7) &^ 7
		}
		if !found || kept < 0 || end > len(rest) || min(kept+len(name), nameLengthMask) != int(flags&nameLengthMask) {
			return nil, "", false
		}
		previous = previous[:kept] + name
		entries[i].path = previous
		if flags&(assumeValidFlag|extendedFlag|stageFlags) == 0 {
			entries[i].record = rest[:flagsAt]
		}
		if visit != nil {
			visit(&entries[i], len(data)-len(rest))
		}
		rest = rest[end:]
	}
	return entries, rest, len(rest) >= hashBytes
}

// offsetVarint reads git's variable-width number, as far as any path's length needs.
func offsetVarint(s string) (value, width int) {
	for value = -1; width < min(len(s), 3); {
		value = (value+1)<<7 | int(s[width]&0x7f)
		if width++; s[width-1] < 0x80 {
			break
		}
	}
	return max(value, 0), width
}

// indexRange is the entries below one folder, whose paths share their first skip bytes.
type indexRange struct {
	entries []indexEntry
	skip    int
}

func (r indexRange) from(name string) []indexEntry {
	return r.entries[sort.Search(len(r.entries), func(i int) bool { return r.entries[i].path[min(r.skip, len(r.entries[i].path)):] >= name }):]
}

func (r indexRange) file(name string) *indexEntry {
	if rest := r.from(name); len(rest) > 0 && len(rest[0].path) == r.skip+len(name) && rest[0].path[r.skip:] == name {
		return &rest[0]
	}
	return nil
}

func (r indexRange) below(folder string) indexRange {
	rest := r.from(folder)
	end := sort.Search(len(rest), func(i int) bool { return !strings.HasPrefix(rest[i].path[min(r.skip, len(rest[i].path)):], folder) })
	return indexRange{rest[:end], r.skip + len(folder)}
}
