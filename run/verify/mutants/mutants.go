// Package mutants finds small faults that could be planted in changed lines. It only reads text: the caller runs the check.
package mutants

import (
	"context"
	"fmt"
	"go/format"
	"slices"
	"sort"
	"strings"

	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/internal/outline"
	"github.com/errand/errand/run/internal/text"
)

// The kinds of fault, as a reviewer reads them.
const (
	negated      = "a negated condition"
	boundary     = "a moved boundary"
	operator     = "another operator"
	dropped      = "a dropped statement"
	otherReturn  = "another return value"
	takenBack    = "a change taken back"
	allTakenBack = "all the changes to this file taken back"
)

// Fault is one edit to a file as the work left it.
type Fault struct {
	Path string
	// Line is a changed one, from 1. For lines that were only removed, it is the one after them.
	Line int

	kind string
	span
	with string
	// shown is what a reader is told stands in the span, which is plainer than what the compiler gets.
	shown  string
	source string
}

// span is a part of a text, in bytes.
type span struct{ start, end int }

func (f Fault) String() string {
	const most = 120
	quoted := func(code string) string { return "`" + text.Clip(strings.Join(strings.Fields(code), " "), most) + "`" }
	switch old := f.source[f.start:f.end]; {
	case f.kind == allTakenBack:
		return f.kind
	case strings.TrimSpace(old) == "":
		return fmt.Sprintf("%s: %s put back", f.kind, quoted(f.shown))
	case strings.TrimSpace(f.shown) == "":
		return fmt.Sprintf("%s: %s left out", f.kind, quoted(old))
	default:
		return fmt.Sprintf("%s: %s in place of %s", f.kind, quoted(f.shown), quoted(old))
	}
}

// Plant returns the file with the fault in it, or false if that does not parse.
func (f Fault) Plant(ctx context.Context) ([]byte, bool) {
	planted := []byte(f.source[:f.start] + f.with + f.source[f.end:])
	if outline.LanguageOf(f.Path) == outline.Go { // A check may stop at a file that gofmt would change.
		formatted, err := format.Source(planted)
		return formatted, err == nil
	}
	// A file that our grammar cannot read in full is left to its own compiler.
	return planted, outline.Check(ctx, f.Path, planted) == nil || outline.Check(ctx, f.Path, []byte(f.source)) != nil
}

// scan is what a parser found in one version of a file.
type scan struct {
	source string
	faults []Fault
	// quiet holds what no test is expected to notice: comments, imports, logging and the tests themselves.
	quiet []span
}

func scanOf(ctx context.Context, path, source string) *scan {
	s := &scan{source: source}
	switch language := outline.LanguageOf(path); language {
	case "":
		s.readLines()
	case outline.Go:
		s.readGo()
	default:
		s.readTree(ctx, path, language)
	}
	return s
}

func (s *scan) text(at span) string { return s.source[at.start:at.end] }

func (s *scan) add(kind string, at span, with, shown string) {
	s.faults = append(s.faults, Fault{kind: kind, span: at, with: with, shown: shown, source: s.source})
}

var (
	boundaries = map[string]string{"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
	operators  = map[string]string{"&&": "||", "||": "&&", "and": "or", "or": "and", "+": "-", "-": "+", "*": "+"}
)

// swap offers another operator between two operands.
func (s *scan) swap(left, sign, right span) {
	kind, other := boundary, boundaries[s.text(sign)]
	if other == "" {
		kind, other = operator, operators[s.text(sign)]
	}
	whole := span{left.start, right.end}
	// A sum of strings has no other operator, and so its fault would show nothing about the tests.
	if other == "" || (len(other) == 1 && kind == operator && strings.ContainsAny(s.text(whole), "\"'`")) {
		return
	}
	with := s.source[left.start:sign.start] + other + s.source[sign.end:right.end]
	s.add(kind, whole, with, with)
}

// isClamp reports an if that picks the larger or smaller of two values, where moving the boundary changes nothing.
func isClamp(left, right, body, next string) bool {
	bare := func(code string) string { return strings.Trim(squeezed(code), "{};") }
	left, right, body, next = bare(left), bare(right), bare(body), bare(next)
	return body == left+"="+right || body == right+"="+left ||
		(body == "return"+left && next == "return"+right) || (body == "return"+right && next == "return"+left)
}

func squeezed(code string) string { return strings.Join(strings.Fields(code), "") }

var (
	logging = lazy.Regexp(`^(await\s+|defer\s+)?(` +
		`([\w$]+(\(\))?(\.|::|->))*[_$]*(\w+_|[gks])?` +
		`(?i:log|logger|logging|logrus|zap|console|warnings|tracing|syslog)\s*(\.|::|->|:?=|\()|` +
		`[\w$.]*(Log|Logger)(\(\))?\.|([\w$]+(\(\))?\.)*_?(?i:log_?)?(?i:debug|info|warn|warning|trace|logf)(f|ln)?!?\s*\(|` +
		`(?i:log_(debug|info|warn\w*|error))\b|` +
		`(error|dbg|e?print|e?println)!|(print|println|perror|NSLog)\s*\(|` +
		`fmt\.Print|System\.(out|err)\.|(std::)?(cerr|clog)\b|(sys\.|process\.|\$)stderr\.|` +
		`(fmt\.F|f)print\w*\(\s*(os\.S|s)tderr|(echo|printf) .*>&2)`)
	// A list that is called a log is data.
	collecting = lazy.Regexp(`^[^(]*\.(?i:append|push|add|extend|insert)\(`)
)

func isLogging(statement string) bool {
	return logging().MatchString(statement) && !collecting().MatchString(statement)
}

// loud returns the lines with what is quiet blanked out.
func (s *scan) loud() []string {
	blanked := []byte(s.source)
	for _, at := range s.quiet {
		for i := at.start; i < at.end; i++ {
			if blanked[i] != '\n' {
				blanked[i] = ' '
			}
		}
	}
	return slices.Collect(strings.Lines(string(blanked)))
}

var generated = lazy.Regexp(`(?i)generated\b.*\bdo not (edit|modify)|@generated\b`)

// Find returns the faults for what changed in a source file, in the order in which to try them.
// newTests says that the work came with tests. It is then no mere tidying, and they should notice if it is taken back.
func Find(ctx context.Context, path, before, after string, newTests bool) []Fault {
	if generated().MatchString(text.Head(after, 1000)) {
		return nil
	}
	now := scanOf(ctx, path, after)
	starts := []int{0}
	for line := range strings.Lines(after) {
		starts = append(starts, starts[len(starts)-1]+len(line))
	}
	changed := blocksOf(before, after)
	byLine := map[int][]Fault{}
	for _, fault := range now.faults {
		first, last := sort.SearchInts(starts, fault.start+1)-1, sort.SearchInts(starts, fault.end)-1
		if fault.kind != negated { // A long statement belongs to its first line, but a condition to each of its lines.
			last = first
		}
		if at := sort.Search(len(changed), func(i int) bool { return changed[i].now.end > first }); at < len(changed) {
			if line := max(first, changed[at].now.start); line <= last && line < changed[at].now.end {
				fault.Path, fault.Line = path, line+1
				byLine[line] = append(byLine[line], fault)
			}
		}
	}
	oldLoud, nowLoud := scanOf(ctx, path, before).loud(), now.loud()
	var byBlock [][]Fault
	var whole []Fault
	// Rust's tests would be taken back with the code that holds them.
	mayTakeAllBack := newTests && before != "" && outline.LanguageOf(path) != "" && !strings.Contains(after, "#[test]")
	for _, b := range changed {
		var lines [][]Fault
		first := max(1, min(b.now.start+1, len(nowLoud)))
		for line := b.now.start; line < b.now.end; line++ {
			if faults := byLine[line]; faults != nil {
				turn := len(lines) % len(faults) // Neighbouring lines then start with different kinds.
				lines = append(lines, slices.Concat(faults[turn:], faults[:turn]))
			}
		}
		if whole == nil && mayTakeAllBack && b.altersCode(oldLoud, nowLoud) {
			whole = []Fault{{Path: path, Line: first, kind: allTakenBack, span: span{0, len(after)}, with: before, source: after}}
		}
		if lines == nil && b.isWorthTakingBack(path, oldLoud, nowLoud) && (whole == nil || len(changed) > 1) {
			at := span{starts[b.now.start], starts[b.now.end]}
			lines = [][]Fault{{{Path: path, Line: first, kind: takenBack, span: at, with: b.removed, shown: b.removed, source: after}}}
		}
		byBlock = append(byBlock, Spread(lines))
	}
	return append(whole, Spread(byBlock)...)
}

// Spread takes one fault from each group in turn. It visits the groups far apart, so that the first few faults cover them evenly.
func Spread(groups [][]Fault) (all []Fault) {
	isEmpty := func(group []Fault) bool { return len(group) == 0 }
	groups = slices.DeleteFunc(slices.Clone(groups), isEmpty)
	var ordered [][]Fault
	for ranges := []span{{0, len(groups)}}; len(ranges) > 0; ranges = ranges[1:] {
		if r := ranges[0]; r.start < r.end {
			middle := (r.start + r.end - 1) / 2
			ordered, ranges = append(ordered, groups[middle]), append(ranges, span{r.start, middle}, span{middle + 1, r.end})
		}
	}
	for ; len(ordered) > 0; ordered = slices.DeleteFunc(ordered, isEmpty) {
		for i, group := range ordered {
			all, ordered[i] = append(all, group[0]), group[1:]
		}
	}
	return all
}
