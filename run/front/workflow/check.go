package workflow

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/prompt"
	"github.com/errand/errand/schemas"
)

// end is the jump target that ends a workflow. A step with that id runs first.
const end = "done"

var builtInNames = []string{"exit_code", "output", "model", "cwd", "branch", "ARGUMENTS"}

// check applies the rules that the schema cannot, so that no workflow fails by them halfway through.
func check(workflow *schemas.Workflow, document *config.Document) error {
	if major, _, _ := strings.Cut(string(workflow.Version), "."); major != "" && major != "1" {
		return fmt.Errorf("%s: version %s is not known to this errand, which reads version 1", document.At("version"), workflow.Version)
	}
	var ids []string
	names := slices.Clone(builtInNames)
	for _, input := range workflow.Inputs {
		names = append(names, input.Name)
	}
	if err := checkPlaceholders(workflow.Verify, names, true); err != nil {
		return fmt.Errorf("%s: verify: %w", document.At("verify"), err)
	}
	for i, step := range workflow.Steps {
		if slices.Contains(ids, step.ID) {
			return fmt.Errorf("%s: an earlier step has the id %q too", document.At("steps", strconv.Itoa(i), "id"), step.ID)
		}
		ids, names = append(ids, step.ID), append(names, "steps."+step.ID+".output", "steps."+step.ID+".exit_code")
		if step.Capture != "" {
			names = append(names, step.Capture)
		}
	}
	for i, step := range workflow.Steps {
		for _, rule := range []func() (string, error){
			func() (string, error) { return checkKeys(step) },
			func() (string, error) { return checkJumps(step, append(ids, end)) },
			func() (string, error) { return checkTemplates(step, names) },
		} {
			if key, err := rule(); err != nil {
				return fmt.Errorf("%s: step %s: %w", document.At("steps", strconv.Itoa(i), key), step.ID, err)
			}
		}
	}
	return nil
}

func checkKeys(step schemas.Step) (string, error) {
	for _, key := range []struct {
		name     string
		set      bool
		types    string
		required bool
	}{
		{"message", strings.TrimSpace(step.Message) != "", "prompt output review", step.Type != "review"},
		{"base", step.Base != "", "review", false},
		{"commit", step.Commit != "", "review", false},
		{"command", strings.TrimSpace(string(step.Command)) != "", "shell command", true},
		{"continue_on_error", step.ContinueOnError, "shell check", false},
		{"fail", step.Fail, "output", false},
		{"if", step.If != "", "condition", false},
		{"then", step.Then != "", "condition", false},
		{"else", step.Else != "", "condition", false},
		{"loop_until", step.LoopUntil != "", "prompt shell command output", false},
	} {
		belongs := slices.Contains(strings.Fields(key.types), step.Type)
		if key.set && !belongs {
			return key.name, fmt.Errorf("a %s step takes no %s", step.Type, key.name)
		}
		if !key.set && belongs && key.required {
			return "type", fmt.Errorf("a %s step needs a %s", step.Type, key.name)
		}
	}
	return "", nil
}

func checkJumps(step schemas.Step, targets []string) (string, error) {
	for _, jump := range [][2]string{{"then", step.Then}, {"else", step.Else}, {"on_max_iterations", step.OnMaxIterations}} {
		if key, target := jump[0], jump[1]; target != "" && !slices.Contains(targets, target) {
			return key, fmt.Errorf("%s names no step: %q%s", key, target, schemas.Suggest(target, targets))
		}
	}
	return "", nil
}

func checkTemplates(step schemas.Step, names []string) (string, error) {
	for _, template := range [][2]string{
		{"base", step.Base}, {"commit", step.Commit},
		{"message", step.Message}, {"command", string(step.Command)}, {"if", step.If},
		{"loop_until", step.LoopUntil}, {"max_iterations", string(step.MaxIterations)},
	} {
		key, text := template[0], template[1]
		err := checkPlaceholders(text, names, key == "message" || key == "command")
		if err == nil && text != "" {
			err = checkSyntax(step, key, text, names)
		}
		if err != nil {
			return key, err
		}
	}
	return "", nil
}

// checkPlaceholders refuses those that stand for nothing. Prose and scripts may hold braces of their own, so in
// such free text it refuses only what looks like a misspelling.
func checkPlaceholders(text string, names []string, free bool) (err error) {
	prompt.Fill(text, func(written string) (string, bool) {
		name := prompt.PlaceholderName(written)
		meant := !free || strings.HasPrefix(name, "steps.") || name[0] != '.' && schemas.Nearest(name, names[len(builtInNames):]) != ""
		if written[0] == '{' && meant && !slices.Contains(names, name) && !strings.HasPrefix(name, "env.") {
			err = fmt.Errorf("%s stands for nothing%s", written, schemas.Suggest(name, names))
		}
		return "", false
	})
	return err
}

func checkSyntax(step schemas.Step, key, text string, names []string) (err error) {
	switch {
	case key == "if" || key == "loop_until":
		_, err = holds(text, func(text string) string { return text })
	case key == "max_iterations" && !strings.Contains(text, "{{"):
		_, err = iterations(text)
	case key == "command" && step.Type == "shell":
		_, _, err = bindScript(text, func(written string) (string, bool) {
			name := prompt.PlaceholderName(written)
			return "0", slices.Contains(names, name) || strings.HasPrefix(name, "env.")
		})
	}
	return err
}

// holds evaluates a condition. It is split before its values are filled in, so none can pass for an operator.
func holds(condition string, fill func(string) string) (bool, error) {
	for _, operator := range []string{"==", "!="} {
		if sides := strings.Split(condition, operator); len(sides) == 2 {
			operand := func(side string) string {
				side = strings.TrimSpace(side)
				if len(side) > 1 && (side[0] == '"' || side[0] == '\'') && side[0] == side[len(side)-1] {
					side = side[1 : len(side)-1]
				}
				return strings.TrimSpace(fill(side))
			}
			return (operand(sides[0]) == operand(sides[1])) == (operator == "=="), nil
		}
	}
	return false, errors.New("a condition is two values with one == or != between them")
}

func iterations(text string) (int, error) {
	count, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || count < 1 || count > maxIterations {
		return 0, fmt.Errorf("max_iterations is %q, and must be a whole number from 1 to %d", text, maxIterations)
	}
	return count, nil
}
