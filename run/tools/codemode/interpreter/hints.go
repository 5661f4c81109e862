package interpreter

import (
	"regexp"
	"slices"
	"strings"

	"go.starlark.net/syntax"
)

// withHint names the piece of Python that a syntax error in this line comes from, and what to write instead.
func withHint(bad syntax.Error, line string) error {
	for _, known := range [][2]string{
		{`escape`, `a backslash must start a known escape: write a pattern as r"\d", or double the backslash`},
		{`\n\s*assert\b|:\s*assert\b`, `there is no assert: write if not condition: fail("why")`},
		{`^got raise\b`, `there is no raise: call fail("why")`},
		{`^got del\b`, `there is no del: use items.pop(key)`},
		{`^got (import|from)\b`, `there is no import: the modules are ready to use`},
		{`^got (try|except|finally)\b`, `there is no try: catch(f, *args) returns (value, error)`},
		{`^got with\b`, `there is no with: write f = open(...), which needs no closing`},
		{`^got class\b`, `there is no class: use a dict or struct(...)`},
		{`^got (global|nonlocal)\b`, `there is no global or nonlocal: keep the value in a dict or list`},
		{`^got yield\b`, `there is no yield: return a list`},
		{`^got is\b`, `there is no is: use == or !=`},
		{`^got '?\*\*`, `there is no **: use pow(x, y)`},
		{`^got (','|'}'|for), want ':'\n.*\{`, `there are no set literals: write set([1, 2])`},
		{`^got for\b`, `there are no generator expressions: put it in [ ]`},
		{`^got string literal.*\n.*\b[rR]?[fF][rR]?["']`, `there are no f-strings: format with %`},
		{`does not associate`, `comparisons do not chain: write a < b and b < c`},
	} {
		if regexp.MustCompile(known[0]).MatchString(bad.Msg + "\n" + line) {
			bad.Msg += "\n(This is Starlark, where " + known[1] + ".)"
			break
		}
	}
	return bad
}

// undefinedHint explains a name that Python has and scripts lack. It is empty for any other.
func undefinedHint(name string) string {
	const python = "sys io pathlib Path datetime collections Counter defaultdict itertools functools operator random string csv hashlib " +
		"urllib http socket textwrap difflib fnmatch shlex statistics copy typing uuid zipfile tarfile gzip sqlite3 yaml ast platform pprint " +
		"iter next input eval exec exit format id object super vars globals locals callable frozenset bytearray setattr assert " +
		"Exception ValueError RuntimeError __name__ __file__"
	if !slices.Contains(strings.Fields(python), name) {
		return ""
	}
	return " (Python has it, and this Starlark does not. The modules are " + strings.Join(readyModules(), ", ") + ".)"
}
