package tools

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"strings"

	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/internal/outline"
	"github.com/errand/errand/run/workspace"
)

//go:embed compile_all.py
var compileAll string

// lastingPythonError matches the errors that every version of Python gives.
// Any other could just mean that the python3 here is older than the code.
var lastingPythonError = lazy.Regexp(`outside (of an? )?(async\w* )?(function|loop)|not properly in loop|` +
	`argument (unpacking )?follows|follows (default|parameter with)|keyword argument repeated|` +
	`duplicate argument|cannot (assign to|delete)|cannot contain assignment|nonlocal|` +
	`global declaration|is parameter and|must occur at the beginning|only allowed at module level|` +
	`must be last|must be parenthesized$|leading zeros|invalid (decimal|character|non-printable)|` +
	`unicode error|indent|starred|future feature|Missing parentheses|named arguments must`)

// compileErrors returns what Python's compiler finds wrong in each source, where our grammar may have found nothing.
// One process compiles them all. Without python3 nothing is found.
func (s *Set) compileErrors(ctx context.Context, sources []string) []*outline.Problem {
	problems := make([]*outline.Problem, len(sources))
	input, _ := json.Marshal(sources)
	var output bytes.Buffer
	_, err := s.w.Run(ctx, workspace.Command{
		Argv: []string{"python3", "-I", "-S", "-c", compileAll}, Dir: "$TMPDIR",
		Stdin: input, Stdout: &output, Origin: workspace.ByCaller, Timeout: compilerTimeout,
	})
	var found []*outline.Problem
	if err != nil || json.Unmarshal(output.Bytes(), &found) != nil || len(found) != len(sources) {
		return problems
	}
	for i, problem := range found {
		if problem != nil && lastingPythonError().MatchString(problem.Message) && !strings.Contains(problem.Message, "multiple exception types") {
			problems[i] = problem
		}
	}
	return problems
}
