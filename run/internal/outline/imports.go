package outline

import (
	"bytes"
	"strings"

	sitter "github.com/tree-sitter/go-tree-sitter"
)

func (r *treeReader) addImport(name string) {
	name = strings.Trim(name, "\"'`")
	if name != "" && len(name) <= 2*maxNameBytes && !strings.ContainsAny(name, "\n\x00") {
		r.outline.Imports = append(r.outline.Imports, name)
	}
}

// eachToken visits the parent of each token that starts with word. Python and JavaScript may import
// inside functions, and a search of the text finds those places faster than a walk of the whole tree.
func (r *treeReader) eachToken(root *sitter.Node, word string, visit func(parent *sitter.Node)) {
	for from := 0; ; from += len(word) {
		skipped := bytes.Index(r.source[from:], []byte(word))
		if skipped < 0 {
			return
		}
		from += skipped
		token := root.DescendantForByteRange(uint(from), uint(from+1))
		if token == nil || int(token.StartByte()) != from || r.text(token) != strings.TrimSuffix(word, "(") {
			continue
		}
		if parent := token.Parent(); parent != nil {
			visit(parent)
		}
	}
}

func (r *treeReader) pythonImport(statement *sitter.Node) {
	from := r.text(statement.ChildByFieldName("module_name"))
	if from != "" && !strings.HasSuffix(from, ".") {
		from += "."
	}
	cursor := statement.Walk()
	defer cursor.Close()
	names := statement.ChildrenByFieldName("name", cursor)
	if statement.Kind() == "future_import_statement" {
		return
	}
	if len(names) == 0 && from != "" {
		r.addImport(from + "*")
	}
	for i := range names {
		name, _, _ := strings.Cut(r.text(&names[i]), " ")
		r.addImport(from + name)
	}
}

func (r *treeReader) callImport(call *sitter.Node) {
	if call.Kind() == "import" {
		call = call.Parent()
	}
	if call == nil {
		return
	}
	if arguments := call.ChildByFieldName("arguments"); arguments != nil {
		if first := arguments.NamedChild(0); first != nil && first.Kind() == "string" {
			r.addImport(r.text(first))
		}
	} else {
		r.addImport(r.text(call.ChildByFieldName("source"))) // This is the form import x = require("y").
	}
}

func (r *treeReader) statementImport(statement *sitter.Node, scope string) {
	switch r.language {
	case Script:
		r.addImport(r.text(statement.ChildByFieldName("source")))
	case Java:
		if words := strings.Fields(strings.TrimSuffix(r.text(statement), ";")); len(words) > 0 {
			r.addImport(words[len(words)-1])
		}
	case Rust:
		r.rustImport(statement.ChildByFieldName("argument"), "", scope != "", 0)
	}
}

// rustImport spells out each path of a use tree. Inside an inline module, super is the file itself.
func (r *treeReader) rustImport(node *sitter.Node, prefix string, inline bool, depth int) {
	if node == nil || depth > maxDepth || node.IsExtra() {
		return
	}
	switch node.Kind() {
	case "scoped_use_list":
		r.rustImport(node.ChildByFieldName("list"), prefix+r.text(node.ChildByFieldName("path"))+"::", inline, depth+1)
	case "use_list":
		for _, item := range Children(node) {
			r.rustImport(&item, prefix, inline, depth+1)
		}
	case "use_as_clause":
		r.rustImport(node.ChildByFieldName("path"), prefix, inline, depth+1)
	default:
		path := strings.TrimSuffix(prefix+r.text(node), "::self")
		if below, ok := strings.CutPrefix(path, "super::"); ok && inline {
			path = "self::" + below
		}
		r.addImport(path)
	}
}
