package text

import (
	"strings"
	"sync"
	"unicode/utf8"
)

// Excerpt is Ends for a stream, in bounded memory. It is safe for concurrent use.
type Excerpt struct {
	// Limit is how many bytes are kept.
	Limit int

	mu         sync.Mutex
	head, tail []byte
	total      int64
}

// Write never fails.
func (e *Excerpt) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.total += int64(len(p))
	// Each end holds a few bytes more than it shows, so that String can tell where a character ends.
	room := e.Limit/2 + utf8.UTFMax
	taken := min(len(p), room-len(e.head))
	e.head = append(e.head, p[:taken]...)
	e.tail = append(e.tail, p[max(taken, len(p)-room):]...)
	if len(e.tail) > 2*room {
		e.tail = append(e.tail[:0], e.tail[len(e.tail)-room:]...)
	}
	return len(p), nil
}

// String returns valid UTF-8.
func (e *Excerpt) String() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	kept := string(e.head) + string(e.tail)
	if e.total > int64(e.Limit) {
		kept = joinEnds(Head(kept, e.Limit/2), Tail(kept, e.Limit-e.Limit/2), e.total)
	}
	return strings.ToValidUTF8(kept, string(utf8.RuneError))
}

// Show is String for the output of a command, which is cut alike however the command ended.
func (e *Excerpt) Show(bool) string { return e.String() }
