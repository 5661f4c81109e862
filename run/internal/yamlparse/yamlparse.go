// Package yamlparse parses YAML within limits, because the parser takes quadratic time on some input.
package yamlparse

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"

	"github.com/errand/errand/schemas"
)

// maxTokens is about 8,000 keys.
const maxTokens = 25_000

// The errors for text that is past a limit, and may well be valid.
var (
	ErrTooDeep = fmt.Errorf("nested more than %d levels deep", schemas.MaxNesting)
	ErrTooLong = errors.New("too many keys and items; the limit is about 8,000")
)

// Parse returns the syntax tree of text. A syntax error is a yaml.Error.
func Parse(text []byte, options ...parser.Option) (*ast.File, error) {
	if Nesting(text) > schemas.MaxNesting {
		return nil, ErrTooDeep
	}
	// The lexer is slow on a long list in brackets, so commas are counted before it runs.
	if bytes.Count(text, []byte(",")) > 4*maxTokens {
		return nil, ErrTooLong
	}
	tokens := lexer.Tokenize(strings.ReplaceAll(string(text), "\r\n", "\n"))
	if len(tokens) > maxTokens {
		return nil, ErrTooLong
	}
	return parser.Parse(tokens, 0, options...)
}

// Nesting returns the greatest depth of the brackets, and of the dashes in a row, in YAML or JSON text.
func Nesting(text []byte) (deepest int) {
	brackets, dashes := 0, 0
	for i, c := range text {
		switch {
		case c == '[' || c == '{':
			brackets++
		case c == ']' || c == '}':
			brackets = max(0, brackets-1)
		case c == ' ' && i > 0 && (text[i-1] == '-' || text[i-1] == '?'):
			dashes++
		case c == '\n':
			dashes = 0
		}
		deepest = max(deepest, brackets+dashes)
	}
	return deepest
}
