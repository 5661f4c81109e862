package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Part is one of the commands that a script runs in turn.
type Part struct {
	// Command is its own text. Script also has the commands before it that set the folder or variables.
	Command, Script string
}

// Parts splits a script at its top-level statements and && lists, so that each part can run whether or not another fails.
// A script whose parts share more than a folder and variables is one part.
func Parts(script string) (parts []Part) {
	whole := []Part{{script, script}}
	file, err := Parse(script)
	if err != nil {
		return whole
	}
	var statements []*syntax.Stmt
	for _, statement := range file.Stmts {
		if endsInJump(statement) {
			return whole
		}
		statements = append(statements, operands(statement)...)
	}
	var setup string
	for _, statement := range statements {
		switch command := text(statement); {
		case statement.Background || readsStatus(statement):
			return whole
		case !changesShell(statement):
			parts = append(parts, Part{command, setup + command})
		case isPlainSetup(statement):
			setup += command + "\n"
		default:
			return whole
		}
	}
	if len(parts) < 2 {
		return whole
	}
	return parts
}

func operands(statement *syntax.Stmt) []*syntax.Stmt {
	if list, ok := statement.Cmd.(*syntax.BinaryCmd); ok && list.Op == syntax.AndStmt && !statement.Negated && !statement.Background {
		return append(operands(list.X), operands(list.Y)...)
	}
	return []*syntax.Stmt{statement}
}

var (
	// repeatable builtins change the shell in the same way each time that they run.
	repeatable = []string{"cd", "pushd", "popd", "source", ".", "set", "shopt", "unset", "umask", "ulimit"}
	lasting    = []string{"trap", "eval", "exec", "exit", "read", "wait", "alias"}
)

// changesShell reports whether a statement has an effect on the shell that runs the later ones.
func changesShell(statement *syntax.Stmt) (changes bool) {
	syntax.Walk(statement, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Subshell, *syntax.CmdSubst:
			return false
		case *syntax.DeclClause, *syntax.FuncDecl:
			changes = true
		case *syntax.CallExpr:
			changes = changes || len(node.Args) == 0 || slices.Contains(repeatable, node.Args[0].Lit()) ||
				slices.Contains(lasting, node.Args[0].Lit())
		}
		return !changes
	})
	return changes
}

func isPlainSetup(statement *syntax.Stmt) bool {
	_, isCall := statement.Cmd.(*syntax.CallExpr)
	_, isDeclaration := statement.Cmd.(*syntax.DeclClause)
	words := append(wordsOf(statement), "", "")
	return (isCall || isDeclaration) && !slices.Contains(lasting, words[0]) &&
		!strings.HasPrefix(words[1], "+") && !strings.Contains(text(statement), "mktemp")
}

// PrefixAssignments returns a script in which each value that is given to one of the variables starts with its prefix.
func PrefixAssignments(script string, prefixes map[string]string) string {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return script
	}
	var assignments []*syntax.Assign
	syntax.Walk(file, func(node syntax.Node) bool {
		if assign, ok := node.(*syntax.Assign); ok && assign.Name != nil &&
			assign.Value != nil && !assign.Append && prefixes[assign.Name.Value] != "" {
			assignments = append(assignments, assign)
		}
		return true
	})
	slices.SortFunc(assignments, func(a, b *syntax.Assign) int { return int(b.Pos().Offset()) - int(a.Pos().Offset()) })
	for _, assign := range assignments {
		at := assign.Value.Pos().Offset()
		script = script[:at] + Quote(prefixes[assign.Name.Value]) + script[at:]
	}
	return script
}

// Quote returns a word that any shell takes as this text.
func Quote(word string) string {
	if word == "" || strings.ContainsAny(word, " \t\n\"'`$\\|&;<>()*?[]{}~#!") {
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return word
}
