package shell

import (
	"cmp"
	_ "embed"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// pipelinePrelude defines how a pipeline is judged. pipefail would not do: it also fails a command
// that a satisfied reader such as head or grep -q has ended with SIGPIPE, which gives 141.
//
//go:embed strict.sh
var pipelinePrelude string

// Strict returns a script that fails as soon as any statement, && list or part of a pipeline fails.
// set -e would not do, because it passes over a failure before && and after !.
//
// A failure that the script itself tests for is left alone: in a condition, before || or $?, and after set +e.
// A script that needs no change, or does not parse, is returned as it is.
// Only bash tells how each part of a pipeline ended.
func Strict(script string, inBash bool) string {
	file, err := Parse(script)
	if err != nil {
		return script
	}
	r := rewriter{inBash: inBash}
	file.Stmts = r.list(file.Stmts, "exit", false)
	switch {
	case r.pipelines:
		return pipelinePrelude + text(file)
	case r.statements:
		return text(file)
	}
	return strings.ReplaceAll(script, "\r\n", "\n")
}

type rewriter struct {
	inBash bool
	// These say what was rewritten.
	pipelines, statements bool
	// lenient is true after set +e.
	lenient bool
}

// list follows each statement with one that leaves by the word stop if it has failed.
// The last one's status is the list's own, unless the list repeats.
func (r *rewriter) list(statements []*syntax.Stmt, stop string, repeats bool) (strict []*syntax.Stmt) {
	for i, statement := range statements {
		strict = append(strict, statement)
		if words := wordsOf(statement); len(words) > 1 && words[0] == "set" && strings.Contains(words[1], "e") {
			r.lenient = words[1][0] == '+'
		}
		last := i == len(statements)-1
		if r.lenient || statement.Background || (!last && readsStatus(statements[i+1])) {
			continue
		}
		if r.statement(statement, stop); (!last || repeats) && !endsInJump(statement) {
			r.statements = true
			strict = append(strict, verbatim("case $? in 0) ;; *) "+stop+" ;; esac"))
		}
	}
	return strict
}

func (r *rewriter) statement(statement *syntax.Stmt, stop string) {
	if statement.Negated {
		return
	}
	switch command := statement.Cmd.(type) {
	case *syntax.BinaryCmd:
		r.binary(statement, command, stop)
	case *syntax.Block:
		command.Stmts = r.list(command.Stmts, stop, false)
	case *syntax.Subshell:
		command.Stmts = r.list(command.Stmts, "exit", false)
	case *syntax.ForClause:
		command.Do = r.list(command.Do, stop, true)
	case *syntax.WhileClause:
		command.Do = r.list(command.Do, stop, true)
	case *syntax.IfClause:
		for ; command != nil; command = command.Else {
			command.Then = r.list(command.Then, stop, false)
		}
	case *syntax.CaseClause:
		for _, item := range command.Items {
			item.Stmts = r.list(item.Stmts, stop, false)
		}
	case *syntax.FuncDecl:
		r.statement(command.Body, "return")
	case *syntax.TimeClause:
		if command.Stmt != nil {
			r.statement(command.Stmt, stop)
		}
	}
}

func (r *rewriter) binary(statement *syntax.Stmt, command *syntax.BinaryCmd, stop string) {
	switch command.Op {
	case syntax.AndStmt:
		if !endsInJump(statement) {
			r.statement(command.X, stop)
		}
		r.statement(command.Y, stop)
	case syntax.OrStmt:
		// A pipeline before || must still report a failure, or "a | b || exit 1" would be weaker than "a | b".
		if left, ok := command.X.Cmd.(*syntax.BinaryCmd); ok && isPipe(left) {
			r.statement(command.X, stop)
		}
		r.statement(command.Y, stop)
	default:
		if r.pipelineParts(statement); !r.inBash {
			return
		}
		r.pipelines = true
		statement.Cmd = &syntax.Block{Stmts: []*syntax.Stmt{{Cmd: command}, verbatim(`errand_pipeline "${PIPESTATUS[@]}"`)}}
	}
}

// pipelineParts makes each part strict. A part runs in a shell of its own, which exit leaves.
func (r *rewriter) pipelineParts(statement *syntax.Stmt) {
	if command, ok := statement.Cmd.(*syntax.BinaryCmd); ok && isPipe(command) {
		r.pipelineParts(command.X)
		r.pipelineParts(command.Y)
	} else {
		r.statement(statement, "exit")
	}
}

func isPipe(command *syntax.BinaryCmd) bool {
	return command.Op == syntax.Pipe || command.Op == syntax.PipeAll
}

// endsInJump reports a list such as "grep -q bad file && exit 1", whose first part is a condition.
func endsInJump(statement *syntax.Stmt) bool {
	list, ok := statement.Cmd.(*syntax.BinaryCmd)
	if !ok || list.Op != syntax.AndStmt {
		return false
	}
	last := list.Y
	if block, ok := last.Cmd.(*syntax.Block); ok && len(block.Stmts) > 0 {
		last = block.Stmts[len(block.Stmts)-1]
	}
	words := wordsOf(last)
	return len(words) > 0 && slices.Contains([]string{"break", "continue", "exit", "return"}, words[0])
}

// readsStatus reports whether a statement looks at how the one before it ended. That must be in its first command,
// and echo $? only shows the status.
func readsStatus(statement *syntax.Stmt) (reads bool) {
	var first syntax.Node
	syntax.Walk(statement, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CallExpr, *syntax.TestClause, *syntax.ArithmCmd, *syntax.DeclClause:
			first = cmp.Or[syntax.Node](first, node)
		case *syntax.CaseClause:
			first = cmp.Or[syntax.Node](first, node.Word)
		}
		return first == nil
	})
	if words := wordsOf(statement); first == nil || (len(words) > 0 && (words[0] == "echo" || words[0] == "printf")) {
		return false
	}
	syntax.Walk(first, func(node syntax.Node) bool {
		if expansion, ok := node.(*syntax.ParamExp); ok && expansion.Param != nil {
			reads = reads || expansion.Param.Value == "?" || expansion.Param.Value == "PIPESTATUS"
		}
		return !reads
	})
	return reads
}

func wordsOf(statement *syntax.Stmt) (words []string) {
	if call, ok := statement.Cmd.(*syntax.CallExpr); ok {
		for _, word := range call.Args {
			words = append(words, word.Lit())
		}
	}
	return words
}

// verbatim returns one statement of errand's own, as a word that the printer leaves as it is.
func verbatim(statement string) *syntax.Stmt {
	return &syntax.Stmt{Cmd: &syntax.CallExpr{Args: []*syntax.Word{{Parts: []syntax.WordPart{&syntax.Lit{Value: statement}}}}}}
}
