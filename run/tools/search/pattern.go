// Package search finds the lines of a stream that match a regular expression.
//
// The regexp package is ten to a hundred times too slow for whole trees. Here a scan for literals
// that every match must hold picks candidate lines, and a lazily built automaton decides them.
package search

import (
	"bytes"
	"regexp/syntax"
	"sync"
)

// Pattern is a compiled expression. It is safe for concurrent use.
type Pattern struct {
	matchers sync.Pool
}

// Compile reads an expression in RE2 syntax. It is matched against one line at a time.
func Compile(expression string) (*Pattern, error) {
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, err
	}
	tree = tree.Simplify()
	program, err := syntax.Compile(tree)
	if err != nil {
		return nil, err
	}
	needles := needlesFor(tree)
	pattern := &Pattern{}
	pattern.matchers.New = func() any {
		return &matcher{automaton: newAutomaton(program), needles: needles, ahead: make([]int, len(needles))}
	}
	return pattern, nil
}

// MatchEnd returns where the earliest match in line ends, or -1.
func (p *Pattern) MatchEnd(line []byte) int {
	m := p.matchers.Get().(*matcher)
	defer p.matchers.Put(m)
	return m.automaton.find(line)
}

// matcher is one goroutine's working state.
type matcher struct {
	automaton *automaton
	needles   []needle
	ahead     []int // for each needle, where it next occurs in the current text
	buffer    []byte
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
		end := len(text)
		if len(m.needles) > 0 {
			hit := m.nextNeedle(text, from)
			if hit == len(text) {
				break
			}
			from, end = lineStart(text, from, hit), lineEnd(text, hit)
		}
		if at := m.automaton.find(text[from:end]); at >= 0 {
			return lineStart(text, from, from+at)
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
