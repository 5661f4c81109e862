// Package search finds the lines of a stream that match a regular expression.
//
// The regexp package alone is too slow for whole trees, so a scan for literals that every match must hold picks the lines to try.
package search

import (
	"bytes"
	"regexp"
	"regexp/syntax"
	"sync"
)

// Pattern is a compiled expression. It is safe for concurrent use.
type Pattern struct {
	line     *regexp.Regexp
	matchers sync.Pool
}

// Compile reads an expression in RE2 syntax. It is matched against one line at a time.
func Compile(expression string) (*Pattern, error) {
	line, err := regexp.Compile(expression)
	if err != nil {
		return nil, err
	}
	tree, _ := syntax.Parse(expression, syntax.Perl) // It has just compiled.
	needles := needlesFor(tree.Simplify())
	pattern := &Pattern{line: line}
	pattern.matchers.New = func() any {
		return &matcher{line: line, needles: needles, ahead: make([]int, len(needles))}
	}
	return pattern, nil
}

// MatchStart returns where the first match in line starts, or -1.
func (p *Pattern) MatchStart(line string) int {
	if found := p.line.FindStringIndex(line); found != nil {
		return found[0]
	}
	return -1
}

// matcher is one goroutine's working state.
type matcher struct {
	line    *regexp.Regexp
	needles []needle
	ahead   []int // for each needle, where it next occurs in the current text
	buffer  []byte
}

func (m *matcher) beginText() {
	for i := range m.ahead {
		m.ahead[i] = -1
	}
}

// nextLine returns the start of the first matching line at or after from, itself a line's start.
// It returns len(text) if there is none.
func (m *matcher) nextLine(text []byte, from int) int {
	for from < len(text) {
		if len(m.needles) > 0 {
			hit := m.nextNeedle(text, from)
			if hit == len(text) {
				break
			}
			from = lineStart(text, from, hit)
		}
		end := lineEnd(text, from)
		if m.line.Match(withoutEnding(text[from:end])) {
			return from
		}
		from = end
	}
	return len(text)
}

func (m *matcher) nextNeedle(text []byte, from int) int {
	first := len(text)
	for i := range m.needles {
		if m.ahead[i] < from {
			m.ahead[i] = m.needles[i].find(text, from)
		}
		first = min(first, m.ahead[i])
	}
	return first
}

func withoutEnding(line []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
}

func lineStart(text []byte, floor, at int) int {
	return floor + bytes.LastIndexByte(text[floor:at], '\n') + 1
}

// lineEnd returns the start of the line after the one that holds at.
func lineEnd(text []byte, at int) int {
	if n := bytes.IndexByte(text[at:], '\n'); n >= 0 {
		return at + n + 1
	}
	return len(text)
}
