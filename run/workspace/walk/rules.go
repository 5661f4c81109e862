package walk

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	ignoreFile    = ".gitignore"
	maxRulesBytes = 16 << 20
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
		for i := len(s.rules) - 1; i >= 0; i-- {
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
	return &ruleSet{withSeparator(dir), rules, s}
}

func parseRule(line string) (r rule, ok bool) {
	trimmed := strings.TrimRight(line, " ")
	if backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`)); backslashes%2 == 1 && trimmed != line {
		trimmed += " "
	}
	if strings.HasPrefix(trimmed, "#") {
		return r, false
	}
	line, r.negated = strings.CutPrefix(trimmed, "!")
	line, r.dirOnly = strings.CutSuffix(line, "/")
	r.anchored = strings.Contains(line, "/")
	segments := strings.Split(strings.TrimPrefix(line, "/"), "/")
	for i, segment := range segments {
		segments[i] = translate(segment)
	}
	segments = slices.CompactFunc(segments, func(a, b string) bool { return a == "**" && b == "**" })
	if segments[len(segments)-1] == "**" {
		segments = append(segments, "*") // git's dir/** is what is inside dir, not dir itself
	}
	r.glob = strings.Join(segments, "/")
	r.prefix = r.glob[:strings.IndexAny(r.glob+"*", `*?[\`)]
	r.suffix = strings.TrimPrefix(r.glob[strings.LastIndexAny(r.glob, `*?]\`)+1:], "/")
	return r, r.glob != "" && doublestar.ValidatePattern(r.glob)
}

// translate rewrites one path segment of a git pattern for doublestar, which has braces and lacks named classes.
func translate(segment string) string {
	if len(segment) > 1 && strings.Trim(segment, "*") == "" {
		return "**"
	}
	if !strings.ContainsAny(segment, "{}[") && !strings.Contains(segment, "***") {
		return segment
	}
	return strings.NewReplacer(
		`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, `\[`, `\[`, `\*`, `\*`, `{`, `\{`, `}`, `\}`, `***`, `*`, `[]`, `[\]`, `[!]`, `[!\]`,
		"[:alnum:]", "a-zA-Z0-9", "[:alpha:]", "a-zA-Z", "[:digit:]", "0-9", "[:lower:]", "a-z", "[:upper:]", "A-Z",
		"[:xdigit:]", "0-9a-fA-F", "[:space:]", " \t-\r", "[:blank:]", " \t",
	).Replace(segment)
}

// readText returns a regular file's text, and "" for anything else: a pipe would never end.
func readText(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxRulesBytes {
		return ""
	}
	data, _ := os.ReadFile(path)
	return strings.TrimPrefix(string(data), "\uFEFF")
}
