package outline

import (
	"bytes"
	"slices"
	"strings"

	sitter "github.com/tree-sitter/go-tree-sitter"
)

const (
	maxDepth     = 40
	maxNameBytes = 200
)

// role says what a kind of node means for an outline. The four grammars' kinds do not clash.
type role int

const (
	skipped   role = iota
	group          // holds definitions
	wrapper        // holds definitions, and belongs to the text of a lone one
	leaf           // a definition whose inside is of no interest
	owner          // a definition that holds others
	binding        // gives a value a name
	extension      // adds definitions to a type
	importer
)

func roleOf(kind string) role {
	switch kind {
	case "block", "if_statement", "try_statement", "else_clause", "elif_clause", "except_clause", "ERROR",
		"enum_body_declarations", "statement_block", "foreign_mod_item", "declaration_list":
		return group
	case "decorated_definition", "expression_statement", "export_statement", "lexical_declaration", "variable_declaration",
		"ambient_declaration", "field_declaration", "constant_declaration":
		return wrapper
	case "function_definition", "function_declaration", "generator_function_declaration", "function_signature",
		"method_definition", "method_signature", "abstract_method_signature", "type_alias_declaration",
		"method_declaration", "constructor_declaration", "compact_constructor_declaration",
		"function_item", "function_signature_item", "struct_item", "enum_item", "union_item", "type_item",
		"enum_constant", "const_item", "static_item", "macro_definition":
		return leaf
	case "class_definition", "class_declaration", "abstract_class_declaration", "interface_declaration", "enum_declaration",
		"internal_module", "module", "record_declaration", "annotation_type_declaration", "trait_item", "mod_item":
		return owner
	case "assignment", "variable_declarator", "public_field_definition", "assignment_expression", "pair":
		return binding
	case "impl_item":
		return extension
	case "import_declaration", "use_declaration", "import_statement":
		return importer
	}
	return skipped
}

type treeReader struct {
	language Language
	source   []byte
	outline  Outline
}

func readTree(language Language, root *sitter.Node, source []byte) Outline {
	r := &treeReader{language: language, source: source}
	r.readChildren(root, "", nil, 0)
	switch language {
	case Python:
		r.eachToken(root, "import", r.pythonImport)
	case Script:
		r.eachToken(root, "require(", r.callImport)
		r.eachToken(root, "import(", r.callImport)
	}
	slices.Sort(r.outline.Imports)
	r.outline.Imports = slices.Compact(r.outline.Imports)
	return r.outline
}

func (r *treeReader) text(node *sitter.Node) string {
	if node == nil {
		return ""
	}
	return node.Utf8Text(r.source)
}

// readChildren looks for definitions in parent. If whole is set, it is the text of a lone one.
func (r *treeReader) readChildren(parent *sitter.Node, scope string, whole *sitter.Node, depth int) {
	if parent == nil || depth > maxDepth {
		return
	}
	nodes := Children(parent)
	if whole != nil && len(nodes) > 1 && nodes[len(nodes)-2].Kind() == "variable_declarator" {
		whole = nil
	}
	for i := range nodes {
		extent := &nodes[i]
		if whole != nil {
			extent = whole
		}
		r.read(&nodes[i], scope, extent, depth+1)
	}
}

func (r *treeReader) read(node *sitter.Node, scope string, extent *sitter.Node, depth int) {
	switch kind := node.Kind(); roleOf(kind) {
	case group:
		r.readChildren(node, scope, nil, depth)
	case wrapper:
		if kind == "export_statement" {
			r.addImport(r.text(node.ChildByFieldName("source")))
			r.readValue(node.ChildByFieldName("value"), scope, depth)
		}
		r.readChildren(node, scope, extent, depth)
	case leaf:
		r.define(scope, node.ChildByFieldName("name"), extent)
	case owner:
		name, body := node.ChildByFieldName("name"), node.ChildByFieldName("body")
		if kind == "mod_item" && body == nil {
			r.addImport("self::" + r.text(name))
			return
		}
		r.readChildren(body, r.define(scope, name, extent), nil, depth)
	case binding:
		r.readBinding(node, scope, extent, depth)
	case extension:
		name, _, _ := strings.Cut(r.text(node.ChildByFieldName("type")), "<")
		r.readChildren(node.ChildByFieldName("body"), scope+name[strings.LastIndexAny(name, ":& \n\t")+1:]+".", nil, depth)
	case importer:
		r.statementImport(node, scope)
	}
}

func (r *treeReader) readBinding(node *sitter.Node, scope string, extent *sitter.Node, depth int) {
	field := func(names ...string) (child *sitter.Node) {
		for i := 0; i < len(names) && child == nil; i++ {
			child = node.ChildByFieldName(names[i])
		}
		return child
	}
	name, value := field("name", "left", "key"), field("value", "right")
	if name == nil || value != nil && bytes.HasPrefix(r.source[value.StartByte():], []byte("require(")) {
		return
	}
	isCode := value != nil && slices.Contains([]string{"function_expression", "arrow_function", "class"}, value.Kind())
	switch kind := node.Kind(); {
	case r.text(name) == "module.exports":
		r.readValue(value, scope, depth)
	case name.Kind() == "member_expression":
		target := r.text(name.ChildByFieldName("object"))
		if class, ok := strings.CutSuffix(target, ".prototype"); ok && isCode {
			r.define(scope+class+".", name.ChildByFieldName("property"), extent)
		} else if isCode {
			r.define(scope, name.ChildByFieldName("property"), extent)
		}
	case strings.HasSuffix(name.Kind(), "identifier") && (isCode || kind != "pair" && kind != "assignment_expression"):
		r.readValue(value, r.define(scope, name, extent), depth)
	}
}

// readValue finds the methods of a JavaScript object or class that stands as a value.
func (r *treeReader) readValue(value *sitter.Node, scope string, depth int) {
	if value == nil {
		return
	}
	switch value.Kind() {
	case "object":
		r.readChildren(value, scope, nil, depth)
	case "class":
		r.readChildren(value.ChildByFieldName("body"), scope, nil, depth)
	}
}

// define records a symbol and returns the scope of what it holds.
func (r *treeReader) define(scope string, name, extent *sitter.Node) string {
	own := strings.Trim(r.text(name), `"'`)
	if own == "" || len(scope+own) > maxNameBytes || strings.ContainsAny(scope+own, " \t\r\n\x00") {
		return scope
	}
	start, end := int(extent.StartByte()), int(extent.EndByte())
	trimmed := start + len(bytes.TrimRight(r.source[start:end], " \t\r\n"))
	r.outline.Symbols = append(r.outline.Symbols, Symbol{
		Name: scope + own, Start: start, End: trimmed,
		Line:      int(extent.StartPosition().Row) + 1,
		EndLine:   int(extent.EndPosition().Row) + 1 - bytes.Count(r.source[trimmed:end], []byte{'\n'}),
		Signature: signature(r.source, start, int(name.StartByte()), trimmed),
	})
	return scope + own + "."
}
