package splice

import (
	"sort"
	"strings"
	"unicode/utf8"
)

const blanks = " \t"

// folded is a text in the form in which it is matched, with the way back to the original's offsets.
type folded struct {
	text    string
	changes []change
}

// change records that the folded bytes from start to end stand for original bytes that end at origin.
type change struct{ start, end, origin int }

// fold gives text as the model is shown it: with LF endings, and U+FFFD for each invalid byte. A loose
// fold also drops blanks at the edges of lines, joins the others, and straightens quotes and dashes.
func fold(text string, loose bool) folded {
	if !loose && !strings.Contains(text, "\r\n") && utf8.ValidString(text) {
		return folded{text: text}
	}
	var out strings.Builder
	var changes []change
	out.Grow(len(text))
	for i := 0; i < len(text); {
		stand, size := standIn(text, i, loose)
		out.WriteString(stand)
		if len(stand) != size {
			changes = append(changes, change{out.Len() - len(stand), out.Len(), i + size})
		}
		i += size
	}
	return folded{out.String(), changes}
}

// standIn returns what the next size bytes, from i on, fold to.
func standIn(text string, i int, loose bool) (stand string, size int) {
	character, size := utf8.DecodeRuneInString(text[i:])
	switch {
	case character == '\r' && strings.HasPrefix(text[i:], "\r\n"):
		return "\n", 2
	case character == utf8.RuneError:
		return "\uFFFD", size
	case !loose:
		return text[i : i+size], size
	}
	switch character {
	case ' ', '\t', '\u00A0':
		rest := strings.TrimLeft(text[i:], blanks+"\u00A0")
		if i == 0 || text[i-1] == '\n' || rest == "" || rest[0] == '\n' || rest[0] == '\r' {
			return "", len(text) - i - len(rest)
		}
		return " ", len(text) - i - len(rest)
	case '‘', '’':
		return "'", size
	case '“', '”':
		return `"`, size
	case '‐', '‑', '–', '—', '−':
		return "-", size
	}
	return text[i : i+size], size
}

// original maps a span of the folded text back, leaving out blanks that were dropped at its edges.
func (f folded) original(start, end int) Span {
	back := func(offset int, pending func(change) bool) int {
		n := sort.Search(len(f.changes), func(i int) bool { return pending(f.changes[i]) })
		if n == 0 {
			return offset
		}
		return f.changes[n-1].origin + offset - f.changes[n-1].end
	}
	return Span{back(start, func(c change) bool { return c.end > start }), back(end, func(c change) bool { return c.start >= end })}
}
