package changes

import (
	"errors"
	"io"
	"iter"
	"slices"
	"strings"
)

const (
	maxTextBytes = 64 << 20 // a larger file is treated as binary
	contextLines = 3
	sniffBytes   = 8000 // how far git looks for a NUL
)

// ErrBinary is the error for a file that has no lines to compare.
var ErrBinary = errors.New("binary file")

// Diff is the difference between two texts, by lines.
type Diff struct {
	Added, Removed int

	old, now       []string
	removed, added []bool
}

// Hunk is a run of changed lines with a few unchanged ones around it.
type Hunk struct {
	// How many lines of each text come before the hunk, and how many are in it.
	OldSkipped, OldLines, NewSkipped, NewLines int
	Lines                                      []Line
}

// Line is a line of a hunk.
type Line struct {
	Op   byte   // ' ', '-' or '+'
	Text string // with its line ending, if it has one
}

// Diff compares the file's two sides.
func (f File) Diff() (*Diff, error) {
	before, after, err := f.Texts()
	if err != nil {
		return nil, err
	}
	return Compare(before, after), nil
}

// Texts returns the content of both sides, or ErrBinary. An absent side is empty.
func (f File) Texts() (before, after string, err error) {
	if reason := f.Missing(); reason != "" {
		return "", "", errors.New("content not kept: " + reason)
	}
	if f.Before.isBinary() || f.After.isBinary() {
		return "", "", ErrBinary
	}
	if before, err = f.Before.text(); err == nil {
		after, err = f.After.text()
	}
	return before, after, err
}

func (m *Image) isBinary() bool {
	if m == nil {
		return false
	}
	head := make([]byte, min(m.Size, sniffBytes))
	n, _ := io.ReadFull(m.Open(), head)
	return m.Size > maxTextBytes || slices.Contains(head[:n], 0)
}

// Compare finds the lines to remove and add. They are the fewest possible unless the texts differ very widely.
func Compare(before, after string) *Diff {
	d := &Diff{old: splitLines(before), now: splitLines(after)}
	d.removed, d.added = make([]bool, len(d.old)), make([]bool, len(d.now))
	start, oldEnd, newEnd := 0, len(d.old), len(d.now)
	for start < min(oldEnd, newEnd) && d.old[start] == d.now[start] {
		start++
	}
	for start < min(oldEnd, newEnd) && d.old[oldEnd-1] == d.now[newEnd-1] {
		oldEnd, newEnd = oldEnd-1, newEnd-1
	}
	for i := start; i < oldEnd; i++ {
		d.removed[i] = true
	}
	for i := start; i < newEnd; i++ {
		d.added[i] = true
	}
	d.Removed, d.Added = oldEnd-start, newEnd-start
	commonLines(d.old[start:oldEnd], d.now[start:newEnd], func(i, j int) {
		d.removed[start+i], d.added[start+j] = false, false
		d.Removed--
		d.Added--
	})
	return d
}

func splitLines(text string) []string {
	return slices.AppendSeq(make([]string, 0, strings.Count(text, "\n")+1), strings.Lines(text))
}

// Hunks yields the changes in order. Within a change, removed lines come first.
func (d *Diff) Hunks() iter.Seq[Hunk] {
	return func(yield func(Hunk) bool) {
		for i, j := 0, 0; ; {
			gap := d.unchangedFrom(i, j)
			if i+gap == len(d.old) && j+gap == len(d.now) {
				return
			}
			skip := max(gap-contextLines, 0)
			hunk := d.hunkFrom(i+skip, j+skip)
			if !yield(hunk) {
				return
			}
			i, j = hunk.OldSkipped+hunk.OldLines, hunk.NewSkipped+hunk.NewLines
		}
	}
}

func (d *Diff) hunkFrom(i, j int) Hunk {
	hunk := Hunk{OldSkipped: i, NewSkipped: j}
	for last := false; !last; {
		gap := d.unchangedFrom(i, j)
		last = gap > 2*contextLines || i+gap == len(d.old) && j+gap == len(d.now)
		if last {
			gap = min(gap, contextLines)
		}
		for range gap {
			hunk.Lines = append(hunk.Lines, Line{' ', d.old[i]})
			i, j = i+1, j+1
		}
		for ; i < len(d.old) && d.removed[i]; i++ {
			hunk.Lines = append(hunk.Lines, Line{'-', d.old[i]})
		}
		for ; j < len(d.now) && d.added[j]; j++ {
			hunk.Lines = append(hunk.Lines, Line{'+', d.now[j]})
		}
	}
	hunk.OldLines, hunk.NewLines = i-hunk.OldSkipped, j-hunk.NewSkipped
	return hunk
}

func (d *Diff) unchangedFrom(i, j int) (n int) {
	for i+n < len(d.old) && j+n < len(d.now) && !d.removed[i+n] && !d.added[j+n] {
		n++
	}
	return n
}
