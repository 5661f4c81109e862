package splice

import (
	"errors"
	"strings"
)

var errIndentation = errors.New("the indentation cannot be carried over")

// indenter carries lines from the model's indentation to the file's. A nil one changes nothing.
type indenter struct {
	known    map[string]string // from the lines that matched
	midLine  bool              // the first line starts after its indentation
	clash    bool              // the old text's nesting differs from the file's
	tabs     bool
	tabWidth int // 0 if no width and shift explain what is known
	shift    int
}

func newIndenter(file, actual, old, updated string) *indenter {
	in := &indenter{known: map[string]string{}, midLine: indentOf(old) == ""}
	actualLines, differs := strings.Split(actual, "\n"), false
	for i, line := range strings.Split(old, "\n") {
		if strings.TrimSpace(line) == "" || i == 0 && in.midLine {
			continue
		}
		from, to := indentOf(line), indentOf(actualLines[i])
		if earlier, ok := in.known[from]; ok && earlier != to {
			in.clash = true
		}
		in.known[from], differs = to, differs || from != to
		in.tabs = in.tabs || strings.Contains(to, "\t") || to == "" && from != "" && strings.Contains(file, "\n\t")
	}
	if !differs {
		return nil
	}
	for _, width := range []int{4, 2, 8, 3} {
		if shift, ok := in.shiftAt(width); ok &&
			(in.tabWidth == 0 || !inSteps(old+"\n"+updated, in.tabWidth) && inSteps(old+"\n"+updated, width)) {
			in.tabWidth, in.shift = width, shift
		}
	}
	return in
}

// shiftAt returns how far the file's lines lie to the right of the model's, if all agree.
func (in *indenter) shiftAt(tabWidth int) (shift int, ok bool) {
	for from, to := range in.known {
		distance := columns(to, tabWidth) - columns(from, tabWidth)
		if ok && distance != shift || in.tabs && distance%tabWidth != 0 {
			return 0, false
		}
		shift, ok = distance, true
	}
	return shift, ok
}

func (in *indenter) apply(line string, first bool) (string, error) {
	if in == nil || first && in.midLine || strings.TrimLeft(line, blanks) == "\n" {
		return line, nil
	}
	from := indentOf(line)
	if to, ok := in.known[from]; ok && !in.clash {
		return to + line[len(from):], nil
	}
	width := columns(from, in.tabWidth) + in.shift
	if in.clash || in.tabWidth == 0 || width < 0 {
		return "", errIndentation
	}
	if in.tabs {
		return strings.Repeat("\t", width/in.tabWidth) + strings.Repeat(" ", width%in.tabWidth) + line[len(from):], nil
	}
	return strings.Repeat(" ", width) + line[len(from):], nil
}

func indentOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, blanks))] }

func columns(indent string, tabWidth int) int {
	return len(indent) + strings.Count(indent, "\t")*(tabWidth-1)
}

// inSteps reports whether every line is indented by whole steps of width.
func inSteps(text string, width int) bool {
	for line := range strings.Lines(text) {
		if columns(indentOf(line), width)%width != 0 {
			return false
		}
	}
	return true
}

// ReplaceBlock returns the text with block in place of span, a definition. The block may come
// with the definition's indentation, without any, or without that of its first line.
func (f File) ReplaceBlock(span Span, block string) (string, error) {
	margin := f.Text[strings.LastIndexByte(f.Text[:span.Start], '\n')+1 : span.Start]
	actual := f.Text[span.Start:span.End]
	block = strings.TrimRight(strings.TrimLeft(unix(block), "\n"), blanks+"\n")
	if own := indentOf(block); own != "" || startsAtZero(block, len(indentOf(margin))) {
		lines := strings.Split(block[len(own):], "\n")
		for i, line := range lines[1:] {
			if rest, ok := strings.CutPrefix(line, own); ok && line != "" {
				lines[i+1] = indentOf(margin) + rest
			}
		}
		block = strings.Join(lines, "\n")
	}
	merged, err := f.merger().merge(actual, fold(actual, false).text, block, f.endingAt(span.Start), nil)
	return f.Text[:span.Start] + merged + f.Text[span.End:], err
}

// startsAtZero reports whether the lines after a block's first are too far left to be at margin already.
func startsAtZero(block string, margin int) bool {
	first, rest, _ := strings.Cut(block, "\n")
	if strings.HasSuffix(strings.TrimSpace(first), ":") {
		margin++ // What follows is a Python body, which lies further right.
	}
	for line := range strings.Lines(rest) {
		if strings.TrimSpace(line) != "" && len(indentOf(line)) < margin {
			return true
		}
	}
	return false
}
