package mutants

import (
	"context"
	"slices"
	"strings"

	sitter "github.com/tree-sitter/go-tree-sitter"

	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/internal/outline"
)

// maxDepth is deeper than code that a person wrote.
const maxDepth = 200

// treeReader reads Python, JavaScript, TypeScript, Java and Rust, whose grammars name most things alike.
type treeReader struct {
	*scan
	language outline.Language
	typed    bool
	// clamps holds the comparisons whose boundary makes no difference.
	clamps map[span]bool
}

func (s *scan) readTree(ctx context.Context, path string, language outline.Language) {
	if tree := outline.Tree(ctx, path, []byte(s.source)); tree != nil {
		defer tree.Close()
		r := &treeReader{s, language, strings.Contains(outline.Extension(path), "ts"), map[span]bool{}}
		r.readChildren(tree.RootNode(), nil, 0)
	}
}

func spanOf(node *sitter.Node) span {
	if node == nil {
		return span{}
	}
	return span{int(node.StartByte()), int(node.EndByte())}
}

func (r *treeReader) code(node *sitter.Node) string { return r.text(spanOf(node)) }

func childrenOf(node *sitter.Node) []sitter.Node {
	return slices.DeleteFunc(outline.Children(node), func(child sitter.Node) bool { return child.IsExtra() })
}

var (
	rustTest = lazy.Regexp(`^#\[\s*((\w+::)*(test|rstest|test_case|bench)\b|cfg\(\s*(all\(\s*)?test\b)`)
	// notUnderTest matches the conditions of code that no test runs.
	notUnderTest = lazy.Regexp(`__name__|TYPE_CHECKING|require\.main|import\.meta\.(main|vitest)`)
)

// readChildren takes the innermost function that holds parent, or nil.
func (r *treeReader) readChildren(parent, function *sitter.Node, depth int) {
	children, isTest := outline.Children(parent), false
	for i := range children {
		node := &children[i]
		if node.Kind() == "attribute_item" {
			isTest = isTest || rustTest().MatchString(r.code(node))
		}
		if isTest || depth > maxDepth || r.isQuiet(node) {
			r.quiet = append(r.quiet, spanOf(node))
		} else {
			r.readChildren(node, r.read(node, &children[min(i+1, len(children)-1)], function), depth+1)
		}
		isTest = isTest && (node.Kind() == "attribute_item" || node.IsExtra())
	}
}

func (r *treeReader) isQuiet(node *sitter.Node) bool {
	switch node.Kind() {
	case "comment", "line_comment", "block_comment", "import_statement", "import_from_statement", "future_import_statement",
		"import_declaration", "use_declaration", "type", "type_annotation", "interface_declaration", "type_alias_declaration",
		"assert_statement":
		return true
	case "expression_statement", "macro_invocation":
		inner := node.NamedChild(0)
		return isLogging(r.code(node)) || (inner != nil && (inner.Kind() == "string" || inner.Kind() == "ellipsis")) ||
			(inner != nil && inner.Kind() == "if_expression" && r.isQuiet(inner))
	case "block", "statement_block":
		inner := childrenOf(node)
		return len(inner) > 0 && !slices.ContainsFunc(inner, func(statement sitter.Node) bool { return !r.isQuiet(&statement) })
	case "if_statement", "if_expression":
		body := node.ChildByFieldName("consequence")
		return notUnderTest().MatchString(r.code(node.ChildByFieldName("condition"))) ||
			(body != nil && node.ChildByFieldName("alternative") == nil && r.isQuiet(body))
	}
	return false
}

// read offers the faults of one node, and returns the innermost function that holds its children.
func (r *treeReader) read(node, next, function *sitter.Node) *sitter.Node {
	switch node.Kind() {
	case "function_definition", "function_declaration", "function_expression", "method_definition", "method_declaration",
		"constructor_declaration", "lambda_expression", "closure_expression":
		return node
	case "arrow_function", "function_item":
		r.returns(r.lastValue(node), node)
		return node
	case "if_statement", "if_expression", "elif_clause", "while_statement", "while_expression", "do_statement", "ternary_expression":
		r.negate(node.ChildByFieldName("condition"), node.ChildByFieldName("consequence"), next)
	case "conditional_expression":
		r.negate(node.NamedChild(1), nil, nil)
	case "if_clause":
		r.negate(node.NamedChild(0), nil, nil)
	case "binary_expression", "binary_operator", "boolean_operator", "comparison_operator":
		for i := uint(1); i+1 < node.ChildCount() && !r.clamps[spanOf(node)]; i++ {
			if sign := node.Child(i); !sign.IsNamed() {
				r.swap(spanOf(node.Child(i-1)), spanOf(sign), spanOf(node.Child(i+1)))
			}
		}
	case "return_statement", "return_expression":
		if values := childrenOf(node); len(values) > 0 {
			r.returns(&values[0], function)
		}
	case "expression_statement":
		if inner := node.NamedChild(0); inner != nil && r.hasEffect(inner, function) {
			r.drop(node)
		}
	case "raise_statement", "throw_statement", "break_statement", "continue_statement", "delete_statement":
		r.drop(node)
	}
	return function
}

// lastValue returns what a function returns without saying so, or nil.
func (r *treeReader) lastValue(function *sitter.Node) *sitter.Node {
	body := function.ChildByFieldName("body")
	if body == nil || body.Kind() == "statement_block" {
		return nil
	}
	if r.language != outline.Rust {
		return body
	}
	inner := childrenOf(body)
	if len(inner) == 0 || function.ChildByFieldName("return_type") == nil || strings.HasSuffix(r.code(&inner[len(inner)-1]), ";") {
		return nil
	}
	return &inner[len(inner)-1]
}

func (r *treeReader) not(code string) string {
	if r.language == outline.Python {
		return "not (" + code + ")"
	}
	return "!(" + code + ")"
}

func (r *treeReader) negate(condition, body, next *sitter.Node) {
	if condition != nil && condition.Kind() == "parenthesized_expression" && len(childrenOf(condition)) == 1 {
		condition = &childrenOf(condition)[0]
	}
	if condition == nil || strings.HasPrefix(condition.Kind(), "let_") {
		return
	}
	r.add(negated, spanOf(condition), r.not(r.code(condition)), r.not(r.code(condition)))
	if operands := childrenOf(condition); len(operands) == 2 {
		r.clamps[spanOf(condition)] = isClamp(r.code(&operands[0]), r.code(&operands[1]), r.code(body), r.code(next))
	}
}

func (r *treeReader) hasEffect(expression, function *sitter.Node) bool {
	switch expression.Kind() {
	case "assignment":
		// Without its first assignment a Python name does not exist, which any test that reaches it would notice.
		target := expression.ChildByFieldName("left")
		if target == nil || function == nil || expression.ChildByFieldName("right") == nil {
			return false
		}
		earlier := strings.FieldsFunc(r.source[function.StartByte():expression.StartByte()], func(c rune) bool {
			return strings.ContainsRune(" \t\r\n()[],:=*", c)
		})
		return target.Kind() == "attribute" || target.Kind() == "subscript" || slices.Contains(earlier, r.code(target))
	case "call", "call_expression", "method_invocation", "await", "await_expression", "try_expression", "yield", "augmented_assignment",
		"assignment_expression", "augmented_assignment_expression", "compound_assignment_expr", "update_expression",
		"break_expression", "continue_expression":
		return true
	}
	return false
}

func (r *treeReader) drop(statement *sitter.Node) {
	nothing := "{}"
	if r.language == outline.Python {
		nothing = "pass"
	}
	r.add(dropped, spanOf(statement), nothing, "")
}

var (
	truth     = lazy.Regexp(`^(?i:true|false)$|^(not |!)|^(bool|[bB]oolean)$`)
	number    = lazy.Regexp(`^-?\d[\d_.]*$|^([iuf](\d+|size)|int|long|double|float|Integer|Long|Double)$`)
	comparing = lazy.Regexp(`^([<>]=?|[=!]==?|instanceof)$`)
)

func (r *treeReader) returns(value, function *sitter.Node) {
	if value == nil {
		return
	}
	code, kind := r.code(value), ""
	if function != nil && (r.language == outline.Java || r.language == outline.Rust) {
		kind = r.code(function.ChildByFieldName("type")) + r.code(function.ChildByFieldName("return_type"))
	}
	other := map[outline.Language]string{outline.Python: "None", outline.Script: "undefined", outline.Java: "null"}[r.language]
	switch {
	case truth().MatchString(code) || truth().MatchString(kind) || value.Kind() == "comparison_operator" ||
		comparing().MatchString(r.code(value.ChildByFieldName("operator"))):
		other = r.not(code)
	case strings.HasPrefix(kind, "f") && r.language == outline.Rust:
		other = "(" + code + ") + 1.0"
	case number().MatchString(code) || number().MatchString(kind):
		other = "(" + code + ") + 1"
	case code == other || code == "null" || code == "None" || code == "NotImplemented" || isLogging(code):
		return
	case r.language == outline.Rust && strings.HasPrefix(kind, "Result"):
		other = "Ok(Default::default())"
		if code == "Ok(())" {
			return
		}
	case r.language == outline.Rust:
		other = "Default::default()"
	case r.typed:
		other = "undefined as never"
	}
	r.add(otherReturn, spanOf(value), other, other)
}
