package fold

import (
	"bufio"
	"errors"
	"io"
	"strings"

	"github.com/errand/errand/run/internal/text"
)

const (
	// Output of up to shortBytes is never folded, because one more step to see the rest would cost more than it saves.
	shortBytes = 3000
	// Of a longer line, only the two ends are looked at.
	maxLineBytes = 256 << 10
)

// shortened is what the model is shown of some output.
type shortened struct {
	text  string
	cut   bool // whether more than escapes and redrawn lines is missing
	lines int  // how many line feeds the output had
}

// shorten applies the mildest rule that fits the output.
func (l *Log) shorten(source io.Reader, size int64, failed bool) shortened {
	if size > int64(l.limit) {
		return l.fold(source, l.script == "" || showsData(l.script), failed)
	}
	whole := make([]byte, size)
	n, _ := io.ReadFull(source, whole) // A command may have emptied the file, and then there is less to show.
	raw := string(whole[:n])
	plain := shortened{text: raw, lines: strings.Count(raw, "\n")}
	if len(raw) <= shortBytes && !hasControls(raw) {
		return plain
	}
	data := l.script == "" || showsData(l.script)
	if data && !strings.Contains(raw, "\x1b[") {
		return plain
	}
	var cleaned strings.Builder
	l.eachLine(strings.NewReader(raw), func(line string, _ int) { cleaned.WriteString(line + "\n") })
	// The escapes in a file may be what the model wanted to see, so it is told where they are.
	plain.text, plain.cut = cleaned.String(), data
	if data || cleaned.Len() <= shortBytes {
		return plain
	}
	// Output in which little is folded is probably no report of a build or a test.
	if folded := l.fold(strings.NewReader(raw), false, failed); len(folded.text) < cleaned.Len()*3/4 {
		return folded
	}
	return plain
}

func (l *Log) fold(source io.Reader, data, failed bool) shortened {
	f := &folder{limit: l.limit, data: data, given: data && l.script == "", failed: failed,
		shapes: map[uint64]int{}, totals: map[uint64]int{}, columns: map[uint64]*column{}, families: map[uint64]*family{}}
	lines := l.eachLine(source, f.add)
	shown, cut := f.finish()
	return shortened{shown, cut, lines}
}

// eachLine gives visit each line as a terminal would leave it, with its number in the saved file. It returns the number of line feeds.
func (l *Log) eachLine(source io.Reader, visit func(line string, number int)) (feeds int) {
	view := screen{mask: l.place.Mask, emit: visit}
	defer view.flush(0)
	reader := bufio.NewReaderSize(source, 64<<10)
	for {
		piece, err := reader.ReadSlice('\n')
		line := string(piece)
		if errors.Is(err, bufio.ErrBufferFull) {
			long := text.Excerpt{Limit: maxLineBytes}
			for _, _ = long.Write(piece); errors.Is(err, bufio.ErrBufferFull); _, _ = long.Write(piece) {
				piece, err = reader.ReadSlice('\n')
			}
			line = long.String()
		}
		if line != "" {
			view.add(strings.TrimSuffix(line, "\n"), l.shownLines+feeds+1)
		}
		if err != nil {
			return feeds
		}
		feeds++
	}
}
