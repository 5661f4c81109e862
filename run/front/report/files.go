package report

import (
	"cmp"
	"html"
	"html/template"
	"slices"
	"strings"

	"github.com/alecthomas/chroma/v2"

	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

// These keep a page quick to write and to open. The page says what they leave out.
const (
	maxFiles        = 2000
	maxPageLines    = 50_000
	maxFileLines    = 2000
	maxLineBytes    = 1000
	unfoldedLines   = 1500 // files start folded once this many lines are on show
	lookBehindLines = 200  // read before a hunk, which may start inside a comment or a string
)

type fileView struct {
	schemas.Change
	Notes []string
	Hunks []hunkView
	Open  bool
}

type hunkView struct {
	Header string
	Blocks []block
}

// block is a run of unchanged lines, or of removed lines and those that replace them.
type block struct {
	Changed  bool
	Old, New []lineView
}

type lineView struct {
	Number int
	Code   template.HTML
	NoEnd  bool
	// Survivors describe the faults that were planted in the line and that no test noticed.
	Survivors []string

	text  string
	spans []span
}

type fileRenderer struct {
	mask        func(string) string
	highlighter *highlighter
	lookBehind  int
	shown       int
}

// fileViews shows the Set's files, or without a Set just names the listed ones. In all, a rename is one change.
func fileViews(listed []schemas.Change, set *changes.Set, mask func(string) string) (views []fileView, all []schemas.Change) {
	if set == nil || len(set.Files) == 0 {
		for _, change := range listed[:min(len(listed), maxFiles)] {
			views = append(views, fileView{Change: change, Notes: []string{"the content was not kept"}})
		}
		return views, listed
	}
	files := withRenames(set.Files)
	all = listed
	if len(files) < len(set.Files) {
		renamed := &changes.Set{}
		for _, file := range files {
			renamed.Files = append(renamed.Files, file.File)
		}
		all = renamed.List()
	}
	files = files[:min(len(files), maxFiles)]
	r := &fileRenderer{mask: mask, highlighter: newHighlighter(), lookBehind: min(lookBehindLines, 5000/len(files))}
	for i, file := range files {
		// One long file must leave a few lines for each of those after it.
		views = append(views, r.file(file, min(maxFileLines, maxPageLines-r.shown-20*(len(files)-i-1))))
	}
	return views, all
}

func (r *fileRenderer) file(file shownFile, room int) fileView {
	before, after, err := file.Texts()
	change := schemas.Change{Path: file.name(), Action: file.action()}
	view := fileView{Change: change, Notes: notes(file.File, err), Open: r.shown < unfoldedLines}
	diff := changes.Compare(before, after)
	view.AddedLines, view.RemovedLines = diff.Added, diff.Removed
	// Whole texts are masked, since a secret may span lines.
	if old, now := r.mask(before), r.mask(after); old != before || now != after {
		before, after, diff = old, now, changes.Compare(old, now)
		view.Notes = append(view.Notes, "secret values are masked")
	}
	crlf := allCRLF(before) && allCRLF(after)
	old, now := side{rest: before, crlf: crlf}, side{rest: after, crlf: crlf}
	lexer, unseen := r.highlighter.lexer(file.Path), diff.Added+diff.Removed
	for hunk := range diff.Hunks() {
		if room <= 0 {
			break
		}
		lines := hunk.Lines[:min(len(hunk.Lines), room)]
		room, r.shown = room-len(lines), r.shown+len(lines)
		removed, added := tally(lines, '-'), tally(lines, '+')
		unseen -= removed + added
		view.Hunks = append(view.Hunks, hunkView{hunk.Header(), blocks(lines,
			r.read(&old, lexer, hunk.OldSkipped, len(lines)-added, isLink(file.File)),
			r.read(&now, lexer, hunk.NewSkipped, len(lines)-removed, isLink(file.File)))})
	}
	if unseen > 0 {
		view.Notes = append(view.Notes, count(unseen, "more changed line")+" not shown; --diff writes the whole patch")
	}
	return view
}

func tally(lines []changes.Line, op byte) (n int) {
	for _, line := range lines {
		if line.Op == op {
			n++
		}
	}
	return n
}

// side is a text that is read from start to end.
type side struct {
	rest string
	at   int
	crlf bool
}

// read returns n lines of a side, after the first skipped, in colour.
func (r *fileRenderer) read(s *side, lexer chroma.Lexer, skipped, n int, link bool) []lineView {
	var views []lineView
	var texts []string
	for line := range strings.Lines(s.rest) {
		if s.at == skipped+n {
			break
		}
		if s.at++; s.at > skipped-r.lookBehind {
			shown := visible(text.Clip(withoutEnding(line, s.crlf), maxLineBytes))
			texts = append(texts, shown)
			views = append(views, lineView{Number: s.at, text: shown, NoEnd: !link && !strings.HasSuffix(line, "\n")})
		}
		s.rest = s.rest[len(line):]
	}
	for i, spans := range r.highlighter.colour(lexer, texts) {
		views[i].spans = spans
	}
	return views[len(views)-n:]
}

func blocks(lines []changes.Line, old, now []lineView) (all []block) {
	for len(lines) > 0 {
		changed := lines[0].Op != ' '
		n := slices.IndexFunc(lines, func(line changes.Line) bool { return (line.Op != ' ') != changed })
		run := lines[:cmp.Or(max(n, 0), len(lines))]
		b := block{changed, old[:len(run)-tally(run, '+')], now[:len(run)-tally(run, '-')]}
		lines, old, now = lines[len(run):], old[len(b.Old):], now[len(b.New):]
		b.render()
		all = append(all, b)
	}
	return all
}

// render marks what differs within lines that replace each other one for one.
func (b block) render() {
	for _, sides := range [][2][]lineView{{b.Old, b.New}, {b.New, b.Old}} {
		for i := range sides[0] {
			line, from, to := &sides[0][i], 0, 0
			if b.Changed && len(b.Old) == len(b.New) {
				from, to = differingPart(line.text, sides[1][i].text)
			}
			line.Code = markup(line.spans, from, to)
		}
	}
}

// differingPart returns nothing if the lines have little in common.
func differingPart(line, other string) (from, to int) {
	shared, tail := min(len(line), len(other)), 0
	for from < shared && line[from] == other[from] {
		from++
	}
	for from+tail < shared && line[len(line)-1-tail] == other[len(other)-1-tail] {
		tail++
	}
	if 3*(from+tail) < max(len(line), len(other)) {
		return 0, 0
	}
	return len(text.Head(line, from)), len(line) - len(text.Tail(line, tail))
}

// markup is the one place where a file's text becomes HTML.
func markup(spans []span, from, to int) template.HTML {
	var out strings.Builder
	for _, s := range spans {
		start, end := max(0, min(from, len(s.text))), max(0, min(to, len(s.text)))
		code := html.EscapeString(s.text)
		if start < end {
			code = html.EscapeString(s.text[:start]) + "<mark>" + html.EscapeString(s.text[start:end]) + "</mark>" + html.EscapeString(s.text[end:])
		}
		if s.class != "" {
			code = `<span class="` + s.class + `">` + code + "</span>"
		}
		out.WriteString(code)
		from, to = from-len(s.text), to-len(s.text)
	}
	return template.HTML(out.String())
}
