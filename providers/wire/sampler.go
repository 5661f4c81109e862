package wire

import (
	"bytes"
	"io"
	"slices"
	"strings"
)

const (
	sampleSize    = 4096
	leadingBlanks = "\ufeff \t\r\n"
)

// sampler keeps the start and the end of a stream, to explain one that holds no whole reply.
type sampler struct {
	source     io.Reader
	head, tail []byte
	// binary is set for a stream in AWS's framing.
	binary bool
}

func (s *sampler) Read(buffer []byte) (int, error) {
	n, err := s.source.Read(buffer)
	s.head = append(s.head, buffer[:min(n, sampleSize-len(s.head))]...)
	s.tail = append(s.tail, buffer[max(0, n-sampleSize):n]...)
	if len(s.tail) > 2*sampleSize {
		s.tail = append(s.tail[:0], s.tail[len(s.tail)-sampleSize:]...)
	}
	return n, err
}

// foreign reports whether the body starts as no stream of events does. Servers get the content type wrong both ways.
func (s *sampler) foreign() bool {
	start := strings.TrimLeft(string(s.head), leadingBlanks)
	return !s.binary && !slices.ContainsFunc([]string{"data:", "event:", "id:", "retry:", ":"}, func(field string) bool {
		return strings.HasPrefix(start, field) || strings.HasPrefix(field, start)
	})
}

// unfinished says why the stream ended without a whole reply. Some servers write an error as bare JSON.
func (s *sampler) unfinished() error {
	if failure := errorIn(s.tail[bytes.LastIndex(s.tail, []byte("\n{"))+1:]); failure != nil {
		return failure
	}
	if s.foreign() {
		return NotAStream(s.head)
	}
	return BadReply("the reply broke off before its end")
}
