package fold

import (
	"fmt"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/text"
)

const (
	// minRun is the fewest lines that are replaced by a count.
	minRun = 4
	// Lines of one shape are common once shownAlike of them have been seen. Only minAlikeRun in a row are folded.
	shownAlike  = 3
	minAlikeRun = 12
	// A shape is rare if the commonest has rareShare times as many lines.
	rareShare = 8
	maxShapes = 20_000
	// Common lines are left alone in output of up to alikeBytes.
	alikeBytes = 4000
)

// entry is a line that may be shown, or a gap in place of lines that are not.
type entry struct {
	text    string
	number  int // of its first line in the saved file
	kind    kind
	common  bool // whether its shape has been seen often
	unusual bool // whether it has a shape that has not
	terse   bool // whether it has too few words for a shape, and an outline that has not been seen often
	odd     bool // whether it has a number or a name that nearly all lines of its shape do not
	rare    bool // whether few lines have its shape, compared with the commonest
	heading bool // whether it names a file in a diff
	gap     *gap
}

// gap counts the lines that it stands for.
type gap struct {
	last                            int // the number of its last line
	passed, skipped, progress       int
	repeats, alike, failures, other int
}

// folder takes lines one by one, and holds only a few times its limit.
type folder struct {
	limit int
	// data is true for output that the model asked to see. Lines that look alike are what it consists of, so they are not folded.
	data bool
	// given is true for data that no command picked out, such as piped input. Its look-alike log lines are folded.
	given bool
	// failed is true if the command did.
	failed bool

	// The lines in ahead have had their numbers counted, and wait to be judged.
	ahead     []countedLine
	aheadSize int
	readings  []reading
	columns   map[uint64]*column

	entries []entry
	size    int
	run     int // how many of the last entries are passes, progress or blanks
	shapes  map[uint64]int
	// totals counts the shapes ahead too, and most is its highest count.
	totals   map[uint64]int
	most     int
	families map[uint64]*family
	inDiff   bool
	inTAP    bool
	// hasFailure is true once a line has reported one.
	hasFailure bool
	// Of all the lines that were judged, this many had words and an uncommon shape.
	judged, unusual int
	// This many were terse.
	terse int

	previous string
	repeats  int
	repeated entry // the last of the repeats
}

type countedLine struct {
	text     string
	number   int
	kind     kind
	member   *member // It is nil unless the line looks like a pass or progress.
	shape    uint64
	worded   bool
	framing  bool // It only names or times a test.
	readings []reading
}

func (f *folder) add(line string, number int) {
	shape, worded := shapeOf(line)
	first := len(f.readings)
	f.countNumbers(line, shape)
	f.countNames(line, shape)
	counted := countedLine{text: line, number: number, kind: classify(line), shape: shape, worded: worded, readings: f.readings[first:]}
	if counted.kind != blank && counted.kind < ordinary {
		counted.member = f.join(line, counted.kind)
	} else if worded {
		if len(f.totals) == maxShapes {
			clear(f.totals)
		}
		f.totals[shape]++
		f.most = max(f.most, f.totals[shape])
	}
	f.ahead = append(f.ahead, counted)
	f.aheadSize += len(line) + 1
	if f.aheadSize > aheadBytes {
		f.judgeAhead()
	}
}

func (f *folder) judgeAhead() {
	for i, line := range f.ahead {
		f.inTAP = f.inTAP || !f.data && strings.HasPrefix(line.text, "TAP version ")
		line.framing = f.inTAP && i+1 < len(f.ahead) && framesTAPResult(line.text, f.ahead[i+1].text)
		f.judge(line)
	}
	f.ahead, f.aheadSize, f.readings = f.ahead[:0], 0, f.readings[:0]
}

// compare notes how a line stands out from those before it.
func (f *folder) compare(e *entry, line countedLine) {
	if len(f.shapes) == maxShapes {
		clear(f.shapes)
	}
	shape := line.shape
	if !line.worded {
		shape = outlineOf(line.text)
	}
	f.shapes[shape]++
	e.rare = line.worded && f.totals[shape]*rareShare < f.most
	switch often := f.shapes[shape] > shownAlike; {
	case often:
		e.common = !e.odd && (line.worded || e.kind == failure || f.given && isLogLine(line.text))
	case line.worded:
		e.unusual, f.unusual = true, f.unusual+1
	default:
		e.terse, f.terse = true, f.terse+1
	}
}

func (f *folder) judge(counted countedLine) {
	line, number := counted.text, counted.number
	if line == f.previous && len(f.entries) > 0 {
		if f.repeats++; f.repeats >= minRun {
			f.repeated.number = number
			return
		}
	} else {
		f.endRepeats()
	}
	f.previous = line
	e := entry{text: line, number: number, kind: ordinary, heading: strings.HasPrefix(line, "diff --git ")}
	// The lines of a diff are source, whatever words they hold.
	f.inDiff = e.heading || f.inDiff && f.data
	if !f.inDiff {
		e.kind, f.judged = counted.kind, f.judged+1
		if counted.framing {
			e.kind = progress
		} else if e.odd = hasOddReading(counted.readings, e.kind) || counted.member != nil && counted.member.standsOut(e.kind); e.odd {
			e.kind = max(e.kind, ordinary)
		}
	}
	if e.kind >= ordinary {
		f.endRun(true)
		if !f.inDiff {
			f.compare(&e, counted)
		}
	} else {
		f.run++
	}
	f.hasFailure = f.hasFailure || e.kind == failure
	if len(line) > f.limit {
		e.text = cutLine(line, f.limit)
	}
	f.entries, f.size = append(f.entries, e), f.size+len(e.text)+1
	if f.size > 8*f.limit {
		f.endRun(false)
		f.shrink(f.limit, false)
	}
}

// endRepeats replaces the copies of the last line with their number.
func (f *folder) endRepeats() {
	if f.repeats >= minRun {
		// The first copies were added as lines, and a shrink may have taken some of them since.
		count, first := f.repeats-minRun+1, f.repeated.number-f.repeats+minRun
		for n := len(f.entries); count < f.repeats && n > 1 && f.entries[n-1].text == f.entries[n-2].text && f.entries[n-1].gap == nil; n-- {
			first, count, f.entries, f.run = f.entries[n-1].number, count+1, f.entries[:n-1], max(f.run-1, 0)
		}
		f.endRun(true)
		f.entries = append(f.entries, entry{number: first, gap: &gap{last: f.repeated.number, repeats: count}})
	}
	f.repeats = 0
}

// endRun replaces the passes and progress at the end with their counts. With keepLast, a last line
// of progress stays, because it names the test or file that the next line is about.
func (f *folder) endRun(keepLast bool) {
	start, end := len(f.entries)-f.run, len(f.entries)
	f.run = 0
	if keepLast && end > start && f.entries[end-1].kind == progress {
		end--
	}
	worded := 0
	for _, e := range f.entries[start:end] {
		if e.kind != blank {
			worded++
		}
	}
	continues := start > 0 && start < end && f.entries[start-1].gap != nil && f.entries[start-1].gap.repeats == 0
	if worded >= minRun || continues && worded > 0 {
		for _, e := range f.entries[start:end] {
			f.size -= len(e.text) + 1
		}
		rest := slices.Clone(f.entries[end:])
		f.entries = append(appendGap(f.entries[:start], f.entries[start:end], false), rest...)
	}
}

// appendGap adds a gap for the dropped entries to kept, or widens the one that kept ends with. The two may share an array.
func appendGap(kept, dropped []entry, alike bool) []entry {
	var g *gap
	first := dropped[0].number
	if n := len(kept); n > 0 && kept[n-1].gap != nil && kept[n-1].gap.repeats == 0 {
		g, first, kept = kept[n-1].gap, kept[n-1].number, kept[:n-1]
	} else {
		g = &gap{}
	}
	for _, e := range dropped {
		g.count(e, alike)
	}
	return append(kept, entry{number: first, gap: g})
}

func (g *gap) count(e entry, alike bool) {
	g.last = e.number
	switch inner := e.gap; {
	case inner != nil:
		g.last, g.passed, g.skipped, g.progress = inner.last, g.passed+inner.passed, g.skipped+inner.skipped, g.progress+inner.progress
		g.alike, g.failures, g.other = g.alike+inner.alike, g.failures+inner.failures, g.other+inner.other+inner.repeats
	case e.kind == blank:
	case e.kind == passed:
		g.passed++
	case e.kind == skipped:
		g.skipped++
	case e.kind == progress:
		g.progress++
	case e.kind == failure:
		g.failures++
	case alike:
		g.alike++
	default:
		g.other++
	}
}

func (e entry) String() string {
	g := e.gap
	if g == nil {
		return e.text
	}
	if g.repeats > 0 {
		return fmt.Sprintf("[... the line above, %s more ...]", text.Count(g.repeats, "time"))
	}
	var parts []string
	for _, part := range []struct {
		count int
		what  string
	}{
		{g.failures, "with errors"}, {g.passed, "passing"}, {g.skipped, "skipped"},
		{g.progress, "of progress"}, {g.alike, "like those shown"}, {g.other, "other"},
	} {
		if part.count > 0 {
			parts = append(parts, fmt.Sprint(part.count, " ", part.what))
		}
	}
	if parts == nil {
		parts = []string{"blank"}
	}
	return fmt.Sprintf("[... lines %d-%d: %s ...]", e.number, g.last, strings.Join(parts, ", "))
}

// foldAlike replaces long runs of common lines, but for their last two. A failure is never among them.
// It keeps to the lines that only accepts, since others may be results that the model wanted.
func (f *folder) foldAlike(only func(entry) bool) {
	foldable := func(e entry) bool {
		if e.gap != nil {
			return e.gap.repeats == 0
		}
		return e.kind < ordinary || e.common && e.kind != failure && only(e) && !f.isFinding(e.text)
	}
	kept := f.entries[:0]
	for start, end := 0, 0; start < len(f.entries); start = end {
		lines := 0
		for end = start; end < len(f.entries) && foldable(f.entries[end]); end++ {
			if lines++; f.entries[end].gap != nil {
				lines += f.entries[end].gap.alike
			}
		}
		if lines >= minAlikeRun && end-start > 2 {
			kept, start = appendGap(kept, f.entries[start:end-2], true), end-2
		}
		end = max(end, start+1)
		kept = append(kept, f.entries[start:end]...)
	}
	f.entries, f.size = kept, sizeOf(kept)
}

func (f *folder) finish() (shown string, cut bool) {
	f.judgeAhead()
	f.endRepeats()
	// The last lines usually sum the run up.
	last := f.entries[len(f.entries)-min(f.run, 2):]
	last, f.entries, f.run = slices.Clone(last), f.entries[:len(f.entries)-len(last)], f.run-len(last)
	f.endRun(false)
	f.entries = append(f.entries, last...)
	f.size = sizeOf(f.entries)
	switch {
	case f.size <= alikeBytes:
	case f.given || f.failed && !f.data:
		f.foldAlike(func(e entry) bool { return !e.rare && isLogLine(e.text) && !f.warnsOfFailure(e.text) })
	case !f.data:
		f.foldAlike(func(e entry) bool { return !e.rare && hasLogLevel(e.text) })
	}
	f.shrink(f.limit, true)
	var out strings.Builder
	for _, e := range f.entries {
		out.WriteString(e.String() + "\n")
		cut = cut || e.gap != nil || strings.Contains(e.text, " bytes cut ...]\n")
	}
	return out.String(), cut
}

// gapBytes is about the length of a gap's line.
const gapBytes = 50

func (e entry) size() int {
	if e.gap != nil {
		return gapBytes
	}
	return len(e.text) + 1
}

func sizeOf(entries []entry) (size int) {
	for _, e := range entries {
		size += e.size()
	}
	return size
}
