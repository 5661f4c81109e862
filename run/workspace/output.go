package workspace

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

// excerpt keeps the head and the tail of a stream in bounded memory.
type excerpt struct {
	mu         sync.Mutex
	limit      int
	head, tail []byte
	total      int64
}

func (e *excerpt) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.total += int64(len(p))
	taken := min(len(p), e.limit/2-len(e.head))
	e.head = append(e.head, p[:taken]...)
	room := e.limit - e.limit/2
	e.tail = append(e.tail, p[max(taken, len(p)-room):]...)
	if len(e.tail) > 2*room {
		e.tail = append(e.tail[:0], e.tail[len(e.tail)-room:]...)
	}
	return len(p), nil
}

// String returns valid UTF-8 that says how much is left out.
func (e *excerpt) String() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	head, tail := string(e.head), string(e.tail[max(0, len(e.tail)-(e.limit-e.limit/2)):])
	if e.total > int64(len(head)+len(tail)) {
		// Cut at the ends of lines where that costs little.
		if end := strings.LastIndexByte(head, '\n'); end > len(head)*3/4 {
			head = head[:end]
		}
		if start := strings.IndexByte(tail, '\n'); start >= 0 && start < len(tail)/4 {
			tail = tail[start+1:]
		}
		head += fmt.Sprintf("\n[... %d of %d bytes cut ...]\n", e.total-int64(len(head)+len(tail)), e.total)
	}
	return strings.ToValidUTF8(head+tail, string(utf8.RuneError))
}

// linger is how long output is still taken after a command has ended, from children that hold its pipe.
const linger = 20 * time.Millisecond

// pump copies what a command writes to a pipe.
type pump struct {
	source, sink *os.File // the command gets sink
	done         chan struct{}
}

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// newPump starts to copy. A writer that fails does not stop the command.
func newPump(to io.Writer) (*pump, error) {
	source, sink, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p := &pump{source, sink, make(chan struct{})}
	go func() {
		defer source.Close()
		buffer := buffers.Get().(*[64 << 10]byte)
		defer buffers.Put(buffer)
		n, err := source.Read(buffer[:])
		for ; err == nil; n, err = source.Read(buffer[:]) {
			_, _ = to.Write(buffer[:n])
		}
		held := errors.Is(err, os.ErrDeadlineExceeded)
		// On a busy machine the deadline can pass with the command's last words still in the pipe, which holds 1 MiB at most.
		for left := 1 << 20; held && left > 0; left -= n {
			if n = readReady(source, buffer[:]); n == 0 {
				break
			}
			_, _ = to.Write(buffer[:n])
		}
		close(p.done)
		if held && source.SetReadDeadline(time.Time{}) == nil {
			_, _ = io.Copy(io.Discard, source) // a background server would die of a closed pipe
		}
	}()
	return p, nil
}

// finish waits for the output of a command that has ended.
func (p *pump) finish() {
	p.sink.Close()
	if err := p.source.SetReadDeadline(time.Now().Add(linger)); errors.Is(err, os.ErrNoDeadline) {
		defer time.AfterFunc(time.Second, func() { p.source.Close() }).Stop()
	}
	<-p.done
}
