package tools

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/loop"
)

const (
	maxLines     = 2000
	maxLineBytes = 2000
	// heldLineBytes of a long line are masked; so much more than is shown that no secret spans both ends.
	heldLineBytes = 64 << 10
)

// pager numbers the lines of a stream, from first on, within a limit of lines and of bytes.
type pager struct {
	set                *Set
	first, limit, room int
	out                strings.Builder
	last, total        int // the numbers of the last line shown, and of the stream's last
}

func (s *Set) page(source io.Reader, offset, limit int) (loop.Output, error) {
	p := pager{set: s, first: max(offset, 1), limit: min(cmp.Or(limit, maxLines), maxLines), room: maxOutputBytes}
	switch err := p.fill(source); {
	case err != nil:
		return loop.Output{}, err
	case p.total == 0:
		return say("[The file is empty.]")
	case p.first > p.total:
		return loop.Output{}, fmt.Errorf("offset %d is past the end: the file has %s", offset, text.Count(p.total, "line"))
	case p.last < p.total:
		fmt.Fprintf(&p.out, "[Lines %d-%d of %d. Continue with offset=%d.]", p.first, p.last, p.total, p.last+1)
	}
	return loop.Output{Text: strings.TrimSuffix(p.out.String(), "\n")}, nil
}

func (p *pager) fill(source io.Reader) error {
	lines := bufio.NewReaderSize(source, heldLineBytes)
	for full := false; ; {
		start, err := lines.ReadSlice('\n')
		size, line := len(start), ""
		wanted := !full && p.total+1 >= p.first
		if wanted {
			line = p.set.show(string(bytes.TrimSuffix(bytes.TrimSuffix(start, []byte{'\n'}), []byte{'\r'})))
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			start, err = lines.ReadSlice('\n')
			size += len(start)
		}
		if size > 0 {
			p.total++
			full = full || wanted && !p.add(line, size)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// add shows the line just read, and reports whether there is room for more.
func (p *pager) add(line string, size int) bool {
	if p.limit == 1 && len(line) > maxOutputBytes {
		line = text.Head(line, maxOutputBytes) +
			fmt.Sprintf("… [cut; the line has %d bytes. For more use grep, or in bash: sed -n %dp FILE | cut -b FROM-TO]", size, p.total)
	} else if p.limit > 1 && len(line) > maxLineBytes {
		line = text.Head(line, maxLineBytes) + fmt.Sprintf("… [cut; the line has %d bytes. For more use offset=%d, limit=1]", size, p.total)
	}
	if p.out.Len() > 0 && p.out.Len()+len(line) > p.room {
		return false
	}
	fmt.Fprintf(&p.out, "%d\t%s\n", p.total, line)
	p.last = p.total
	return p.last-p.first+1 < p.limit
}
