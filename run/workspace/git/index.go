package git

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"path/filepath"
	"slices"
	"sort"
	"strings"

	"github.com/errand/errand/run/internal/files"
)

// The layout of an entry in git's index; see gitformat-index(5).
const (
	indexHeaderBytes = 12
	ctimeAt          = 0
	mtimeAt          = 8
	inodeAt          = 20
	modeAt           = 24
	ownerAt          = 28
	sizeAt           = 36
	objectAt         = 40

	assumeValidFlag = 0x8000
	extendedFlag    = 0x4000 // skip-worktree or intent-to-add
	stageFlags      = 0x3000
	nameLengthMask  = 0x0fff
)

// Index is a git index. Reading it here saves starting git, which costs more than all else in a small tree.
type Index struct {
	Entries    []IndexEntry // by path
	HashBytes  int
	written    int64
	data       string
	extensions string
	split      bool
}

// IndexEntry is one file in an Index.
type IndexEntry struct {
	Path string
	// The stat data and then the object's id; empty if git does not vouch for the file.
	record string
	// All that precedes the name; empty in a split index, where only names are read.
	raw string
}

// Object returns the id of the entry's content, as raw bytes.
func (e *IndexEntry) Object() string { return e.record[objectAt:] }

// Describes reports whether the file has not been touched since git hashed it.
func (x *Index) Describes(e *IndexEntry, file files.Stamp) bool {
	return e != nil && e.record != "" && file.Changed < x.written && file.Modified < x.written &&
		nanoseconds(e.record[ctimeAt:]) == file.Changed && nanoseconds(e.record[mtimeAt:]) == file.Modified &&
		word(e.record[inodeAt:]) == uint32(file.Inode) && int64(word(e.record[sizeAt:])) == file.Size
}

func word(s string) uint32 { return binary.BigEndian.Uint32([]byte(s[:4])) }

func nanoseconds(s string) int64 { return int64(word(s))*1e9 + int64(word(s[4:])) }

// ReadIndex returns an empty index if there is none that it can read.
func ReadIndex(gitDir string) Index {
	path := filepath.Join(gitDir, "index")
	file, _ := files.Lstat(path)
	data := ReadFile(path)
	for _, hashBytes := range []int{sha1.Size, sha256.Size} {
		entries, extensions, ok := parseIndex(data, hashBytes, nil)
		if !ok {
			continue
		}
		split := strings.HasPrefix(extensions, "link") && len(extensions) >= 8+hashBytes
		if split {
			shared := "sharedindex." + hex.EncodeToString([]byte(extensions[8:8+hashBytes]))
			more, _, _ := parseIndex(ReadFile(filepath.Join(gitDir, shared)), hashBytes, nil)
			for _, e := range more {
				entries = append(entries, IndexEntry{Path: e.Path}) // its time is not that of its writing, so only names count
			}
			slices.SortStableFunc(entries, func(a, b IndexEntry) int { return strings.Compare(a.Path, b.Path) })
		}
		return Index{entries, hashBytes, file.Modified, data, extensions, split}
	}
	return Index{HashBytes: sha1.Size}
}

// parseIndex reads versions 2 to 4. If visit is not nil, it is told where each entry starts.
func parseIndex(data string, hashBytes int, visit func(e *IndexEntry, offset int)) (entries []IndexEntry, extensions string, ok bool) {
	if len(data) < indexHeaderBytes || data[:4] != "DIRC" {
		return nil, "", false
	}
	version, count, flagsAt := word(data[4:]), int(word(data[8:])), objectAt+hashBytes
	if version < 2 || version > 4 || count < 0 || count > len(data)/flagsAt {
		return nil, "", false
	}
	entries = make([]IndexEntry, count)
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
		entries[i].Path, entries[i].raw = previous, rest[:flagsAt+2]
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

// FullyMerged reports whether the index is known to have no unmerged path. It is false wherever only git could tell.
func FullyMerged(gitDir string) bool {
	entries := ReadIndex(gitDir).Entries
	return len(entries) > 0 && !slices.ContainsFunc(entries, func(e IndexEntry) bool {
		return e.raw == "" || word(e.raw[len(e.raw)-4:])&stageFlags != 0
	})
}

// Tracks reports whether the file at an absolute path is in the index of its repository.
func Tracks(path string) bool {
	repository, within := Enclosing(filepath.Dir(path))
	return repository.Dir != "" && IndexRange{Entries: ReadIndex(repository.Dir).Entries}.File(within+filepath.Base(path)) != nil
}

// IndexRange is the entries below one folder, whose paths share their first skip bytes.
type IndexRange struct {
	Entries []IndexEntry
	skip    int
}

func (r IndexRange) from(name string) []IndexEntry {
	return r.Entries[sort.Search(len(r.Entries), func(i int) bool { return r.Entries[i].Path[min(r.skip, len(r.Entries[i].Path)):] >= name }):]
}

// File returns the entry for a name in the folder, or nil.
func (r IndexRange) File(name string) *IndexEntry {
	if rest := r.from(name); len(rest) > 0 && len(rest[0].Path) == r.skip+len(name) && rest[0].Path[r.skip:] == name {
		return &rest[0]
	}
	return nil
}

// Below returns the entries in a subfolder, whose name has a final slash.
func (r IndexRange) Below(folder string) IndexRange {
	rest := r.from(folder)
	end := sort.Search(len(rest), func(i int) bool { return !strings.HasPrefix(rest[i].Path[min(r.skip, len(rest[i].Path)):], folder) })
	return IndexRange{rest[:end], r.skip + len(folder)}
}

// cachedTree returns the id of the tree that git last made of the index, or "" if something has been staged since.
func (x *Index) cachedTree() string {
	const countAt = 9 // This skips the name and size of the first extension, and the root's empty name.
	if !strings.HasPrefix(x.extensions, "TREE") || len(x.extensions) < countAt {
		return ""
	}
	count, id, _ := strings.Cut(x.extensions[countAt:], "\n")
	if strings.HasPrefix(count, "-") || len(id) < x.HashBytes {
		return ""
	}
	return id[:x.HashBytes]
}
