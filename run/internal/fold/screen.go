package fold

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// screenLines is how far up a program can move the cursor to draw lines again.
const screenLines = 64

// screen drops escape sequences, and text that a terminal would have drawn over. A failure is never drawn over.
type screen struct {
	// mask is applied again to a cleaned line, because an escape in the middle of a secret hides it from the first pass.
	mask   func(string) string
	emit   func(line string, number int)
	recent []screenLine
}

type screenLine struct {
	text   string
	number int
}

func hasControls(s string) bool {
	for i := range len(s) {
		if c := s[i]; c < ' ' && (c == '\x1b' || c == '\b' || c == '\r' && !strings.HasPrefix(s[i:], "\r\n")) {
			return true
		}
	}
	return false
}

func (s *screen) add(raw string, number int) {
	line := raw
	if body := strings.TrimSuffix(raw, "\r"); hasControls(body) {
		line = s.draw(body, number)
	}
	s.recent = append(s.recent, screenLine{line, number})
	if len(s.recent) == 2*screenLines {
		s.flush(screenLines)
	}
}

// flush emits all but the last keep lines.
func (s *screen) flush(keep int) {
	done := max(len(s.recent)-keep, 0)
	for _, line := range s.recent[:done] {
		s.emit(line.text, line.number)
	}
	s.recent = slices.Delete(s.recent, 0, done)
}

// draw returns what is left of one line.
func (s *screen) draw(raw string, number int) string {
	var line []byte
	atStart := false // whether the next character replaces the line
	for i := 0; i < len(raw); i++ {
		switch c := raw[i]; c {
		case '\r':
			atStart = true
		case '\b':
			_, size := utf8.DecodeLastRune(line)
			line = line[:len(line)-size]
		case '\x1b':
			length, command, count := escapeAt(raw[i:])
			i += length - 1
			if command == 'A' || command == 'F' {
				s.moveUp(max(count, 1))
			}
			atStart = atStart || command == 'A' || command == 'F' || command == 'G' && count <= 1 || command == 'K' && count == 2
		default:
			if atStart {
				if old := string(line); classify(old) >= mention {
					s.add(s.mask(old), number)
				}
				line, atStart = line[:0], false
			}
			line = append(line, c)
		}
	}
	return s.mask(string(line))
}

func (s *screen) moveUp(count int) {
	start := max(len(s.recent)-count, 0)
	kept := slices.DeleteFunc(s.recent[start:], func(line screenLine) bool { return classify(line.text) < mention })
	s.recent = s.recent[:start+len(kept)]
}

// escapeAt returns the length of the escape sequence that s starts with. For a control sequence, it also returns its letter and number.
func escapeAt(s string) (length int, command byte, count int) {
	if len(s) < 2 {
		return 1, 0, 0
	}
	end := 2
	switch s[1] {
	case '[':
		for end < len(s) && s[end] >= ' ' && s[end] < '@' {
			end++
		}
		if end == len(s) || s[end] < ' ' || s[end] > '~' {
			return end, 0, 0
		}
		count, _ = strconv.Atoi(s[2:end]) // Anything but one number counts as 0.
		return end + 1, s[end], count
	case ']': // A title or a link ends with BEL, or with another escape.
		if n := strings.IndexAny(s[end:], "\a\x1b"); n >= 0 {
			end += n
			if s[end] == '\a' {
				end++
			}
		}
	case '(', ')': // One more byte names a character set.
		end = min(3, len(s))
	default:
		if s[1] < ' ' || s[1] > '~' {
			end = 1
		}
	}
	return end, 0, 0
}
