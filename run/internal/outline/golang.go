package outline

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"strings"
)

func parseGo(source []byte) (outline Outline) {
	files := token.NewFileSet()
	tree, _ := parser.ParseFile(files, "", source, parser.SkipObjectResolution)
	file := files.File(tree.FileStart)
	add := func(owner string, name *ast.Ident, node ast.Node) {
		if name.Name == "_" {
			return
		}
		start, at := file.Offset(node.Pos()), file.Offset(name.Pos())
		end := max(file.Offset(node.End()), at)
		line := func(offset int) int { return file.PositionFor(file.Pos(offset), false).Line }
		outline.Symbols = append(outline.Symbols,
			Symbol{owner + name.Name, start, end, line(start), line(end), signature(source, start, at, end)})
	}
	for _, declaration := range tree.Decls {
		switch declaration := declaration.(type) {
		case *ast.FuncDecl:
			add(receiver(declaration), declaration.Name, declaration)
		case *ast.GenDecl:
			for _, spec := range declaration.Specs {
				var node ast.Node = declaration
				if declaration.Lparen.IsValid() {
					node = spec
				}
				switch spec := spec.(type) {
				case *ast.ImportSpec:
					outline.Imports = append(outline.Imports, strings.Trim(spec.Path.Value, "\"`"))
				case *ast.TypeSpec:
					add("", spec.Name, node)
				case *ast.ValueSpec:
					for _, name := range spec.Names {
						add("", name, node)
					}
				}
			}
		}
	}
	return outline
}

// receiver returns "Type." for a method and "" for a function.
func receiver(function *ast.FuncDecl) string {
	if function.Recv != nil && len(function.Recv.List) > 0 {
		for node := range ast.Preorder(function.Recv.List[0].Type) {
			if name, ok := node.(*ast.Ident); ok {
				return name.Name + "."
			}
		}
	}
	return ""
}

func checkGo(source []byte) *Problem {
	files := token.NewFileSet()
	tree, err := parser.ParseFile(files, "", source, parser.SkipObjectResolution)
	list, ok := errors.AsType[scanner.ErrorList](err)
	if !ok || !tree.FileStart.IsValid() {
		return nil
	}
	return &Problem{Line: lineAt(source, list[0].Pos.Offset), Message: list[0].Msg, Certain: true}
}
