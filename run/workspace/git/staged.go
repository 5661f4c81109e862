package git

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"slices"
)

// content returns what an entry stages, without the stat data that git rewrites whenever it looks at a file.
func (e IndexEntry) content() (mode uint32, id string, stage int) {
	if e.raw == "" {
		return 0, "", 0
	}
	flagsAt := len(e.raw) - 2
	return word(e.raw[modeAt:]), e.raw[objectAt:flagsAt], int(e.raw[flagsAt]) << 8 & stageFlags >> 12
}

// flags says, among other things, whether the entry is outside a sparse checkout or is only meant to be added.
func (e IndexEntry) flags() string { return e.raw[max(0, len(e.raw)-2):] }

// Mode returns the entry's mode as a patch writes it.
func (e IndexEntry) Mode() string {
	mode, _, _ := e.content()
	return fmt.Sprintf("%o", mode)
}

func sameEntry(a, b IndexEntry) bool {
	modeA, idA, stageA := a.content()
	modeB, idB, stageB := b.content()
	return a.Path == b.Path && modeA == modeB && idA == idB && stageA == stageB
}

// SameStaged reports whether two index files stage the same content.
func SameStaged(a, b string) bool {
	for _, hashBytes := range []int{sha1.Size, sha256.Size} {
		left, _, okLeft := parseIndex(a, hashBytes, nil)
		right, _, okRight := parseIndex(b, hashBytes, nil)
		if (okLeft || a == "") && (okRight || b == "") {
			return slices.EqualFunc(left, right, sameEntry)
		}
	}
	return a == b
}

// SameAt reports whether two indexes stage the same content at a path. Neither may be split, or be in the middle of a merge.
func (x *Index) SameAt(other *Index, path string) bool {
	a, b := IndexRange{Entries: x.Entries}.File(path), IndexRange{Entries: other.Entries}.File(path)
	return a == b || a != nil && b != nil && sameEntry(*a, *b)
}

// stagedByPath returns each path's entries as git update-index -z --index-info reads them.
func (x *Index) stagedByPath() map[string]string {
	lines := make(map[string]string, len(x.Entries))
	for _, e := range x.Entries {
		mode, id, stage := e.content()
		lines[e.Path] += fmt.Sprintf("%o %x %d\t%s\x00", mode, id, stage, e.Path)
	}
	return lines
}
