// Package outline reads one source file: its definitions, its imports and its syntax errors.
package outline

import (
	"context"
	"path/filepath"
	"strings"
)

// MaxBytes is the size of the largest file that is parsed.
const MaxBytes = 4 << 20

// Language is a family of files that can import each other.
type Language string

// The languages. Script is JavaScript and TypeScript.
const (
	Go     Language = "Go"
	Python Language = "Python"
	Script Language = "JavaScript/TypeScript"
	Java   Language = "Java"
	Rust   Language = "Rust"
)

// LanguageOf returns the language of a file, or "".
func LanguageOf(path string) Language {
	switch Extension(path) {
	case ".go":
		return Go
	case ".py", ".pyi":
		return Python
	case ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts":
		return Script
	case ".java":
		return Java
	case ".rs":
		return Rust
	}
	return ""
}

// Extension returns a file's extension in lower case.
func Extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// Outline is what a file defines and imports.
type Outline struct {
	Symbols []Symbol
	// Imports are as the language writes them. Python's "from a import b" is "a.b", and Rust's "mod a;" is "self::a".
	Imports []string
}

// Symbol is a definition outside any function.
type Symbol struct {
	Name          string // with its owners: Class.method
	Start, End    int    // in bytes, with decorators and "export"
	Line, EndLine int
	Signature     string // the first line that names it
}

// Leaf returns the last part of a dotted name.
func Leaf(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

// Parse returns as much of a file's outline as can be read, despite any syntax errors.
func Parse(ctx context.Context, path string, source []byte) Outline {
	language := LanguageOf(path)
	if language == "" || len(source) > MaxBytes {
		return Outline{}
	}
	if language == Go {
		return parseGo(source)
	}
	tree := Tree(ctx, path, source)
	if tree == nil {
		return Outline{}
	}
	defer tree.Close()
	return readTree(language, tree.RootNode(), source)
}

// Find returns the symbols with a name, or failing that those whose name ends with it.
func (o Outline) Find(name string) []Symbol {
	name = strings.NewReplacer("::", ".", "#", ".", "(", "", ")", "", "*", "").Replace(strings.TrimSpace(name))
	var exact, nested []Symbol
	for _, symbol := range o.Symbols {
		if own := strings.ReplaceAll(symbol.Name, "#", "."); own == name {
			exact = append(exact, symbol)
		} else if strings.HasSuffix(own, "."+name) {
			nested = append(nested, symbol)
		}
	}
	if exact != nil {
		return exact
	}
	return nested
}

// Declaration returns the part of a definition that its users depend on: its name, parameters and types, without blanks.
// source is the text that the symbol was read from.
func (s Symbol) Declaration(source []byte) string {
	rest := string(source[s.Start:s.End])
	rest = rest[max(strings.Index(rest, s.Signature), 0):]
	end, value, depth := 0, -1, 0
	for ; end < len(rest); end++ {
		c := rest[end]
		if depth == 0 && (c == '{' || c == '\n' || strings.HasPrefix(rest[end:], "=>") || c == ':' && strings.Contains(s.Signature, "def ")) {
			break
		}
		switch {
		case c == '(' || c == '[':
			depth++
		case c == ')' || c == ']':
			depth--
		case c == '=' && depth == 0 && value < 0:
			value = end
		}
	}
	// A value is no part of a declaration, unless it is a function or a type.
	if value >= 0 && !strings.HasPrefix(rest[end:], "=>") &&
		!strings.Contains(rest[value:end], "func") && !strings.Contains(rest[:value], "type ") {
		end = value
	}
	return strings.ReplaceAll(strings.Join(strings.Fields(rest[:end]), ""), ",)", ")")
}

// signature returns the line of source that holds offset, within the definition from start to end.
func signature(source []byte, start, offset, end int) string {
	const reach = 400 // Minified files have one line.
	for floor := max(start, offset-reach); offset > floor && source[offset-1] != '\n'; {
		offset--
	}
	line, _, _ := strings.Cut(string(source[offset:min(end, offset+2*reach)]), "\n")
	return strings.Trim(line, " \t\r{:")
}
