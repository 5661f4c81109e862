package walk

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/errand/errand/run/internal/files"
)

const (
	ignoreFile    = ".gitignore"
	maxRulesBytes = 16 << 20
	maxRuleBytes  = 4096
)

// ruleSet is one ignore file, and through outer the files that it overrides. nil ignores nothing.
type ruleSet struct {
	base  string // the folder that patterns are relative to, with a final separator
	rules []rule
	outer *ruleSet
}

type rule struct {
	glob     string // in doublestar's syntax
	prefix   string // what any match starts with
	suffix   string // what any match ends with
	negated  bool
	dirOnly  bool
	anchored bool // matches the path below base, not just the name
}

func (s *ruleSet) ignores(abs, name string, isDir bool) bool {
	for ; s != nil; s = s.outer {
		below := filepath.ToSlash(abs[len(s.base):])
		for i := range slices.Backward(s.rules) {
			rule, subject := &s.rules[i], name
			if rule.anchored {
				subject = below
			}
			if (isDir || !rule.dirOnly) && rule.matches(subject) {
				return !rule.negated
			}
		}
	}
	return false
}

func (r *rule) matches(subject string) bool {
	return strings.HasSuffix(subject, r.suffix) && strings.HasPrefix(subject, r.prefix) && doublestar.MatchUnvalidated(r.glob, subject)
}

// withFolder adds a folder's .gitignore, which as in git may not be a link.
func (s *ruleSet) withFolder(dir string) *ruleSet {
	path := filepath.Join(dir, ignoreFile)
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return s
	}
	return s.with(dir, path)
}

func (s *ruleSet) with(dir, path string) *ruleSet {
	var rules []rule
	for line := range strings.Lines(readText(path)) {
		if rule, ok := parseRule(strings.TrimRight(line, "\r\n")); ok {
			rules = append(rules, rule)
		}
	}
	if rules == nil {
		return s
	}
	return &ruleSet{files.WithSeparator(dir), rules, s}
}

func parseRule(line string) (r rule, ok bool) {
	trimmed := strings.TrimRight(line, " ")
	if backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`)); backslashes%2 == 1 && trimmed != line {
		trimmed += " "
	}
	if strings.HasPrefix(trimmed, "#") || len(trimmed) > maxRuleBytes {
		return r, false
	}
	line, r.negated = strings.CutPrefix(trimmed, "!")
	line, r.dirOnly = strings.CutSuffix(line, "/")
	r.anchored = strings.Contains(line, "/")
	segments := strings.Split(translate(strings.TrimPrefix(line, "/")), "/")
	segments = slices.CompactFunc(segments, func(a, b string) bool { return a == "**" && b == "**" })
	if segments[len(segments)-1] == "**" {
		segments = append(segments, "*") // git's dir/** is what is inside dir, not dir itself
	}
	r.glob = strings.Join(segments, "/")
	r.prefix = r.glob[:strings.IndexAny(r.glob+"*", `*?[\`)]
	r.suffix = strings.TrimPrefix(r.glob[strings.LastIndexAny(r.glob, `*?]\`)+1:], "/")
	return r, r.glob != "" && doublestar.ValidatePattern(r.glob)
}

// translate rewrites a git pattern for doublestar, which has braces and reads runs of stars and classes differently.
func translate(pattern string) string {
	var out strings.Builder
	for rest := pattern; rest != ""; {
		piece, size := rest[:1], 1
		switch rest[0] {
		case '\\':
			size = min(2, len(rest))
			piece = rest[:size]
		case '{', '}':
			piece = `\` + piece
		case '*':
			size = len(rest) - len(strings.TrimLeft(rest, "*"))
			before, after := "/"+pattern[:len(pattern)-len(rest)], rest[size:]+"/"
			if size > 1 && strings.HasSuffix(before, "/") && after[0] == '/' {
				piece = "**"
			}
		case '[':
			piece, size = translateClass(rest)
			if size == 0 {
				return "" // as in git, an open bracket matches nothing
			}
		}
		out.WriteString(piece)
		rest = rest[size:]
	}
	return out.String()
}

// translateClass rewrites the class that pattern starts with, and returns its length there, or 0 if it never ends.
func translateClass(pattern string) (class string, size int) {
	named := [...][2]string{
		{"[:alnum:]", "a-zA-Z0-9"}, {"[:alpha:]", "a-zA-Z"}, {"[:digit:]", "0-9"}, {"[:lower:]", "a-z"},
		{"[:upper:]", "A-Z"}, {"[:xdigit:]", "0-9a-fA-F"}, {"[:space:]", " \t-\r"}, {"[:blank:]", " \t"},
	}
	// A class never matches a slash, so one in it becomes NUL, which no name holds.
	class, first := "[", 1
	if strings.HasPrefix(pattern, "[!") || strings.HasPrefix(pattern, "[^") {
		class, first = "[!/", 2
	}
	for i := first; i < len(pattern); i++ {
		name := slices.IndexFunc(named[:], func(pair [2]string) bool { return strings.HasPrefix(pattern[i:], pair[0]) })
		switch c := pattern[i]; {
		case c == ']' && i > first:
			return class + "]", i + 1
		case name >= 0:
			class, i = class+named[name][1], i+len(named[name][0])-1
		case c == '\\' && i+1 < len(pattern):
			class, i = class+strings.Replace(pattern[i:i+2], "/", "\x00", 1), i+1
		case c == ']' || c == '-' && i == first:
			class += `\` + pattern[i:i+1]
		default:
			class += strings.Replace(pattern[i:i+1], "/", "\x00", 1)
		}
	}
	return "", 0
}

func readText(path string) string {
	return strings.TrimPrefix(files.ReadText(path, maxRulesBytes), "\uFEFF")
}
