package search

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/errand/errand/run/tools/splice"
)

const (
	chunkBytes = 128 << 10
	// A longer line is searched in overlapping pieces of this size.
	maxLineBytes = 8 << 20
	overlapBytes = 64 << 10
)

// ErrBinary says that a stream is not text, and was not searched.
var ErrBinary = errors.New("binary file")

// Line is a matching line or one of its neighbours, without its ending.
type Line struct {
	Number int
	Text   []byte // valid only during the call that receives it
	Match  bool
}

// Scan passes the matching lines of source to emit, each with up to around lines on either side,
// until emit returns false. Its memory does not depend on the size of the source.
func (p *Pattern) Scan(ctx context.Context, source io.Reader, around int, emit func(Line) bool) error {
	m := p.matchers.Get().(*matcher)
	defer p.matchers.Put(m)
	if m.buffer == nil {
		m.buffer = make([]byte, chunkBytes)
	}
	held, err := io.ReadFull(source, m.buffer[:chunkBytes])
	if splice.IsBinary(m.buffer[:held]) {
		return ErrBinary
	}
	if splice.HasMark(m.buffer[:held]) {
		source = splice.NewReader(io.MultiReader(bytes.NewReader(bytes.Clone(m.buffer[:held])), source))
		held, err = io.ReadFull(source, m.buffer[:chunkBytes])
	}
	s := scanner{matcher: m, around: around, emit: emit, number: 1}
	for err == nil {
		done := bytes.LastIndexByte(m.buffer[:held], '\n') + 1
		switch {
		case done > 0:
			s.search(m.buffer[:done], false)
		case held >= maxLineBytes:
			s.searchPiece(m.buffer[:held])
			done = held - overlapBytes
		}
		if s.stopped || ctx.Err() != nil {
			return context.Cause(ctx)
		}
		held = copy(m.buffer, m.buffer[done:held])
		room := max(chunkBytes, held)
		if held+room > len(m.buffer) {
			m.buffer = append(m.buffer[:held], make([]byte, room+chunkBytes)...)
		}
		var n int
		n, err = io.ReadFull(source, m.buffer[held:held+room])
		held += n
	}
	if !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	s.search(m.buffer[:held], true)
	return nil
}

type scanner struct {
	*matcher
	around   int
	emit     func(Line) bool
	number   int    // of the next line
	reported int    // the number of the last line emitted
	owed     int    // lines still to emit after the last match
	before   []Line // the latest lines not emitted
	stopped  bool
}

func (s *scanner) search(text []byte, last bool) {
	s.beginText()
	for at := 0; at < len(text) && !s.stopped; {
		start := s.nextLine(text, at)
		if start == len(text) && last && s.owed == 0 {
			return
		}
		s.pass(text[at:start])
		if start == len(text) {
			return
		}
		at = lineEnd(text, start)
		s.match(text[start:at])
		s.number++
	}
}

func (s *scanner) searchPiece(piece []byte) {
	s.beginText()
	if s.nextLine(piece, 0) == 0 {
		s.match(piece)
	}
}

func (s *scanner) match(text []byte) {
	for _, line := range s.before[max(len(s.before)-s.around, 0):] {
		s.send(line)
	}
	s.send(Line{s.number, text, true})
	s.before, s.owed = nil, s.around
}

// pass goes over lines that do not match, of which the first and the last may be context.
func (s *scanner) pass(gap []byte) {
	for ; s.owed > 0 && len(gap) > 0; s.owed-- {
		end := lineEnd(gap, 0)
		s.send(Line{Number: s.number, Text: gap[:end]})
		gap = gap[end:]
		s.number++
	}
	tail := len(gap)
	for kept := 0; kept < s.around && tail > 0; kept++ {
		tail = lineStart(gap, 0, tail-1)
	}
	s.number += bytes.Count(gap[:tail], []byte{'\n'})
	for text := range bytes.Lines(gap[tail:]) {
		s.before = append(s.before, Line{Number: s.number, Text: bytes.Clone(text[:min(len(text), overlapBytes)])})
		s.number++
	}
	s.before = s.before[max(len(s.before)-s.around, 0):]
}

func (s *scanner) send(line Line) {
	if s.stopped || line.Number <= s.reported {
		return
	}
	line.Text = withoutEnding(line.Text)
	s.reported, s.stopped = line.Number, !s.emit(line)
}
