package workflow

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/prompt"
	"github.com/errand/errand/run/workspace/policy"
)

// A placeholder is swapped for a plain word while the script is parsed, to learn in what quoting it stands.
var marker = lazy.Regexp(`ERRAND_VALUE_\d+_`)

// showScript returns a bound script with each value, quoted, in place of its variable. That is what a person approves.
func showScript(script string, env []string) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")
	var pairs []string
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		pairs = append(pairs, `"${`+name+`}"`, policy.Quote(value), "${"+name+"-}", escape.Replace(value))
	}
	return strings.NewReplacer(pairs...).Replace(script)
}

// bindScript returns a script with a variable in place of each {{placeholder}}, and those variables.
// The values never become part of the script's text, so the shell cannot read them as syntax.
func bindScript(template string, lookup func(string) (string, bool)) (script string, env []string, err error) {
	values, unset := map[string]string{}, ""
	marked := prompt.Fill(template, func(written string) (string, bool) {
		value, ok := lookup(written)
		if variable, isEnv := strings.CutPrefix(prompt.PlaceholderName(written), "env."); !ok && isEnv {
			unset = variable
		}
		if !ok || written[0] == '$' { // $NAME is the shell's own
			return "", false
		}
		name := fmt.Sprintf("ERRAND_VALUE_%d_", len(values))
		values[name] = strings.ReplaceAll(value, "\x00", "")
		return name, true
	})
	if unset != "" {
		return "", nil, fmt.Errorf("its command uses the variable %s, which is not set", unset)
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(marked), "")
	if err != nil {
		return "", nil, fmt.Errorf("its command is not valid shell: %w", err)
	}

	var out strings.Builder
	last := 0
	for _, at := range marker().FindAllStringIndex(marked, -1) {
		name := marked[at[0]:at[1]]
		value, ours := values[name]
		if !ours {
			continue
		}
		reference, variables, err := refer(name, value, enclosing(file, uint(at[0])))
		if err != nil {
			return "", nil, err
		}
		out.WriteString(marked[last:at[0]] + reference)
		env, last = append(env, variables...), at[1]
	}
	return out.String() + marked[last:], env, nil
}

// enclosing returns the nodes around an offset, the outermost first.
func enclosing(file *syntax.File, offset uint) (around []syntax.Node) {
	var stack []syntax.Node
	syntax.Walk(file, func(node syntax.Node) bool {
		if node == nil {
			stack = stack[:len(stack)-1]
			return true
		}
		stack = append(stack, node)
		switch node.(type) {
		case *syntax.Lit, *syntax.SglQuoted:
			if node.Pos().Offset() <= offset && offset < node.End().Offset() {
				around = slices.Clone(stack)
			}
		}
		return true
	})
	return around
}

// refer returns what to write for a value inside those nodes, and the variables that it needs.
func refer(name, value string, around []syntax.Node) (reference string, env []string, err error) {
	reference, env = `"${`+name+`}"`, []string{name + "=" + value}
	for i, node := range slices.Backward(around) {
		if isArithmetic(node) {
			// The shell evaluates what a variable holds there, so only a number may be in it.
			if _, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64); err != nil {
				return "", nil, fmt.Errorf("its command does arithmetic on %.40q, which is not a whole number", value)
			}
			return strings.TrimSpace(value), nil, nil
		}
		switch node := node.(type) {
		case *syntax.SglQuoted:
			reopen := "'"
			if node.Dollar {
				reopen = "$'"
			}
			reference = "'" + reference + reopen
		case *syntax.DblQuoted:
			reference = "${" + name + "-}" // The dash tells this form from the quoted one, even between the template's own quotes.
		case *syntax.Redirect:
			if around[i+1] == node.Hdoc {
				if node.Word.Lit() == "" || strings.Contains(node.Word.Lit(), `\`) {
					return "", nil, errors.New("a value cannot go in a here-document whose delimiter is quoted")
				}
				reference = "${" + name + "-}"
			}
		case *syntax.CallExpr:
			return referInCall(node, around[i+1], name, value, reference)
		case *syntax.Stmt:
			return reference, env, nil
		}
	}
	return reference, env, nil
}

func referInCall(call *syntax.CallExpr, word syntax.Node, name, value, reference string) (string, []string, error) {
	at := slices.IndexFunc(call.Args, func(arg *syntax.Word) bool { return syntax.Node(arg) == word })
	if at == 0 && call.Args[0].Lit() == name {
		// A value that is the command is split into a program and its arguments, and nothing more.
		if !isOneCommand(value) {
			return "", nil, fmt.Errorf("its command is the value %.80q, and a value is never shell syntax; "+
				"give a program and its arguments, such as: sh -c 'make && make test'", value)
		}
		var references, env []string
		for i, piece := range prompt.SplitWords(value) {
			references, env = append(references, fmt.Sprintf(`"${%s%d}"`, name, i)), append(env, fmt.Sprintf("%s%d=%s", name, i, piece))
		}
		return strings.Join(references, " "), env, nil
	}
	for i, earlier := range call.Args[:max(at, 0)] {
		program := path.Base(earlier.Lit())
		option := call.Args[at-1].Lit()
		script := slices.Contains([]string{"sh", "bash", "dash", "zsh"}, program) &&
			strings.HasPrefix(option, "-") && strings.HasSuffix(option, "c")
		if script || (i == 0 && (program == "eval" || program == "let" || program == "trap")) {
			return "", nil,
				fmt.Errorf("%s would read a value as shell syntax; pass it as an argument, as in: sh -c 'echo \"$1\"' sh {{value}}", program)
		}
	}
	return reference, []string{name + "=" + value}, nil
}

// isOneCommand reports whether a shell would read the text as it will be run: as a program and its arguments.
func isOneCommand(text string) bool {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil || len(file.Stmts) != 1 {
		return false
	}
	statement := file.Stmts[0]
	call, plain := statement.Cmd.(*syntax.CallExpr)
	return plain && len(call.Assigns) == 0 && len(statement.Redirs) == 0 && !statement.Negated && !statement.Semicolon.IsValid()
}

func isArithmetic(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop:
		return true
	case *syntax.ParamExp:
		return node.Index != nil || node.Slice != nil
	case *syntax.Assign:
		return node.Index != nil
	case *syntax.BinaryTest:
		return slices.Contains([]syntax.BinTestOperator{
			syntax.TsEql, syntax.TsNeq, syntax.TsLeq, syntax.TsGeq, syntax.TsLss, syntax.TsGtr,
		}, node.Op)
	}
	return false
}
