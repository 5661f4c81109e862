package outline

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	sitter "github.com/tree-sitter/go-tree-sitter"
)

// Problem is the first syntax error in a file.
type Problem struct {
	Line    int
	Message string
	// Certain is false when a gap in our grammar could be the cause.
	Certain bool
	// Dialect marks JavaScript with JSX or Flow types, which node cannot judge.
	Dialect bool
}

func (p *Problem) String() string { return fmt.Sprintf("line %d: %s", p.Line, p.Message) }

// Check returns the first syntax error in a source, JSON or YAML file, or nil.
func Check(ctx context.Context, path string, source []byte) *Problem {
	switch language, extension := LanguageOf(path), Extension(path); {
	case len(source) > MaxBytes:
	case language == Go:
		return checkGo(source)
	case language != "":
		return checkTree(ctx, path, source)
	case extension == ".json" || extension == ".jsonc":
		return checkJSON(path, source)
	case extension == ".ipynb":
		return checkStrictJSON(source)
	case extension == ".yaml" || extension == ".yml":
		return checkYAML(source)
	}
	return nil
}

func lineAt(source []byte, offset int) int {
	return bytes.Count(source[:max(min(offset, len(source)-1), 0)], []byte{'\n'}) + 1
}

func checkTree(ctx context.Context, path string, source []byte) *Problem {
	tree := Tree(ctx, path, source)
	if tree == nil {
		return nil
	}
	defer tree.Close()
	root := tree.RootNode()
	if ctx.Err() != nil {
		return nil
	}
	if !root.HasError() {
		if LanguageOf(path) == Python {
			return checkLayout(root, source, 0)
		}
		return nil
	}
	node := firstError(root)
	problem := problemAt(node, "unexpected or incomplete code")
	if node.IsMissing() {
		problem.Message = fmt.Sprintf("missing %q", node.Kind())
	}
	problem.Dialect = LanguageOf(path) == Script && (bytes.Contains(source, []byte("@flow")) || hasJSX(root))
	return problem
}

func problemAt(node *sitter.Node, message string) *Problem {
	return &Problem{Line: int(node.StartPosition().Row) + 1, Message: message}
}

// firstError returns the innermost node along the way to the first error.
func firstError(root *sitter.Node) *sitter.Node {
	cursor, node := root.Walk(), root
	defer cursor.Close()
	for more := cursor.GotoFirstChild(); more; {
		if child := cursor.Node(); child.HasError() {
			node, more = child, cursor.GotoFirstChild()
		} else {
			more = cursor.GotoNextSibling()
		}
	}
	return node
}

func hasJSX(root *sitter.Node) bool {
	cursor := root.Walk()
	defer cursor.Close()
	for !strings.HasPrefix(cursor.Node().Kind(), "jsx_") {
		for moved := cursor.GotoFirstChild(); !moved; {
			moved = cursor.GotoNextSibling()
			if !moved && !cursor.GotoParent() {
				return false
			}
		}
	}
	return true
}

// checkLayout finds what Python rejects and its grammar lets through, mostly wrong indentation.
func checkLayout(parent *sitter.Node, source []byte, depth int) *Problem {
	kind := parent.Kind()
	margin, aligned, statements := "", kind == "module", 0
	for _, node := range Children(parent) {
		if node.IsExtra() || depth > 4*maxDepth {
			continue
		}
		statements++
		own := node.Kind()
		indent, startsLine := indentBefore(&node, source)
		switch isClause := strings.HasSuffix(own, "_clause") && own != "case_clause" && own != "with_clause"; {
		case own == "print_statement" || own == "exec_statement":
			return problemAt(&node, "missing parentheses in a call")
		case isClause || own == "decorator" || kind == "decorated_definition":
			margin, aligned = indentBefore(parent, source)
		case kind != "module" && kind != "block":
			startsLine = false
		}
		if startsLine && aligned && indent != margin {
			return problemAt(&node, "unexpected indentation")
		} else if startsLine {
			margin, aligned = indent, true
		}
		if holdsStatements(own) {
			if problem := checkLayout(&node, source, depth+1); problem != nil {
				return problem
			}
		}
	}
	switch {
	case kind == "block" && statements == 0:
		return problemAt(parent, "expected an indented block")
	case kind == "try_statement" && statements == 1:
		return problemAt(parent, "expected except or finally")
	}
	return nil
}

func holdsStatements(kind string) bool {
	return kind == "block" || strings.HasSuffix(kind, "_statement") ||
		strings.HasSuffix(kind, "_definition") || strings.HasSuffix(kind, "_clause")
}

func indentBefore(node *sitter.Node, source []byte) (indent string, startsLine bool) {
	before := source[:node.StartByte()]
	code := bytes.TrimRight(before, " \t")
	return string(before[len(code):]), len(code) == 0 || code[len(code)-1] == '\n'
}
