package report

import (
	"cmp"
	"crypto/sha256"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/errand/errand/run/workspace/changes"
)

// Past these only files with the same content are paired, because comparing each with each would take too long.
const (
	maxComparedPairs = 10_000
	maxComparedBytes = 256 << 10
)

// shownFile is a changed file, or a deleted and an added one that are shown as one.
type shownFile struct {
	changes.File
	// from is the old path of a file that was renamed.
	from string
}

func (f shownFile) action() string {
	if f.from != "" {
		return "renamed"
	}
	return f.Action()
}

func (f shownFile) name() string {
	if f.from != "" {
		return f.from + " → " + f.Path
	}
	return f.Path
}

// withRenames joins each added file to the deleted one that it is most like. As in git, half of the content must be shared.
func withRenames(files []changes.File) (shown []shownFile) {
	var deleted, added []int
	for i, file := range files {
		switch shown = append(shown, shownFile{File: file}); {
		case file.Missing() != "":
		case file.After == nil && file.Before.Size > 0:
			deleted = append(deleted, i)
		case file.Before == nil && file.After.Size > 0:
			added = append(added, i)
		}
	}
	if deleted == nil || added == nil {
		return shown
	}
	gone := map[string]bool{}
	isFree := func(i int) bool { return !gone[files[i].Path] && shown[i].from == "" }
	join := func(from, to int) {
		if isFree(from) && isFree(to) && files[from].Before.IsLink() == files[to].After.IsLink() {
			shown[to].from, shown[to].Before, gone[files[from].Path] = files[from].Path, files[from].Before, true
		}
	}
	type identity struct{ content, name string }
	sums, same := map[int]string{}, map[identity][]int{}
	for _, i := range slices.Concat(deleted, added) {
		sum := sha256.New()
		_, _ = io.Copy(sum, cmp.Or(files[i].Before, files[i].After).Open()) // The diff says if it cannot be read.
		sums[i] = string(sum.Sum(nil))
	}
	// Among files with the same content, one that keeps its name comes first.
	for _, nameOf := range []func(string) string{path.Base, func(string) string { return "" }} {
		for _, i := range deleted {
			key := identity{sums[i], nameOf(files[i].Path)}
			same[key] = append(same[key], i)
		}
		for _, i := range added {
			if key := (identity{sums[i], nameOf(files[i].Path)}); len(same[key]) > 0 {
				join(same[key][0], i)
				if gone[files[same[key][0]].Path] {
					same[key] = same[key][1:]
				}
			}
		}
		isTaken := func(i int) bool { return !isFree(i) }
		deleted, added = slices.DeleteFunc(deleted, isTaken), slices.DeleteFunc(added, isTaken)
	}
	for _, pair := range similarPairs(files, deleted, added) {
		join(pair.from, pair.to)
	}
	return slices.DeleteFunc(shown, func(file shownFile) bool { return gone[file.Path] })
}

type similarPair struct {
	from, to int
	share    float64
}

// similarPairs returns the most similar first. deleted and added are places in files.
func similarPairs(files []changes.File, deleted, added []int) (pairs []similarPair) {
	if count := len(deleted) * len(added); count == 0 || count > maxComparedPairs {
		return nil
	}
	bytesByLine := map[int]map[string]int{}
	for _, i := range slices.Concat(deleted, added) {
		bytesByLine[i] = map[string]int{}
		if cmp.Or(files[i].Before, files[i].After).Size <= maxComparedBytes {
			before, after, _ := files[i].Texts() // A binary file has no lines.
			for line := range strings.Lines(before + after) {
				bytesByLine[i][line] += len(line)
			}
		}
	}
	for _, from := range deleted {
		for _, to := range added {
			shared := 0
			for line, size := range bytesByLine[from] {
				shared += min(size, bytesByLine[to][line])
			}
			if share := float64(shared) / float64(max(files[from].Before.Size, files[to].After.Size)); share >= 0.5 {
				pairs = append(pairs, similarPair{from, to, share})
			}
		}
	}
	slices.SortStableFunc(pairs, func(a, b similarPair) int { return cmp.Compare(b.share, a.share) })
	return pairs
}
