package outline

import (
	"bytes"
	"context"
)

// Skim is Parse for a caller that needs only the imports, and each symbol's name and first line.
// It spares the parser the bodies of Python functions, which are most of its slowest language.
func Skim(ctx context.Context, path string, source []byte) Outline {
	if LanguageOf(path) == Python {
		source = withoutBodies(source)
	}
	return Parse(ctx, path, source)
}

// withoutBodies empties each function but for its imports, and keeps all other lines where they are.
func withoutBodies(source []byte) (out []byte) {
	function := -1    // This is the indentation of the enclosing def.
	var margin []byte // This is the indentation of its body.
	for len(source) > 0 {
		statement := source[:statementLength(source)]
		source = source[len(statement):]
		code := bytes.TrimLeft(statement, " \t")
		indent := len(statement) - len(code)
		starts := func(word string) bool { return bytes.HasPrefix(code, []byte(word)) }
		switch {
		case len(bytes.TrimSpace(code)) == 0 || starts("#"):
			out = append(out, '\n')
		case function < 0 || indent <= function:
			out, function, margin = append(out, statement...), -1, nil
			if starts("def ") || starts("async def ") {
				function = indent
			}
		default:
			first := margin == nil
			if first {
				margin = statement[:indent]
			}
			if starts("import ") || starts("from ") {
				out = append(append(out, margin...), code...)
				continue
			}
			if first {
				out = append(append(out, margin...), "pass"...)
			}
			out = append(out, bytes.Repeat([]byte{'\n'}, bytes.Count(code, []byte{'\n'}))...)
		}
	}
	return out
}

// statementLength measures a logical line, which brackets, strings and backslashes can prolong.
func statementLength(source []byte) int {
	depth := 0
	for i := 0; i < len(source); i++ {
		switch source[i] {
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			depth--
		case '\\':
			i += escapedLength(source[i+1:])
		case '#':
			for i+1 < len(source) && source[i+1] != '\n' {
				i++
			}
		case '"', '\'':
			i += stringLength(source[i:]) - 1
		case '\n':
			if depth <= 0 {
				return i + 1
			}
		}
	}
	return len(source)
}

func stringLength(source []byte) int {
	quote := source[:1]
	if len(source) > 2 && source[1] == source[0] && source[2] == source[0] {
		quote = source[:3]
	}
	for i := len(quote); i < len(source); i++ {
		switch c := source[i]; {
		case c == '\\':
			i += escapedLength(source[i+1:])
		case c == '\n' && len(quote) == 1:
			return i
		case c == quote[0] && bytes.HasPrefix(source[i:], quote):
			return i + len(quote)
		}
	}
	return len(source)
}

func escapedLength(rest []byte) int {
	if bytes.HasPrefix(rest, []byte("\r\n")) {
		return 2
	}
	return 1
}
