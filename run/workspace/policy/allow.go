package policy

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/errand/errand/run/internal/shell"

	"github.com/errand/errand/schemas"
)

// maxJudged bounds a script that is matched against allowed commands, and with it the depth of the parser's recursion.
const maxJudged = 64 << 10

// parseAllowed returns the leading words of each allowed command.
func parseAllowed(rules []string) (allowed [][]string, err error) {
	for _, rule := range rules {
		calls, plain := simpleCommands(strings.TrimSuffix(strings.TrimSpace(rule), " *"))
		if !plain || len(calls) != 1 {
			return nil, schemas.Setup("bad_flag", "--allow-command %q is not one plain command", rule).
				Fix("give the leading words of a command, such as 'go test', and repeat the flag for each command")
		}
		allowed = append(allowed, calls[0])
	}
	return allowed, nil
}

// simpleCommands returns the words of each command in a script. plain is false unless the script holds only commands of
// literal words, joined by ; && || | or new lines, with no redirect but 2>&1 and its like, or to /dev/null.
func simpleCommands(script string) (calls [][]string, plain bool) {
	// The parser reads a carriage return as a space, and bash does not.
	if len(script) > maxJudged || strings.ContainsAny(script, "\r\x00") {
		return nil, false
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, false
	}
	plain = true
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case nil, *syntax.File, *syntax.BinaryCmd, *syntax.Word, *syntax.Lit:
		case *syntax.Stmt:
			plain = plain && node.Cmd != nil && !node.Background && !node.Coprocess
		case *syntax.SglQuoted:
			plain = plain && !node.Dollar
		case *syntax.DblQuoted:
			plain = plain && !node.Dollar
		case *syntax.Redirect:
			plain = plain && harmless(node)
		case *syntax.CallExpr:
			call := make([]string, len(node.Args))
			for i, word := range node.Args {
				call[i] = literal(word.Parts)
			}
			calls = append(calls, call)
		default:
			plain = false
		}
		return plain
	})
	// The parser and bash also disagree on whether a backslash continues a comment.
	return calls, plain && len(calls) > 0 && (!strings.Contains(script, "#") || !strings.Contains(script, "\\\n"))
}

func harmless(r *syntax.Redirect) bool {
	if r.N != nil && r.N.Value != "1" && r.N.Value != "2" {
		return false
	}
	target := r.Word.Lit()
	return r.Op == syntax.DplOut && (target == "1" || target == "2") || r.Op == syntax.RdrOut && target == "/dev/null"
}

// literal returns a word without its quotes. Backslashes stay, so an escaped word matches only a rule spelled the same way.
func literal(parts []syntax.WordPart) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(part.Value)
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(literal(part.Parts))
		}
	}
	return text.String()
}

// Allows reports whether a script consists of allowed commands and nothing else.
func (p *Policy) Allows(script string) bool {
	if len(p.allowed) == 0 {
		return false
	}
	calls, plain := simpleCommands(script)
	return plain && !slices.ContainsFunc(calls, func(call []string) bool {
		return !slices.ContainsFunc(p.allowed, func(rule []string) bool {
			return len(call) >= len(rule) && slices.Equal(call[:len(rule)], rule)
		})
	})
}

// AllowFlags returns the --allow-command flags that would allow a script, or "" if none could.
func AllowFlags(script string) string {
	calls, plain := simpleCommands(script)
	if !plain {
		return ""
	}
	var flags []string
	for _, call := range calls {
		if flag := "--allow-command " + Quote(Quote(call[:min(2, len(call))]...)); !slices.Contains(flags, flag) {
			flags = append(flags, flag)
		}
	}
	return strings.Join(flags, " ")
}

// Quote writes words so that a shell reads them back unchanged.
func Quote(words ...string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		quoted[i] = shell.Quote(word)
	}
	return strings.Join(quoted, " ")
}
