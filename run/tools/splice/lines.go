package splice

import (
	"errors"
	"slices"
	"strings"
)

// FindLines returns the first place, from the offset from, where the file has these whole lines, or the last place if last is set.
// It prefers lines that are the same to those that differ in blanks or quotes.
func (f File) FindLines(lines string, from int, last bool) (Span, bool) {
	rest := slices.Collect(strings.Lines(f.Text[from:]))
	for _, loose := range []bool{false, true} {
		matchable := func(lines []string) (folded []string) {
			for _, line := range lines {
				folded = append(folded, strings.TrimSuffix(fold(line, loose).text, "\n"))
			}
			return folded
		}
		have, want := matchable(rest), matchable(slices.Collect(strings.Lines(lines)))
		for i := 0; i+len(want) <= len(have); i++ {
			at := i
			if last {
				at = len(have) - len(want) - i
			}
			if slices.Equal(have[at:at+len(want)], want) {
				start := from + len(strings.Join(rest[:at], ""))
				return Span{start, start + len(strings.Join(rest[at:at+len(want)], ""))}, true
			}
		}
	}
	return Span{}, false
}

// LineOffset returns where the line after the first n starts, or the end of the text.
func (f File) LineOffset(n int) (offset int) {
	for ; n > 0 && offset < len(f.Text); n-- {
		offset = min(lineEnd(f.Text, offset)+1, len(f.Text))
	}
	return offset
}

// WithLastEnding returns the file with an ending on its last line, and the ending that it added, if any.
func (f File) WithLastEnding() (_ File, added string) {
	if f.Text != "" && !strings.HasSuffix(f.Text, "\n") {
		added = f.endingAt(len(f.Text))
	}
	f.Text += added
	return f, added
}

// InsertLines returns the text with lines put in at the offset, which is the start of a line or the end of the text.
// The offset may not lie inside one of the spans in whole.
func (f File) InsertLines(offset int, lines string, whole []Span) (string, error) {
	if inside(whole, offset) {
		return "", errors.New("that place is inside a masked secret")
	}
	ended, added := f.WithLastEnding()
	if offset == len(f.Text) {
		offset = len(ended.Text)
	}
	lines, err := f.merger().merge("", "", strings.TrimSuffix(unix(lines), "\n")+"\n", ended.endingAt(offset), nil)
	return strings.TrimSuffix(ended.Text[:offset]+lines+ended.Text[offset:], added), err
}
