package workflow

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/internal/shell"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/output/findings"
	"github.com/errand/errand/run/prompt"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/schemas"
)

const (
	// defaultIterations bounds a loop_until that names no bound.
	defaultIterations = 10
	// defaultVisits bounds how often jumps may lead to one step.
	defaultVisits = 100
	maxIterations = 10_000
)

// Run is the work of running the workflow of that name. words are its inputs, as key=value or in order.
func Run(name string, words []string) run.Stages {
	r := &runner{visits: map[string]int{}}
	return run.Stages{
		NotResumable: true,
		Validate: func(ctx context.Context, job *run.Job) error {
			if s := job.Spec; s.OutputSchema != nil || s.Plan || s.InCopies() || s.Escalate != "" {
				return schemas.Setup("bad_flag", "a workflow takes no --output-schema, --plan, --attempts, --candidates or --escalate").
					Fix("give its steps a loop instead")
			}
			workflow, err := Find(ctx, job.Tree.Library, name)
			if err != nil {
				return err
			}
			if job.Spec.Findings && !slices.ContainsFunc(workflow.Steps, func(step schemas.Step) bool { return step.Type == "review" }) {
				return schemas.Setup("bad_flag", "the workflow %s has no review step, and so gives no findings", name).
					Fix("leave out --findings, --sarif and --code-quality")
			}
			r.job, r.steps = job, workflow.Steps
			if r.values, err = prompt.Bind("the workflow "+name, workflow.Inputs, words); err != nil {
				return err
			}
			if workflow.Path == builtInPath && name == "review" && len(words) > 0 && r.values["base"]+r.values["commit"] == "" {
				return schemas.Setup("bad_argument", "the review was given an empty base or commit").
					Fix("check that the variable is set; to review the uncommitted work, give no argument")
			}
			if err := r.addCheck(workflow.Verify); err != nil {
				return err
			}
			return r.prepare(ctx)
		},
		Work: func(ctx context.Context, job *run.Job) error {
			err := r.run(ctx)
			if r.reviewed || job.Spec.Findings {
				job.Result.Output, _ = json.Marshal(findings.Join(r.found))
			}
			return err
		},
	}
}

type runner struct {
	job    *run.Job
	steps  []schemas.Step
	values map[string]string
	visits map[string]int
	calls  int
	// found holds the findings of all review steps so far.
	found    []schemas.Finding
	reviewed bool
}

func (r *runner) addCheck(template string) error {
	if template == "" {
		return nil
	}
	script, env, err := bindScript(template, r.lookup())
	if err != nil {
		return schemas.Setup("bad_workflow", "the workflow's check cannot run: %v", err).Fix("correct its verify key or the value")
	}
	return r.job.AddCheck(showScript(script, env))
}

// prepare finds what would stop a later step, before the first has had any effect.
func (r *runner) prepare(ctx context.Context) error {
	for _, step := range r.steps {
		r.values["steps."+step.ID+".output"], r.values["steps."+step.ID+".exit_code"] = "", ""
		if _, isInput := r.values[step.Capture]; !isInput && step.Capture != "" {
			r.values[step.Capture] = ""
		}
	}
	for _, step := range r.steps {
		if step.Type == "prompt" || step.Type == "command" || step.Type == "review" {
			if _, err := r.job.Attempt(); err != nil {
				return err
			}
		}
		if step.Type == "check" && r.job.Spec.Verify == "" {
			return stepError(schemas.SetupError, "bad_workflow", step, "there is no check to run").
				Fix("give the workflow a verify key, or pass --verify")
		}
		if step.Type == "command" {
			if _, err := r.commandPrompt(ctx, step); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *runner) run(ctx context.Context) error {
	for at := 0; at < len(r.steps); {
		step := r.steps[at]
		target, err := r.visit(ctx, step)
		if err != nil || (step.ID == end && target == "") {
			return err
		}
		if at++; target != "" {
			at = slices.IndexFunc(r.steps, func(step schemas.Step) bool { return step.ID == target })
			if at < 0 {
				return nil
			}
		}
	}
	return nil
}

// visit runs a step as often as it asks, and returns the step to go to, or "" for the next.
func (r *runner) visit(ctx context.Context, step schemas.Step) (target string, err error) {
	repeats, visits := 1, defaultVisits
	if step.LoopUntil != "" {
		repeats = defaultIterations
	}
	if step.MaxIterations != "" {
		if repeats, err = iterations(r.fill(string(step.MaxIterations))); err != nil {
			return "", stepError(schemas.SetupError, "bad_workflow", step, "%v", err)
		}
		if step.Type == "condition" {
			visits = repeats
		}
	}
	if r.visits[step.ID]++; r.visits[step.ID] > visits {
		if r.visits[step.ID] > visits+defaultVisits { // Its on_max_iterations keeps leading back here.
			step.OnMaxIterations = ""
		}
		return exhausted(step, visits)
	}
	if step.Type == "condition" {
		if holding, _ := holds(step.If, r.fill); holding || step.If == "" {
			return step.Then, nil
		}
		return step.Else, nil
	}
	return r.repeat(ctx, step, repeats)
}

func (r *runner) repeat(ctx context.Context, step schemas.Step, times int) (target string, err error) {
	for range times {
		if ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
		output, exitCode, err := r.perform(ctx, step)
		if err != nil {
			return "", err
		}
		output, code := strings.TrimRight(output, "\r\n"), strconv.Itoa(exitCode)
		r.values["steps."+step.ID+".output"], r.values["steps."+step.ID+".exit_code"] = output, code
		r.values["output"], r.values["exit_code"], r.values[step.Capture] = output, code, output
		if ended, _ := holds(step.LoopUntil, r.fill); ended {
			return "", nil
		}
		if exitCode != 0 && !step.ContinueOnError && step.LoopUntil == "" {
			return "", stepError(schemas.VerifyFailed, "step_failed", step, "its command exited with %d: %s",
				exitCode, cmp.Or(text.Tail(output, 1000), "(no output)")).
				Fix("set continue_on_error on the step to go on regardless")
		}
	}
	if step.LoopUntil == "" {
		return "", nil
	}
	return exhausted(step, times)
}

func exhausted(step schemas.Step, limit int) (string, error) {
	if step.OnMaxIterations != "" {
		return step.OnMaxIterations, nil
	}
	return "", stepError(schemas.Stuck, "max_iterations", step, "it has run %d times, which is its limit", limit).
		Fix("raise its max_iterations, or name a step in on_max_iterations")
}

func stepError(status schemas.Status, code string, step schemas.Step, format string, args ...any) *schemas.Error {
	return schemas.Fail(status, code, "step %s: %s", step.ID, fmt.Sprintf(format, args...)).
		Fix("errand workflow list --json says where the workflow's file is")
}

func (r *runner) perform(ctx context.Context, step schemas.Step) (output string, exitCode int, err error) {
	text := r.fill(step.Message)
	switch step.Type {
	case "shell":
		return r.shell(ctx, step)
	case "check":
		return r.check(ctx, step)
	case "review":
		output, err = r.review(ctx, step)
		return output, 0, err
	case "output":
		text = r.job.Tree.Workspace.Mask(strings.TrimSpace(text))
		r.job.Result.Answer = strings.TrimSpace(r.job.Result.Answer + "\n\n" + text)
		r.job.Emit(schemas.Event{Type: schemas.Text, Text: "\n" + text + "\n"})
		if step.Fail {
			return "", 0, stepError(schemas.VerifyFailed, "step_failed", step, "%s", text)
		}
		return text, 0, nil
	case "command":
		if text, err = r.commandPrompt(ctx, step); err != nil {
			return "", 0, err
		}
	}
	if strings.TrimSpace(text) == "" {
		return "", 0, stepError(schemas.SetupError, "no_prompt", step, "its prompt is empty once its values are filled in")
	}
	err = r.job.Prompt(ctx, text)
	return r.job.Result.Answer, 0, err
}

// check gives the verdict on the work so far. Its output is what a model would be told of a refusal.
func (r *runner) check(ctx context.Context, step schemas.Step) (output string, exitCode int, err error) {
	err = r.job.Check(ctx)
	if refusal, refused := errors.AsType[*loop.Rejection](err); refused && step.ContinueOnError {
		return r.job.Tree.Workspace.Mask(refusal.Feedback), 1, nil
	}
	return "", 0, err
}

// commandPrompt splits a command step into words before filling them in, so that each value stays one argument.
func (r *runner) commandPrompt(ctx context.Context, step schemas.Step) (string, error) {
	words := prompt.SplitWords(prompt.Fill(string(step.Command), func(written string) (string, bool) {
		return strings.Join(strings.Fields(written), ""), true
	}))
	for i := range words[1:] {
		words[i+1] = r.fill(words[i+1])
	}
	return r.job.Tree.Library.Command(ctx, strings.TrimPrefix(words[0], "/"), words[1:], r.model())
}

// shell runs a step's script under the same rules as a command of the model's: a workflow may come with the checkout.
func (r *runner) shell(ctx context.Context, step schemas.Step) (output string, exitCode int, err error) {
	w := r.job.Tree.Workspace
	script, env, err := bindScript(string(step.Command), r.lookup())
	if err != nil {
		return "", 0, stepError(schemas.SetupError, "bad_workflow", step, "%v", err)
	}
	r.calls++
	shown := showScript(script, env)
	arguments, _ := json.Marshal(map[string]string{"command": w.Mask(shown)})
	call := loop.Describe(fmt.Sprintf("%s-%d-%d", step.ID, r.job.Result.Run.StartedAt.UnixMilli(), r.calls),
		"shell", loop.Execute, string(arguments))
	r.job.Emit(schemas.Event{Type: schemas.ToolStarted, Call: call})
	started, caller := time.Now(), workspace.CallerOf(r.job.As(ctx, call.Name))
	caller.CallID = call.ID
	outcome, err := r.runUnlessVetoed(workspace.WithCaller(ctx, caller), arguments,
		workspace.Command{Script: script, Rewrite: shell.Strict, Env: env, Shown: shown})
	if err != nil {
		outcome = &workspace.Outcome{ExitCode: 1, Output: w.Mask(err.Error())}
		err = stepError(schemas.Blocked, "step_not_run", step, "%v", err)
	}
	r.job.Emit(schemas.Event{Type: schemas.ToolFinished, Call: call, Outcome: &schemas.Outcome{
		OK: outcome.ExitCode == 0, Output: outcome.Output, DurationMS: time.Since(started).Milliseconds(),
	}})
	return outcome.Output, outcome.ExitCode, err
}

// runUnlessVetoed shows the command to the plugins as a call of bash.
func (r *runner) runUnlessVetoed(ctx context.Context, arguments json.RawMessage, command workspace.Command) (*workspace.Outcome, error) {
	w := r.job.Tree.Workspace
	plugins, err := r.job.Tree.Tools.Plugins(ctx)
	if veto := plugins.Veto(w); veto != nil {
		err = veto(ctx, "bash", arguments)
	}
	if err != nil {
		return nil, err
	}
	return w.Run(ctx, command)
}

func (r *runner) model() string { return *cmp.Or(r.job.Result.Config.Model, &r.job.Spec.Model) }

func (r *runner) lookup() func(string) (string, bool) {
	lookup, masker := r.job.Tree.Library.Lookup(r.values, r.model()), r.job.Tree.Workspace.Masker()
	return func(written string) (string, bool) {
		value, ok := lookup(written)
		if strings.HasPrefix(prompt.PlaceholderName(written), "env.") {
			value = masker.Mask(value) // A command gets a secret only by --pass-env.
		}
		return value, ok && written[0] == '{'
	}
}

func (r *runner) fill(text string) string { return prompt.Fill(text, r.lookup()) }
