package outline

/*
void ts_set_allocator(void *, void *, void *, void *);
*/
import "C"

import (
	"context"
	"sync"
	"time"

	sitter "github.com/tree-sitter/go-tree-sitter"
	java "github.com/tree-sitter/tree-sitter-java/bindings/go"
	python "github.com/tree-sitter/tree-sitter-python/bindings/go"
	rust "github.com/tree-sitter/tree-sitter-rust/bindings/go"
	typescript "github.com/tree-sitter/tree-sitter-typescript/bindings/go"
)

const (
	// Recovery from errors can take very long on a file that is not what its name says.
	parseTimeout = 5 * time.Second
	// The binding copies whatever it is handed at each read, and keeps the copy until the parse ends.
	readBytes = 8 << 10
)

// The binding routes every C allocation through a call back into Go, which about doubles
// the time of a parse. Both ways end in malloc, so switching is safe at any time.
var useMalloc sync.Once

func grammarFor(path string) *sitter.Language {
	switch Extension(path) {
	case ".py", ".pyi":
		return sitter.NewLanguage(python.Language())
	case ".java":
		return sitter.NewLanguage(java.Language())
	case ".rs":
		return sitter.NewLanguage(rust.Language())
	case ".ts", ".mts", ".cts":
		return sitter.NewLanguage(typescript.LanguageTypescript())
	}
	return sitter.NewLanguage(typescript.LanguageTSX())
}

// Tree returns a tree that the caller closes, or nil if time ran out.
func Tree(ctx context.Context, path string, source []byte) *sitter.Tree {
	useMalloc.Do(func() { C.ts_set_allocator(nil, nil, nil, nil) })
	parser := sitter.NewParser()
	defer parser.Close()
	if ctx.Err() != nil || parser.SetLanguage(grammarFor(path)) != nil {
		return nil
	}
	// The progress callback that replaces this leaks on each parse in the binding.
	parser.SetTimeoutMicros(uint64(parseTimeout.Microseconds())) //nolint:staticcheck // see above
	return parser.ParseWithOptions(func(offset int, _ sitter.Point) []byte {
		if ctx.Err() != nil {
			return nil
		}
		return source[min(offset, len(source)):min(offset+readBytes, len(source))]
	}, nil, nil)
}

// Children returns a node's named children. Asking for each by its number would take quadratic time.
func Children(node *sitter.Node) []sitter.Node {
	cursor := node.Walk()
	defer cursor.Close()
	return node.NamedChildren(cursor)
}
