// Package shell reads the scripts that callers give as checks, and makes them fail when any part of them does.
package shell

import (
	"errors"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Parse reads a bash script.
func Parse(script string) (*syntax.File, error) {
	if strings.ContainsRune(script, 0) { // The parser would skip it, and no shell can be given one.
		return nil, errors.New("the script holds a NUL byte")
	}
	return syntax.NewParser().Parse(strings.NewReader(strings.ReplaceAll(script, "\r\n", "\n")), "")
}

// Commands returns the words of each simple command in a script, in order. A word keeps the text of any expansion in it.
// Variable assignments are left out.
func Commands(file *syntax.File) (commands [][]string) {
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			words := make([]string, len(call.Args))
			for i, word := range call.Args {
				words[i] = strings.NewReplacer(`"`, "", "'", "").Replace(text(word))
			}
			commands = append(commands, words)
		}
		return true
	})
	return commands
}

// Literals returns the arguments and redirections of a script without their quotes. known is false if any holds an expansion.
func Literals(file *syntax.File) (words []string, known bool) {
	known = true
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.ParamExp, *syntax.CmdSubst, *syntax.ProcSubst, *syntax.ArithmExp, *syntax.FuncDecl, *syntax.Assign:
			known = false
		case *syntax.SglQuoted:
			known = known && !node.Dollar
		case *syntax.Word:
			words = append(words, strings.NewReplacer(`"`, "", "'", "", `\`, "").Replace(text(node)))
		}
		return known
	})
	return words, known
}

// FirstName returns the bare name that a script starts with. It is "" if the script starts with anything else,
// such as a path, or a variable that could change the PATH.
func FirstName(file *syntax.File) string {
	if len(file.Stmts) == 0 {
		return ""
	}
	command := file.Stmts[0].Cmd
	for list, ok := command.(*syntax.BinaryCmd); ok && list.Op != syntax.OrStmt; list, ok = command.(*syntax.BinaryCmd) {
		command = list.X.Cmd
	}
	call, ok := command.(*syntax.CallExpr)
	if !ok || len(call.Args) == 0 || strings.Contains(call.Args[0].Lit(), "/") ||
		slices.ContainsFunc(call.Assigns, func(assign *syntax.Assign) bool { return assign.Name.Value == "PATH" }) {
		return ""
	}
	return call.Args[0].Lit()
}

func text(node syntax.Node) string {
	var text strings.Builder
	_ = syntax.NewPrinter().Print(&text, node) // A Builder takes any write.
	return text.String()
}
