package tools

import (
	"context"
	_ "embed"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/internal/outline"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/tools/splice"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/schemas"
)

const compilerTimeout = 30 * time.Second

//go:embed check_syntax.py
var checkPython string

// Revision is a file's content before and after a run. Before is nil for a new file.
type Revision struct {
	Path          string
	Before, After []byte
}

// Broken describes each syntax error that a revision brought in, after the file's path. It stops at most of them.
// A complaint of a tree-sitter grammar counts only if the language's own compiler confirms it.
// Files in a folder of test data are passed over, since they may be wrong on purpose.
func (s *Set) Broken(ctx context.Context, revisions iter.Seq[Revision], most int) (problems []string) {
	isTestData := func(folder string) bool {
		return slices.Contains([]string{"testdata", "fixtures", "__fixtures__"}, folder)
	}
	var pythonPaths, pythonSources []string // Each path has two sources: before, then after.
	for r := range revisions {
		now, err := splice.Decode(r.After)
		if err != nil || slices.ContainsFunc(strings.Split(s.w.Rel(r.Path), "/"), isTestData) {
			continue
		}
		if was, err := splice.Decode(r.Before); err == nil && r.Before != nil {
			r.Before = []byte(was.Text)
		}
		if problem := s.newProblem(ctx, s.w.Abs(r.Path), r.Before, []byte(now.Text)); problem != nil && problem.Certain {
			problems = append(problems, r.Path+": "+s.describe(problem, now.Text))
		} else if outline.Extension(r.Path) == ".py" {
			pythonPaths, pythonSources = append(pythonPaths, r.Path), append(pythonSources, string(r.Before), now.Text)
		}
		if len(problems) == most || ctx.Err() != nil {
			return problems
		}
	}
	if pythonPaths != nil {
		found := s.compileErrors(ctx, pythonSources)
		for i, path := range pythonPaths {
			if before, after := found[2*i], found[2*i+1]; before == nil && after != nil && len(problems) < most {
				problems = append(problems, path+": "+s.describe(after, pythonSources[2*i+1]))
			}
		}
	}
	return problems
}

func (s *Set) newProblem(ctx context.Context, path string, before, after []byte) *outline.Problem {
	problem := s.check(ctx, path, after)
	if problem == nil || before != nil && s.check(ctx, path, before) != nil {
		return nil
	}
	return problem
}

// describe returns a problem with its line of text.
func (s *Set) describe(problem *outline.Problem, source string) string {
	description, number := text.Clip(s.show(problem.String()), 300), 0
	for line := range strings.Lines(source) {
		if number++; number == problem.Line {
			return fmt.Sprintf("%s\n%d\t%s", description, number, text.Clip(s.show(strings.TrimRight(line, "\r\n")), 300))
		}
	}
	return description
}

// check returns a file's syntax error. It is certain if each compiler that could judge the file rejected it.
func (s *Set) check(ctx context.Context, path string, source []byte) *outline.Problem {
	parsed := outline.Check(ctx, path, source)
	if parsed == nil || parsed.Certain {
		return parsed
	}
	confirmed := parsed
	for _, program := range s.compilers(path, parsed.Dialect) {
		problem, valid := s.compile(ctx, program, source)
		if valid {
			return nil
		}
		if problem != nil && !confirmed.Certain {
			confirmed = problem
		}
	}
	return confirmed
}

// compiler is a command that parses the file named after it, and runs none of it.
type compiler struct {
	extension string
	argv      []string
}

func (s *Set) compilers(path string, dialect bool) (list []compiler) {
	node := func(extension string) compiler { return compiler{extension, []string{"node", "--check"}} }
	switch extension := outline.Extension(path); {
	case outline.LanguageOf(path) == outline.Python:
		return []compiler{{".py", []string{"python3", "-I", "-S", "-c", checkPython}}}
	case extension == ".java":
		return []compiler{
			{extension, []string{
				"javac", "-J-Duser.language=en", "-encoding", "UTF-8", "-proc:none", "-XDshould-stop.ifError=PARSE", "-XDshould-stop.ifNoError=PARSE",
			}},
		}
	case extension == ".rs":
		for _, edition := range []string{"2021", "2024", "2015"} {
			list = append(list, compiler{extension, []string{"rustc", "-Zunpretty=normal", "--error-format=short", "--edition", edition}})
		}
		return list
	case strings.Contains(extension, "ts"):
		return []compiler{s.typeScript(extension)}
	case dialect || extension == ".jsx":
		return []compiler{s.typeScript(".tsx")}
	case extension == ".js":
		return []compiler{node(".mjs"), node(".cjs")}
	default:
		return []compiler{node(extension)}
	}
}

// typeScript prefers the project's own tsc, where the model could run a program of the project unasked too.
func (s *Set) typeScript(extension string) compiler {
	program, own := "tsc", filepath.Join(s.w.Dir(), "node_modules", ".bin", "tsc")
	if _, err := os.Stat(own); err == nil {
		if mode := s.w.Mode(); mode == schemas.Full || mode == schemas.Workspace && s.w.Sandbox().Level != "none" {
			program = own
		}
	}
	// Without its library, tsc stops after the syntax.
	return compiler{
		extension, []string{program, "--noEmit", "--noLib", "--noResolve", "--pretty", "false", "--jsx", "preserve", "--target", "esnext"},
	}
}

var (
	errorPlace   = lazy.Regexp(`/?checked\.\w+[:(](\d+)`)
	errorMessage = lazy.Regexp(`(?m)(?:^SyntaxError|\berror[^:\n]*): (.*)`)
)

// compile returns neither a problem nor valid if the compiler is missing, fails, or is too old for the code.
func (s *Set) compile(ctx context.Context, program compiler, source []byte) (problem *outline.Problem, valid bool) {
	temp, err := s.w.TempDir()
	if err != nil {
		return nil, false
	}
	// The file is compiled outside the project, whose settings could name another compiler or plugins for it.
	dir := filepath.Join(temp, "syntax-"+strconv.FormatUint(rand.Uint64(), 36))
	defer os.RemoveAll(dir)
	name := "checked" + program.extension
	if s.w.WriteFile(ctx, filepath.Join(dir, name), source) != nil {
		return nil, false
	}
	outcome, err := s.w.Run(ctx, workspace.Command{
		Argv: append(program.argv, name), Dir: dir, Origin: workspace.ByCaller, Timeout: compilerTimeout,
		Env: []string{"RUSTC_BOOTSTRAP=1"}, // Stable rustc has no other way to stop after parsing.
	})
	if err != nil || outcome.TimedOut {
		return nil, false
	}
	place, message := errorPlace().FindStringSubmatch(outcome.Output), errorMessage().FindStringSubmatch(outcome.Output)
	// That error only says that tsc has no library.
	if outcome.ExitCode == 0 || place == nil && strings.Contains(outcome.Output, "error TS2318") {
		return nil, true
	}
	if place == nil || message == nil || strings.Contains(message[1], "preview feature") || strings.Contains(message[1], "-source") {
		return nil, false
	}
	line, _ := strconv.Atoi(place[1])
	return &outline.Problem{Line: line, Message: strings.TrimSpace(message[1]), Certain: true}, false
}
