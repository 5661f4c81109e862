package interpreter

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// The names that rewritten code uses. No script can spell them.
const (
	globalsName = "$globals"
	extendName  = "$extend"
	sliceName   = "$slice"
	typesName   = "$types"
	echoName    = "$echo"
)

// loadName is what an attribute named load is parsed as.
const loadName = "LoAd"

// Parse reads a file of errand's dialect.
func Parse(name, code string) (*syntax.File, error) {
	dialect := syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true, Recursion: true}
	for {
		file, err := dialect.Parse(name, code, 0)
		bad, _ := errors.AsType[syntax.Error](err)
		lines := strings.SplitAfter(code, "\n")
		if bad.Pos.Line < 1 || int(bad.Pos.Line) > len(lines) {
			return file, err
		}
		// load is a keyword, so json.load does not parse. Only the parser can tell it from the same text in a string.
		line := []rune(lines[bad.Pos.Line-1])
		at := min(max(int(bad.Pos.Col)-1, 0), len(line))
		before, isLoad := strings.CutSuffix(string(line[:at]), ".load")
		if !isLoad {
			return file, withHint(bad, string(line))
		}
		lines[bad.Pos.Line-1] = before + "." + loadName + string(line[at:])
		code = strings.Join(lines, "")
	}
}

func identAt(node syntax.Node, name string) *syntax.Ident {
	return &syntax.Ident{NamePos: syntax.Start(node), Name: name}
}

func wrap(function string, value syntax.Expr) syntax.Expr {
	return &syntax.CallExpr{Fn: identAt(value, function), Lparen: syntax.Start(value), Args: []syntax.Expr{value}, Rparen: syntax.End(value)}
}

// echoLastValue prints the value of a final expression, as a REPL does.
func echoLastValue(file *syntax.File) {
	if len(file.Stmts) == 0 {
		return
	}
	if last, ok := file.Stmts[len(file.Stmts)-1].(*syntax.ExprStmt); ok {
		last.X = wrap(echoName, last.X)
	}
}

// extendTypes gives Starlark's own types what they lack of Python's, such as bytes.decode and "%5.2f".
// Those types cannot be added to, so a value is wrapped where such a method or % is applied to it.
func extendTypes(file *syntax.File) {
	added := append(starlark.String("").AttrNames(), "encode", "decode", "hex", "ljust", "rjust", "center", "zfill", "sort", "reverse", "copy")
	visit := func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.DotExpr:
			if node.Name.Name == loadName {
				node.Name.Name = "load"
			}
			if slices.Contains(added, node.Name.Name) {
				node.X = wrap(extendName, node.X)
			}
		case *syntax.BinaryExpr:
			if node.Op == syntax.PERCENT {
				node.X = wrap(extendName, node.X)
			}
			compares := slices.Contains([]syntax.Token{syntax.EQL, syntax.NEQ, syntax.IN, syntax.NOT_IN}, node.Op)
			if compares && (namesType(node.X) || namesType(node.Y)) {
				node.X, node.Y = wrap(typesName, node.X), wrap(typesName, node.Y)
			}
		case *syntax.AssignStmt:
			if slice, ok := node.LHS.(*syntax.SliceExpr); ok && node.Op == syntax.EQ && slice.Step == nil {
				bound := func(given syntax.Expr) syntax.Expr { return cmp.Or[syntax.Expr](given, identAt(slice, "None")) }
				bounds := &syntax.TupleExpr{List: []syntax.Expr{bound(slice.Lo), bound(slice.Hi)}}
				node.LHS = &syntax.IndexExpr{X: wrap(sliceName, slice.X), Lbrack: slice.Lbrack, Y: bounds, Rbrack: slice.Rbrack}
			}
		}
		return true
	}
	syntax.Walk(file, visit)
}

// namesType reports whether an operand is a call of type, or names one of Python's types.
// In Starlark type(1) is "int", and a comparison with either that or int must hold.
func namesType(operand syntax.Expr) bool {
	switch operand := operand.(type) {
	case *syntax.Ident:
		return typeName(operand.Name) != ""
	case *syntax.CallExpr:
		function, ok := operand.Fn.(*syntax.Ident)
		return ok && function.Name == "type"
	case *syntax.ParenExpr:
		return namesType(operand.X)
	case *syntax.TupleExpr:
		return slices.ContainsFunc(operand.List, namesType)
	case *syntax.ListExpr:
		return slices.ContainsFunc(operand.List, namesType)
	}
	return false
}

// assignLive turns each top-level binding of a name into an assignment to $globals.NAME, so that names are looked up when
// they are used. Starlark's own REPL mode would leave a function with the globals as they were in the chunk that defined it.
func assignLive(statements []syntax.Stmt) (rewritten []syntax.Stmt) {
	set := func(name *syntax.Ident, value syntax.Expr) syntax.Stmt {
		return &syntax.AssignStmt{OpPos: name.NamePos, Op: syntax.EQ, LHS: liveTarget(name), RHS: value}
	}
	for _, statement := range statements {
		rewritten = append(rewritten, statement)
		switch statement := statement.(type) {
		case *syntax.AssignStmt:
			statement.LHS = liveTarget(statement.LHS)
		case *syntax.ForStmt:
			statement.Vars, statement.Body = liveTarget(statement.Vars), assignLive(statement.Body)
		case *syntax.WhileStmt:
			statement.Body = assignLive(statement.Body)
		case *syntax.IfStmt:
			statement.True, statement.False = assignLive(statement.True), assignLive(statement.False)
		case *syntax.DefStmt: // A function inside another keeps its name, and binds no global.
			name, maker := statement.Name, "$define"
			rewritten[len(rewritten)-1] = &syntax.DefStmt{Def: statement.Def, Name: identAt(name, maker), Body: []syntax.Stmt{
				statement, &syntax.ReturnStmt{Return: statement.Def, Result: identAt(name, name.Name)},
			}}
			rewritten = append(rewritten, set(name, &syntax.CallExpr{Fn: identAt(name, maker), Lparen: name.NamePos, Rparen: name.NamePos}))
		case *syntax.LoadStmt:
			for i, name := range statement.To {
				statement.To[i] = identAt(name, "$"+name.Name)
				rewritten = append(rewritten, set(name, identAt(name, "$"+name.Name)))
			}
		}
	}
	return rewritten
}

func liveTarget(target syntax.Expr) syntax.Expr {
	var parts []syntax.Expr
	switch target := target.(type) {
	case *syntax.Ident:
		return &syntax.DotExpr{X: identAt(target, globalsName), Dot: target.NamePos, NamePos: target.NamePos, Name: identAt(target, target.Name)}
	case *syntax.ParenExpr:
		target.X = liveTarget(target.X)
	case *syntax.TupleExpr:
		parts = target.List
	case *syntax.ListExpr:
		parts = target.List
	}
	for i := range parts {
		parts[i] = liveTarget(parts[i])
	}
	return target
}

// liveGlobals is $globals.
type liveGlobals struct{ values starlark.StringDict }

func (liveGlobals) String() string        { return globalsName }
func (liveGlobals) Type() string          { return globalsName }
func (liveGlobals) Freeze()               {}
func (liveGlobals) Truth() starlark.Bool  { return true }
func (liveGlobals) Hash() (uint32, error) { return 0, nil }
func (liveGlobals) AttrNames() []string   { return nil }

func (g liveGlobals) Attr(name string) (starlark.Value, error) {
	if !g.values.Has(name) {
		return nil, errors.New("undefined: " + name)
	}
	return g.values[name], nil
}

func (g liveGlobals) SetField(name string, value starlark.Value) error {
	g.values[name] = value
	return nil
}

// extended is a value with the methods in modules/methods.star, which are named TYPE_METHOD.
type extended struct {
	starlark.HasAttrs
	session *session
}

func (s *session) extend(c call) (starlark.Value, error) {
	switch value := c.args[0].(type) {
	case starlark.String, starlark.Bytes, *starlark.List, *starlark.Dict:
		return extended{value.(starlark.HasAttrs), s}, nil
	}
	return c.args[0], nil
}

func (e extended) Attr(name string) (starlark.Value, error) {
	if text, ok := e.HasAttrs.(starlark.String); ok && slices.Contains([]string{"split", "rsplit", "splitlines", "format"}, name) {
		return builtin(name, func(c call) (starlark.Value, error) { return stringMethod(text, c) }), nil
	}
	if own, err := e.HasAttrs.Attr(name); own != nil || err != nil {
		return own, err
	}
	if data, ok := e.HasAttrs.(starlark.Bytes); ok && name != "format" {
		if shared, _ := starlark.String("").Attr(name); shared != nil {
			return builtin(name, func(c call) (starlark.Value, error) { return bytesMethod(data, c) }), nil
		}
	}
	methods, err := e.session.members(e.session.thread(), "methods")
	method := methods[e.Type()+"_"+name]
	if method == nil {
		return nil, err
	}
	return builtin(name, func(c call) (starlark.Value, error) {
		return starlark.Call(c.thread, method, append(starlark.Tuple{e.HasAttrs}, c.args...), c.kwargs)
	}), nil
}

func (e extended) Binary(op syntax.Token, other starlark.Value, _ starlark.Side) (starlark.Value, error) {
	if format, ok := e.HasAttrs.(starlark.String); ok {
		return interpolate(string(format), other)
	}
	return starlark.Binary(op, e.HasAttrs, other)
}
