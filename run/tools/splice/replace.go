package splice

import (
	"errors"
	"fmt"
	"sort"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

const shownMatches = 10

// Span is a range of bytes in a file's text.
type Span struct{ Start, End int }

// Edit asks for Old to become New, inside Within.
type Edit struct {
	Old, New string
	All      bool
	Within   Span
	// Whole lists, in order, the spans that a match may hold but not cut into: text that the model cannot see.
	Whole []Span
}

// Edited is the outcome of an Edit.
type Edited struct {
	Text  string
	Count int
	Line  int  // of the first replacement
	Loose bool // Old differed from the file in blanks or quotes
}

// Replace applies an edit. Its error tells a model how to succeed.
func (f File) Replace(edit Edit) (Edited, error) {
	edit.Old, edit.New = unix(edit.Old), unix(edit.New)
	result := Edited{}
	spans := f.find(edit, false)
	if spans == nil {
		spans, result.Loose = f.find(edit, true), true
	}
	if spans == nil {
		return result, f.explainMiss(edit)
	}
	if len(spans) > 1 && !edit.All {
		return result, f.explainAmbiguity(spans)
	}
	var out strings.Builder
	merger, done := f.merger(), 0
	ending, endingKnownTo := "", -1
	for _, span := range spans {
		if span.Start > endingKnownTo { // Looking once a line keeps a long line of matches from taking quadratic time.
			ending, endingKnownTo = f.endingAt(span.Start), lineEnd(f.Text, span.Start)
		}
		actual := f.Text[span.Start:span.End]
		var indent *indenter
		if result.Loose {
			indent = newIndenter(f.Text, actual, edit.Old, edit.New)
		}
		replacement, err := merger.merge(actual, edit.Old, edit.New, ending, indent)
		if errors.Is(err, errIndentation) {
			return result, f.explainMiss(edit)
		} else if err != nil {
			return result, err
		}
		out.WriteString(f.Text[done:span.Start])
		out.WriteString(replacement)
		done = span.End
	}
	out.WriteString(f.Text[done:])
	result.Text, result.Count, result.Line = out.String(), len(spans), f.lineOf(spans[0].Start)
	return result, nil
}

// Miss returns the error for an edit whose Old is not in the file, which shows the closest text.
func (f File) Miss(edit Edit) error {
	edit.Within = Span{End: len(f.Text)}
	return f.explainMiss(edit)
}

// find returns the matches. Unless all are wanted, overlapping ones count, since either could be meant.
func (f File) find(edit Edit, loose bool) (spans []Span) {
	scope := f.Text[edit.Within.Start:edit.Within.End]
	text, old := fold(scope, loose), fold(edit.Old, loose).text
	if old == "" || loose && strings.TrimSpace(old) == "" {
		return nil
	}
	for from, done := 0, 0; edit.All || len(spans) <= shownMatches; from++ {
		skipped := strings.Index(text.text[from:], old)
		if skipped < 0 {
			break
		}
		from += skipped
		span, ok := text.original(from, from+len(old)), true
		if loose {
			span, ok = widen(scope, span, edit.Old)
		}
		span = Span{edit.Within.Start + span.Start, edit.Within.Start + span.End}
		if ok && span.Start >= done && !inside(edit.Whole, span.Start) && !inside(edit.Whole, span.End) {
			spans = append(spans, span)
			if edit.All {
				from, done = from+len(old)-1, span.End
			}
		}
	}
	return spans
}

func inside(spans []Span, offset int) bool {
	n := sort.Search(len(spans), func(i int) bool { return spans[i].Start >= offset })
	return n > 0 && offset < spans[n-1].End
}

// widen takes in the blanks that old has at its edges. They must be at a line's edge in text
// as well, or " x = 1" would match the end of "max = 1".
func widen(text string, span Span, old string) (Span, bool) {
	if strings.TrimLeft(old, blanks) != old {
		span.Start = len(strings.TrimRight(text[:span.Start], blanks))
		if span.Start > 0 && text[span.Start-1] != '\n' {
			return span, false
		}
	}
	if trimmed := strings.TrimRight(old, blanks); trimmed != old {
		rest := strings.TrimLeft(text[span.End:], blanks)
		span.End = len(text) - len(rest)
		return span, strings.HasSuffix(trimmed, "\n") || rest == "" || rest[0] == '\n' || rest[0] == '\r'
	}
	return span, true
}

type merger struct {
	unwritable func(rune) bool // nil if anything may be written
}

// merge makes the change from old to updated in actual, which matches old line for line.
// Lines that the change leaves alone keep their bytes.
func (m merger) merge(actual, old, updated, ending string, indent *indenter) (string, error) {
	if actual == old && ending == "\n" && m.unwritable == nil {
		return updated, nil
	}
	lines := strings.SplitAfter(actual, "\n")
	var out strings.Builder
	offset, line := 0, 0
	for _, edit := range udiff.Lines(old, updated) {
		kept := CountLines(old[offset:edit.Start])
		out.WriteString(strings.Join(lines[line:line+kept], ""))
		line, offset = line+kept+CountLines(old[edit.Start:edit.End]), edit.End
		if m.unwritable != nil && strings.ContainsFunc(edit.New, m.unwritable) {
			return "", errors.New("the file is not valid UTF-8, and writing this text would corrupt it. " +
				"Use text_edit on a part of the line without non-ASCII characters, or convert the file with iconv")
		}
		for added := range strings.Lines(edit.New) {
			added, err := indent.apply(added, out.Len() == 0)
			if err != nil {
				return "", err
			}
			out.WriteString(strings.Replace(added, "\n", ending, 1))
		}
	}
	out.WriteString(strings.Join(lines[line:], ""))
	return out.String(), nil
}

// CountLines counts the lines of text, the last of which may lack its ending.
func CountLines(text string) int {
	if text == "" {
		return 0
	}
	return strings.Count(text[:len(text)-1], "\n") + 1
}

func lineEnd(text string, offset int) int {
	if n := strings.IndexByte(text[offset:], '\n'); n >= 0 {
		return offset + n
	}
	return len(text)
}

func (f File) lineOf(offset int) int { return strings.Count(f.Text[:offset], "\n") + 1 }

func (f File) explainAmbiguity(spans []Span) error {
	count := strconv.Itoa(len(spans))
	if len(spans) > shownMatches {
		count, spans = "over "+strconv.Itoa(shownMatches), spans[:shownMatches]
	}
	var lines []string
	for _, span := range spans {
		lines = append(lines, strconv.Itoa(f.lineOf(span.Start)))
	}
	return fmt.Errorf("old_text matches %s times (lines %s). Add the lines around it to pick one, or set replace_all",
		count, strings.Join(lines, ", "))
}
