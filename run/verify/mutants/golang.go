package mutants

import (
	"go/ast"
	"go/parser"
	"go/token"
	"slices"

	"github.com/errand/errand/run/internal/lazy"
)

// goReader writes each fault so that every name stays in use, because Go does not compile an unused variable or import.
type goReader struct {
	*scan
	file *token.File
	// clamps holds the comparisons whose boundary makes no difference.
	clamps map[ast.Expr]bool
}

func (s *scan) readGo() {
	files := token.NewFileSet()
	tree, err := parser.ParseFile(files, "", s.source, parser.SkipObjectResolution|parser.ParseComments)
	if err != nil {
		return
	}
	r := &goReader{s, files.File(tree.FileStart), map[ast.Expr]bool{}}
	for _, comment := range tree.Comments {
		// A comment's own end is wrong where it holds a carriage return.
		s.quiet = append(s.quiet, span{r.at(comment).start, min(r.at(comment).end, len(s.source))})
	}
	ast.PreorderStack(tree, nil, r.visit)
}

func (r *goReader) at(node ast.Node) span {
	return span{r.file.Offset(node.Pos()), r.file.Offset(node.End())}
}

func (r *goReader) code(node ast.Node) string { return r.text(r.at(node)) }

func (r *goReader) isQuiet(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.GenDecl:
		return node.Tok == token.IMPORT
	case *ast.ExprStmt, *ast.DeferStmt, *ast.AssignStmt:
		return isLogging(r.code(node))
	case *ast.BlockStmt:
		return len(node.List) > 0 && !slices.ContainsFunc(node.List, func(inner ast.Stmt) bool { return !r.isQuiet(inner) })
	case *ast.IfStmt:
		return r.isQuiet(node.Body) && (node.Else == nil || r.isQuiet(node.Else))
	}
	return false
}

func (r *goReader) visit(node ast.Node, stack []ast.Node) bool {
	if r.isQuiet(node) {
		r.quiet = append(r.quiet, r.at(node))
		return false
	}
	switch node := node.(type) {
	case *ast.BlockStmt:
		r.statements(node.List)
	case *ast.CaseClause:
		if choice, _ := stack[len(stack)-2].(*ast.SwitchStmt); choice != nil && choice.Tag == nil && len(node.List) == 1 {
			r.negate(node.List[0])
		}
		r.statements(node.Body)
	case *ast.CommClause:
		r.statements(node.Body)
	case *ast.IfStmt:
		r.negate(node.Cond)
	case *ast.ForStmt:
		r.negate(node.Cond)
	case *ast.BinaryExpr:
		if sign := r.file.Offset(node.OpPos); !r.clamps[node] {
			r.swap(r.at(node.X), span{sign, sign + len(node.Op.String())}, r.at(node.Y))
		}
	case *ast.ReturnStmt:
		r.returns(node, resultsOf(stack))
	}
	return true
}

func (r *goReader) negate(condition ast.Expr) {
	if condition != nil {
		with := "!(" + r.code(condition) + ")"
		r.add(negated, r.at(condition), with, with)
	}
}

func (r *goReader) statements(list []ast.Stmt) {
	for i, statement := range list {
		drops := false
		switch node := statement.(type) {
		case *ast.ExprStmt, *ast.IncDecStmt, *ast.DeferStmt, *ast.GoStmt, *ast.SendStmt:
			drops = true
		case *ast.AssignStmt:
			drops = node.Tok != token.DEFINE && r.code(node.Lhs[0]) != "_"
		case *ast.BranchStmt:
			drops = node.Tok == token.BREAK || node.Tok == token.CONTINUE
		case *ast.IfStmt:
			if test, compares := node.Cond.(*ast.BinaryExpr); compares {
				r.clamps[test] = isClamp(r.code(test.X), r.code(test.Y), r.code(node.Body), r.code(list[min(i+1, len(list)-1)]))
			}
		}
		if drops && !r.isQuiet(statement) {
			r.add(dropped, r.at(statement), "if false {\n"+r.code(statement)+"\n}", "")
		}
	}
}

// resultsOf returns the type of each result of the innermost function.
func resultsOf(stack []ast.Node) (types []ast.Expr) {
	var results *ast.FieldList
	for _, node := range stack {
		switch function := node.(type) {
		case *ast.FuncDecl:
			results = function.Type.Results
		case *ast.FuncLit:
			results = function.Type.Results
		}
	}
	if results != nil {
		for _, field := range results.List {
			types = append(types, slices.Repeat([]ast.Expr{field.Type}, max(1, len(field.Names)))...)
		}
	}
	return types
}

var (
	goNumber   = lazy.Regexp(`^(u?int\d*|float\d+|byte|rune|time\.Duration)$`)
	goNillable = lazy.Regexp(`^(\*|\[\]|map\[|func\(|chan |interface\{|any$|error$)`)
	goZero     = lazy.Regexp(`^(nil|0|""|[\w.]+\{\})$`)
)

func (r *goReader) returns(node *ast.ReturnStmt, types []ast.Expr) {
	last := len(types) - 1
	if len(node.Results) != len(types) || last < 0 {
		return
	}
	fails := r.code(types[last]) == "error" && r.code(node.Results[last]) != "nil"
	for i, result := range node.Results {
		whole, at, value, kind := r.at(node), r.at(result), r.code(result), r.code(types[i])
		other, keep := "", ""
		switch {
		case fails && i < last && (goZero().MatchString(value) || value == "false"): // Nobody reads what stands beside an error.
			continue
		case kind == "bool":
			other = "!(" + value + ")"
		case kind == "string":
			other = value + ` + "?"`
		case goNumber().MatchString(kind):
			other = value + " + 1"
		case goZero().MatchString(value):
			continue
		case goNillable().MatchString(kind):
			other, keep = "nil", "_ = "+value+"\n"
		default:
			other, keep = "*new("+kind+")", "_ = "+value+"\n"
		}
		shown := r.source[whole.start:at.start] + other + r.source[at.end:whole.end]
		r.add(otherReturn, whole, keep+shown, shown)
	}
}
