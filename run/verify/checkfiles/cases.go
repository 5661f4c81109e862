package checkfiles

import (
	"bytes"
	"context"
	"slices"
	"strings"

	sitter "github.com/tree-sitter/go-tree-sitter"

	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/internal/outline"
)

// testCase is one test in a file.
type testCase struct {
	// name includes the classes or groups that hold it.
	name       string
	start, end int
}

var (
	goTest       = lazy.Regexp(`^(Test|Example|Fuzz)($|[^a-z])`)
	javaTest     = lazy.Regexp(`@(\w+\.)*(Test|ParameterizedTest|RepeatedTest|TestFactory|TestTemplate|Property)\b|public\s+void\s+test`)
	rustTest     = lazy.Regexp(`#\[\s*(\w+::)*(test|rstest|test_case|quickcheck)\b`)
	rustTestOnly = lazy.Regexp(`#\[\s*cfg\(\s*(all\(\s*)?test\b`)
	scriptTest   = lazy.Regexp(`^[xf]?(it|test|specify)(\.\w+)*(\(|$)`)
	scriptGroup  = lazy.Regexp(`^[xf]?(describe|context|suite)(\.\w+)*(\(|$)`)
)

// casesIn returns the tests that a runner would find in a source file. Those in comments and strings are not among them.
func casesIn(ctx context.Context, file string, source []byte) (cases []testCase) {
	add := func(name string, start, end int) {
		cases = append(cases, testCase{name, start, end})
	}
	language := outline.LanguageOf(file)
	if len(source) == 0 || language == "" {
		return nil
	}
	if language == outline.Script || language == outline.Rust {
		if tree := outline.Tree(ctx, file, source); tree != nil {
			defer tree.Close()
			if language == outline.Rust {
				rustCases(tree.RootNode(), source, "", add)
			} else {
				scriptCases(tree.RootNode(), source, "", 0, add)
			}
		}
		return cases
	}
	classes := map[string]string{}
	for _, symbol := range outline.Parse(ctx, file, source).Symbols {
		leaf := outline.Leaf(symbol.Name)
		owner := strings.TrimSuffix(strings.TrimSuffix(symbol.Name, leaf), ".")
		classes[symbol.Name] = symbol.Signature
		isTest := false
		switch text := source[symbol.Start:symbol.End]; language {
		case outline.Go:
			isTest = goTest().MatchString(leaf) && leaf != "TestMain"
		case outline.Python:
			// A class is collected for its name, or for what it inherits.
			collected := owner == "" || strings.HasPrefix(outline.Leaf(owner), "Test") ||
				strings.Contains(strings.ReplaceAll(classes[owner], "(object)", ""), "(")
			isTest = strings.HasPrefix(leaf, "test") && collected && strings.Contains(symbol.Signature, "def ")
		default:
			header, _, _ := bytes.Cut(text, []byte(leaf+"("))
			isTest = len(header) < len(text) && !strings.Contains(symbol.Signature, "class ") &&
				javaTest().Match(append(slices.Clip(header), leaf...))
		}
		if isTest {
			add(symbol.Name, symbol.Start, symbol.End)
		}
	}
	return cases
}

// maxNesting is deeper than tests are ever nested.
const maxNesting = 60

func scriptCases(parent *sitter.Node, source []byte, group string, depth int, add func(string, int, int)) {
	for _, node := range outline.Children(parent) {
		inside := group
		arguments := node.ChildByFieldName("arguments")
		if node.Kind() == "call_expression" && arguments != nil && arguments.NamedChildCount() > 1 {
			function, name := node.ChildByFieldName("function"), group+"."+arguments.NamedChild(0).Utf8Text(source)
			callee := source[function.StartByte():min(function.EndByte(), function.StartByte()+80)]
			if scriptTest().Match(callee) {
				add(name, int(node.StartByte()), int(node.EndByte()))
				continue
			}
			if scriptGroup().Match(callee) {
				inside = name
			}
		}
		if depth < maxNesting {
			scriptCases(&node, source, inside, depth+1, add)
		}
	}
}

// rustItem is a definition with the attributes before it.
type rustItem struct {
	node       sitter.Node
	name       string
	start, end int
	attributes []byte
}

func rustItems(parent *sitter.Node, source []byte) (items []rustItem) {
	start, attributes := -1, []byte(nil)
	for _, node := range outline.Children(parent) {
		if node.IsExtra() {
			continue
		}
		if start < 0 {
			start = int(node.StartByte())
		}
		if node.Kind() == "attribute_item" {
			attributes = append(attributes, source[node.StartByte():node.EndByte()]...)
			continue
		}
		item := rustItem{node: node, start: start, end: int(node.EndByte()), attributes: attributes}
		if name := node.ChildByFieldName("name"); name != nil {
			item.name = name.Utf8Text(source)
		}
		items, start, attributes = append(items, item), -1, nil
	}
	return items
}

// moduleBody returns the items of a module that is written in place, or nil.
func (item *rustItem) moduleBody() *sitter.Node {
	if item.node.Kind() != "mod_item" {
		return nil
	}
	return item.node.ChildByFieldName("body")
}

func rustCases(parent *sitter.Node, source []byte, module string, add func(string, int, int)) {
	for _, item := range rustItems(parent, source) {
		if body := item.moduleBody(); body != nil && strings.Count(module, ".") < maxNesting {
			rustCases(body, source, module+"."+item.name, add)
		} else if rustTest().Match(item.attributes) {
			add(module+"."+item.name, item.start, item.end)
		}
	}
}

// rustParts finds the tests and test modules in a Rust source file.
func rustParts(ctx context.Context, source []byte) layout {
	l := layout{text: source, ends: map[string]int{"": len(source)}}
	if !bytes.Contains(source, []byte("test")) {
		return l
	}
	tree := outline.Tree(ctx, "lib.rs", source)
	if tree == nil {
		return l
	}
	defer tree.Close()
	var walk func(parent *sitter.Node, module string)
	walk = func(parent *sitter.Node, module string) {
		for _, item := range rustItems(parent, source) {
			isTestModule := item.node.Kind() == "mod_item" && (item.name == "tests" || item.name == "test")
			if isTestModule || rustTest().Match(item.attributes) || rustTestOnly().Match(item.attributes) {
				l.parts = append(l.parts, part{parent: module, start: item.start, end: item.end})
			} else if body := item.moduleBody(); body != nil && strings.Count(module, ".") < maxNesting {
				l.ends[module+"."+item.name] = int(body.EndByte()) - 1
				walk(body, module+"."+item.name)
			}
		}
	}
	walk(tree.RootNode(), "")
	return l
}
