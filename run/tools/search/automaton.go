package search

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// A transition is the offset of the next state's row in the table, or one of these.
const (
	unknown int32 = -1
	matched int32 = -2
)

const (
	rowSize  = 256
	lineEdge = -1 // the "character" before and after a line
	// When either limit is reached, the automaton drops its states and builds them anew.
	maxStates    = 4096
	maxWideMoves = 1 << 18
)

// automaton is a deterministic form of a regexp program, built as the text calls for it.
type automaton struct {
	program *syntax.Prog
	states  []state // the first is the start of a line
	rows    map[string]int32
	table   []int32            // transitions on ASCII
	wide    map[wideMove]int32 // transitions on other characters
	visited []bool
}

type state struct {
	threads  []uint32 // instructions that wait for the next character
	previous rune     // stands for the last character, for ^ and \b
}

type wideMove struct {
	row int32
	on  rune
}

func newAutomaton(program *syntax.Prog) *automaton {
	a := &automaton{program: program, visited: make([]bool, len(program.Inst))}
	a.clear()
	return a
}

func (a *automaton) clear() {
	a.states, a.table, a.rows, a.wide = nil, a.table[:0], map[string]int32{}, map[wideMove]int32{}
	a.rowOf(state{previous: lineEdge})
}

// find returns where the first match in text ends, or -1. Text starts at the start of a line.
func (a *automaton) find(text []byte) int {
	row := int32(0)
	for i := 0; i < len(text); {
		for table := a.table; i < len(text); i++ {
			next := table[int(row)+int(text[i])]
			if next < 0 {
				break
			}
			row = next
		}
		if i == len(text) {
			break
		}
		character, size := utf8.DecodeRune(text[i:])
		if character == '\r' && (i+1 == len(text) || text[i+1] == '\n') {
			character, size = '\n', 2
		}
		if row = a.move(row, character); row == matched {
			return i
		}
		i += size
	}
	if row != 0 && a.move(row, '\n') == matched {
		return len(text)
	}
	return -1
}

// inTable leaves out CR, because find must look at the next byte to know whether a CR ends the line.
func inTable(character rune) bool { return character < utf8.RuneSelf && character != '\r' }

func (a *automaton) move(row int32, character rune) int32 {
	if inTable(character) && a.table[row+character] != unknown {
		return a.table[row+character]
	}
	if next, ok := a.wide[wideMove{row, character}]; ok {
		return next
	}
	from := a.states[row/rowSize]
	if len(a.states) >= maxStates || len(a.wide) >= maxWideMoves {
		a.clear()
		row = a.rowOf(from)
	}
	next := a.step(from, character)
	if inTable(character) {
		a.table[row+character] = next
	} else {
		a.wide[wideMove{row, character}] = next
	}
	return next
}

// step runs every thread of a state, and a new one from the program's start, over one character.
func (a *automaton) step(from state, character rune) int32 {
	to := state{previous: ' '}
	holds := syntax.EmptyOpContext(from.previous, character)
	if character == '\n' {
		holds |= syntax.EmptyEndLine | syntax.EmptyEndText
	} else if syntax.IsWordChar(character) {
		to.previous = 'a'
	}
	clear(a.visited)
	for pending := append(slices.Clone(from.threads), uint32(a.program.Start)); len(pending) > 0; {
		pc := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; a.visited[pc] {
			continue
		}
		a.visited[pc] = true
		switch inst := &a.program.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return matched
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			pending = append(pending, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^holds == 0 {
				pending = append(pending, inst.Out)
			}
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			if inst.MatchRune(character) {
				to.threads = append(to.threads, inst.Out)
			}
		}
	}
	if character == '\n' {
		return 0
	}
	slices.Sort(to.threads)
	to.threads = slices.Compact(to.threads)
	return a.rowOf(to)
}

func (a *automaton) rowOf(s state) int32 {
	key := []byte{byte(s.previous)}
	for _, pc := range s.threads {
		key = binary.AppendUvarint(key, uint64(pc))
	}
	row, known := a.rows[string(key)]
	if !known {
		row = int32(len(a.table))
		a.rows[string(key)] = row
		a.states = append(a.states, s)
		a.table = append(a.table, slices.Repeat([]int32{unknown}, rowSize)...)
	}
	return row
}
