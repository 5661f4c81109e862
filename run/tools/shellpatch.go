package tools

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/errand/errand/run/tools/patch"
)

// shellPatch is a script that starts with apply_patch, as OpenAI's models were trained to write it.
type shellPatch struct {
	// dir is where a cd before it has led.
	dir, patch string
	// rest is what the script does once the patch is applied.
	rest string
}

var errPatchInScript = errors.New("nothing was run: apply_patch must be the first command of its script, " +
	"apart from cd, and gets its patch in a here-document or as one argument")

// findShellPatch returns nil for a script that does not call apply_patch.
func findShellPatch(script string) (*shellPatch, error) {
	if !strings.Contains(script, patch.Start) {
		return nil, nil
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil || !callsApplyPatch(file) {
		return nil, nil // The shell reports a script that does not parse.
	}
	found, steps := &shellPatch{}, sequence(file.Stmts[0])
	later := file.Stmts[1:]
	for len(steps) > 0 && changesDir(steps[0]) != "" {
		if dir := changesDir(steps[0]); filepath.IsAbs(dir) {
			found.dir = dir
		} else {
			found.dir = filepath.Join(found.dir, dir)
		}
		steps = steps[1:]
		if len(steps) == 0 && len(later) > 0 {
			steps, later = sequence(later[0]), later[1:]
		}
	}
	if len(steps) > 0 {
		found.patch = patchGivenTo(steps[0], script)
	}
	if found.patch == "" {
		return nil, errPatchInScript
	}
	// The call becomes true, so that the commands around it keep their meaning.
	if len(steps) > 1 || len(later) > 0 {
		call := steps[0]
		call.Redirs, call.Cmd = nil, &syntax.CallExpr{
			Args: []*syntax.Word{{Parts: []syntax.WordPart{&syntax.Lit{ValuePos: call.Pos(), ValueEnd: call.Pos(), Value: "true"}}}},
		}
		var rest strings.Builder
		if err := syntax.NewPrinter().Print(&rest, file); err != nil {
			return nil, err
		}
		found.rest = rest.String()
		if callsApplyPatch(file) {
			return nil, errors.New("nothing was run: a script may call apply_patch once, and one patch can change many files")
		}
	}
	return found, nil
}

func isApplyPatch(word string) bool { return word == "apply_patch" || word == "applypatch" }

func callsApplyPatch(file *syntax.File) (found bool) {
	syntax.Walk(file, func(node syntax.Node) bool {
		call, ok := node.(*syntax.CallExpr)
		found = found || ok && len(call.Args) > 0 && isApplyPatch(call.Args[0].Lit())
		return !found
	})
	return found
}

// sequence returns the commands that && joins.
func sequence(statement *syntax.Stmt) []*syntax.Stmt {
	if joined, ok := statement.Cmd.(*syntax.BinaryCmd); ok && joined.Op == syntax.AndStmt {
		return slices.Concat(sequence(joined.X), sequence(joined.Y))
	}
	return []*syntax.Stmt{statement}
}

// changesDir returns the folder of "cd DIR" or "cd DIR || exit", or "".
func changesDir(statement *syntax.Stmt) string {
	if either, ok := statement.Cmd.(*syntax.BinaryCmd); ok && either.Op == syntax.OrStmt {
		if words := wordsOf(either.Y); len(words) > 0 && words[0] == "exit" {
			statement = either.X
		}
	}
	if words := wordsOf(statement); len(words) == 2 && words[0] == "cd" {
		return words[1]
	}
	return ""
}

// patchGivenTo returns the patch of "apply_patch PATCH", "apply_patch <<END" or "cat <<END | apply_patch", or "".
// A here-document is taken as written, even without quotes, since a $ in a patch is meant for the file.
func patchGivenTo(statement *syntax.Stmt, script string) string {
	words := wordsOf(statement)
	if pipe, ok := statement.Cmd.(*syntax.BinaryCmd); ok && pipe.Op == syntax.Pipe && slices.Equal(wordsOf(pipe.X), []string{"cat"}) {
		statement, words = pipe.X, wordsOf(pipe.Y)
	}
	switch {
	case len(words) == 0 || !isApplyPatch(words[0]):
	case len(words) == 2 && len(statement.Redirs) == 0:
		return words[1]
	case len(words) == 1 && len(statement.Redirs) == 1 && statement.Redirs[0].Hdoc != nil:
		document := statement.Redirs[0].Hdoc
		return script[document.Pos().Offset():min(int(document.End().Offset()), len(script))]
	}
	return ""
}

// wordsOf returns the words of a simple command without their quotes, or nil if any of them would be expanded.
func wordsOf(statement *syntax.Stmt) (words []string) {
	call, ok := statement.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Assigns) > 0 || statement.Background || statement.Negated {
		return nil
	}
	literal := true
	syntax.Walk(call, func(node syntax.Node) bool {
		switch node.(type) {
		case nil, *syntax.CallExpr, *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		default:
			literal = false
		}
		return literal
	})
	if literal {
		words, _ = expand.Fields(&expand.Config{Env: expand.ListEnviron()}, call.Args...) // With nothing to expand, it cannot fail.
	}
	return words
}
