package interpreter

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dlclark/regexp2/v2"
	"go.starlark.net/starlark"
)

// Python's flags.
const (
	ignoreCase = 2
	multiline  = 8
	dotAll     = 16
	verbose    = 64
	asciiOnly  = 256
)

// pattern is the engine under modules/re.star. It backtracks, as Python's does, so it has look-arounds and back-references.
type pattern struct {
	source  string // in regexp2's syntax
	options regexp2.RegexOptions
	// forms are the source between anchors, compiled on first use.
	forms map[[2]string]*regexp2.Regexp

	// The last subject is kept, since a scanner asks for match after match in one text.
	subject string
	runes   []rune
	offsets []int // of each rune in bytes, and of the end
}

// compileRegexp is _regexp(source, flags). It returns an object with groups, names and find.
func compileRegexp(c call) (starlark.Value, error) {
	var source string
	var flags int
	if err := c.unpack("pattern", &source, "flags", &flags); err != nil {
		return nil, err
	}
	p := &pattern{forms: map[[2]string]*regexp2.Regexp{}, offsets: []int{0}}
	source, flags = leadingFlags(source, flags)
	for flag, option := range map[int]regexp2.RegexOptions{
		ignoreCase: regexp2.IgnoreCase, multiline: regexp2.Multiline, dotAll: regexp2.Singleline,
	} {
		if flags&flag != 0 {
			p.options |= option
		}
	}
	t := translation{rest: source, flags: flags, names: starlark.NewDict(0)}
	p.source = t.run()
	if _, err := p.form("", ""); err != nil {
		return nil, fmt.Errorf("bad regular expression: %w", err)
	}
	return object("regexp", starlark.StringDict{"groups": starlark.MakeInt(t.groups), "names": t.names, "find": builtin("find", p.find)}), nil
}

// leadingFlags moves flags such as (?ix) out of the source.
func leadingFlags(source string, flags int) (string, int) {
	letters, rest, closed := strings.Cut(strings.TrimPrefix(source, "(?"), ")")
	if !strings.HasPrefix(source, "(?") || !closed || strings.Trim(letters, "aimsux") != "" {
		return source, flags
	}
	for _, letter := range letters {
		flags |= map[rune]int{'a': asciiOnly, 'i': ignoreCase, 'm': multiline, 's': dotAll, 'x': verbose}[letter]
	}
	return rest, flags
}

func (p *pattern) form(before, after string) (form *regexp2.Regexp, err error) {
	key, source := [2]string{before, after}, p.source
	if before != "" {
		source = before + "(?:" + source + ")" + after
	}
	form = p.forms[key]
	if form == nil {
		form, err = regexp2.Compile(source, p.options)
		p.forms[key] = form
	}
	return form, err
}

// find is find(text, start, limit, before, after). It returns up to limit matches, or all for 0.
// Each is a tuple of every group's start and end, in bytes as Starlark indexes strings, or -1.
func (p *pattern) find(c call) (starlark.Value, error) {
	var text, before, after string
	var start, limit int
	if err := c.unpack("string", &text, "pos", &start, "limit", &limit, "before?", &before, "after?", &after); err != nil {
		return nil, err
	}
	form, err := p.form(before, after)
	if err != nil {
		return nil, err
	}
	if text != p.subject {
		p.subject, p.runes, p.offsets = text, p.runes[:0], p.offsets[:0]
		for offset, r := range text {
			p.runes, p.offsets = append(p.runes, r), append(p.offsets, offset)
		}
		p.offsets = append(p.offsets, len(text))
	}
	first, _ := slices.BinarySearch(p.offsets, min(start, len(text)))
	var found []starlark.Value
	match, err := form.FindRunesMatchStartingAt(p.runes, first)
	for ; match != nil; match, err = form.FindNextMatch(match) {
		var spans starlark.Tuple
		for _, group := range match.Groups() {
			from, to := -1, -1
			if len(group.Captures) > 0 {
				from, to = p.offsets[group.RuneIndex], p.offsets[group.RuneIndex+group.RuneLength]
			}
			spans = append(spans, starlark.MakeInt(from), starlark.MakeInt(to))
		}
		found = append(found, spans)
		if len(found) == limit {
			break
		}
	}
	return starlark.NewList(found), err
}

// translation turns Python's syntax into regexp2's, which is .NET's.
type translation struct {
	rest    string
	flags   int
	names   *starlark.Dict
	groups  int
	inClass bool
}

func (t *translation) run() string {
	var out strings.Builder
	for t.rest != "" {
		out.WriteString(t.next())
	}
	return out.String()
}

func (t *translation) skip(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translation) until(end string) (text string) {
	text, t.rest, _ = strings.Cut(t.rest, end)
	return text
}

func (t *translation) next() string {
	char := t.rest[:1]
	t.rest = t.rest[1:]
	switch {
	case char == `\` && t.rest != "":
		return t.escape()
	case t.inClass && char == "[":
		return `\[`
	case t.inClass:
		t.inClass = char != "]"
	case char == "[":
		t.inClass = true
		if t.skip("^") {
			char += "^"
		}
		if t.skip("]") {
			char += `\]`
		}
	case char == "(":
		return t.group()
	case char == "{" && strings.HasPrefix(t.rest, ",") && strings.HasPrefix(strings.TrimLeft(t.rest[1:], "0123456789"), "}"):
		return "{0"
	case t.flags&verbose != 0 && char == "#":
		t.until("\n")
		return ""
	case t.flags&verbose != 0 && strings.ContainsAny(char, " \t\r\n"):
		return ""
	}
	return char
}

// group numbers named groups among the others, where .NET would put them last.
func (t *translation) group() string {
	switch {
	case t.skip("?P<"):
		t.groups++
		_ = t.names.SetKey(starlark.String(t.until(">")), starlark.MakeInt(t.groups)) // This dict takes any string as a key.
	case t.skip("?P="):
		name := t.until(")")
		if number, found, _ := t.names.Get(starlark.String(name)); found {
			name = number.String()
		}
		return `\k<` + name + ">"
	case !strings.HasPrefix(t.rest, "?"):
		t.groups++
	}
	return "("
}

func (t *translation) escape() string {
	char := t.rest[:1]
	t.rest = t.rest[1:]
	var class string
	if t.flags&asciiOnly != 0 {
		class = map[string]string{"d": "0-9", "w": "0-9A-Za-z_", "s": ` \t-\r`}[strings.ToLower(char)]
	}
	switch lower := char[0] >= 'a'; {
	case char == "Z":
		return `\z`
	case char == "_" || char[0] >= 0x80:
		return char
	case char == "<" || char == "'": // After these, .NET would read a name.
		return char
	case class != "" && lower && t.inClass:
		return class
	case class != "" && lower:
		return "[" + class + "]"
	case class != "" && !t.inClass:
		return "[^" + class + "]"
	}
	return `\` + char
}

// matchObject is a match, on which m[1] means m.group(1).
type matchObject struct {
	starlark.HasAttrs
	session *session
}

func (s *session) makeMatch(c call) (starlark.Value, error) {
	fields, err := makeStruct(c)
	return &matchObject{fields.(starlark.HasAttrs), s}, err
}

func (*matchObject) Type() string { return "match" }

func (m *matchObject) String() string {
	text, _, _ := m.Get(starlark.MakeInt(0))
	return fmt.Sprintf("<match %v>", text)
}

func (m *matchObject) Get(group starlark.Value) (starlark.Value, bool, error) {
	method, _ := m.Attr("group")
	text, err := starlark.Call(m.session.thread(), method, starlark.Tuple{group}, nil)
	return text, err == nil, err
}
