package sandbox

import (
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/errand/errand/run/internal/text"
)

// linger is how long output is still taken after a command has ended, from children that hold its pipe.
const linger = 20 * time.Millisecond

// pipe carries a command's output. The command gets sink.
type pipe struct{ source, sink *os.File }

func newPipe() (p pipe, err error) {
	p.source, p.sink, err = os.Pipe()
	return p, err
}

func (p pipe) close() {
	p.source.Close()
	p.sink.Close()
}

// pump copies what a command writes to a pipe.
type pump struct {
	pipe
	done chan struct{}
}

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// newPump starts to copy. A writer that fails does not stop the command.
func newPump(from pipe, to io.Writer) *pump {
	p, source := &pump{from, make(chan struct{})}, from.source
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
			n = readReady(source, buffer[:])
			if n == 0 {
				break
			}
			_, _ = to.Write(buffer[:n])
		}
		close(p.done)
		if held && source.SetReadDeadline(time.Time{}) == nil {
			_, _ = io.Copy(io.Discard, source) // a background server would die of a closed pipe
		}
	}()
	return p
}

// finish waits for the output of a command that has ended.
func (p *pump) finish() {
	p.sink.Close()
	if err := p.source.SetReadDeadline(time.Now().Add(linger)); errors.Is(err, os.ErrNoDeadline) {
		defer time.AfterFunc(time.Second, func() { p.source.Close() }).Stop()
	}
	<-p.done
}

// capture takes a command's output: through one pipe, which keeps the order, unless the caller wants the streams apart.
type capture struct {
	kept    Keeper
	pumps   []*pump
	filters []io.Closer
}

func (b *Sandbox) newCapture(c Command, open func() (pipe, error)) (*capture, error) {
	output := &capture{kept: cmp.Or[Keeper](c.Keep, &text.Excerpt{Limit: cmp.Or(max(c.Limit, 0), defaultLimit)})}
	copies := []io.Writer{c.Stdout, c.Stderr}
	if c.Stdout == nil && c.Stderr == nil {
		copies = copies[:1]
	}
	for _, raw := range copies {
		filter := b.masker.DiscoveringWriter(output.kept)
		output.filters = append(output.filters, filter)
		if c.Filter != nil {
			filter = c.Filter(filter)
			output.filters = append(output.filters, filter)
		}
		var to io.Writer = filter
		if raw != nil {
			to = io.MultiWriter(filter, raw)
		}
		p, err := open()
		if err != nil {
			output.finish()
			return nil, err
		}
		output.pumps = append(output.pumps, newPump(p, to))
	}
	return output, nil
}

func (c *capture) finish() {
	for _, p := range c.pumps {
		p.finish()
	}
	for _, filter := range slices.Backward(c.filters) {
		filter.Close()
	}
}
