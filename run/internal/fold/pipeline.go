package fold

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// reportCodes is a bash function that takes a pipeline's exit code and those of its parts, and returns the first.
// It ignores 141, which a part gets when a later one, such as head, has read enough.
const reportCodes = `errand_codes() { local s=$1 c; shift; for c; do ` +
	`case $c in 0|141) ;; *) echo "[exit codes of the pipeline's parts: $*]" >&2; break;; esac; done; return $s; }; `

// WithPipelineCodes returns a bash script that does the same as the given one, and also prints the exit codes
// of each top-level pipeline in which a part failed. It returns "" if there is nothing to add.
func WithPipelineCodes(script string) string {
	// These would see or show the added commands.
	observes := func(word string) bool { return strings.Contains(script, word) }
	if !observes("|") ||
		slices.ContainsFunc([]string{"PIPESTATUS", "exec ", "trap ", "set -x", "set -ex", "set -eux", "xtrace", "$_"}, observes) {
		return ""
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return ""
	}
	var out strings.Builder
	done := uint(0)
	var visit func(*syntax.Stmt)
	visit = func(statement *syntax.Stmt) {
		list, ok := statement.Cmd.(*syntax.BinaryCmd)
		switch {
		case !ok || statement.Background || statement.Negated:
		case !isPipeline(statement):
			visit(list.X)
			visit(list.Y)
		case !hasHereDocument(statement):
			start, end := list.Pos().Offset(), list.End().Offset()
			fmt.Fprintf(&out, `%s{ %s; errand_codes $? "${PIPESTATUS[@]}"; }`, script[done:start], script[start:end])
			done = end
		}
	}
	for _, statement := range file.Stmts {
		visit(statement)
	}
	if done == 0 {
		return ""
	}
	return reportCodes + out.String() + script[done:]
}

func hasHereDocument(statement *syntax.Stmt) (found bool) {
	syntax.Walk(statement, func(node syntax.Node) bool {
		redirect, ok := node.(*syntax.Redirect)
		found = found || ok && (redirect.Op == syntax.Hdoc || redirect.Op == syntax.DashHdoc)
		return !found
	})
	return found
}
