package workflow

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/errand/errand/run/attempt"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/output/findings"
	"github.com/errand/errand/schemas"
)

// maxPartBytes is the most of a diff that a model is given at once. It reads a longer text less closely.
const maxPartBytes = 120_000

//go:embed prompts
var prompts embed.FS

// review has the model read a diff in parts, each with a history of its own, and adds what it finds to the job's output.
func (r *runner) review(ctx context.Context, step schemas.Step) (string, error) {
	job := r.job
	mode := job.Tree.Workspace.Mode()
	job.Tree.SetMode(schemas.ReadOnly)
	defer job.Tree.SetMode(mode)
	subject, err := readSubject(ctx, job.Tree.Workspace, strings.TrimSpace(r.fill(step.Base)), strings.TrimSpace(r.fill(step.Commit)))
	if err != nil {
		return "", err
	}
	a, err := job.Attempt()
	if err != nil {
		return "", err
	}
	// At about four bytes a token, a part takes a quarter of the window.
	parts := splitDiff(subject.diff, subject.within, min(maxPartBytes, cmp.Or(a.Model.Profile.ContextWindow, maxPartBytes)))
	if len(parts) > job.Spec.MaxSteps {
		return "", schemas.Fail(schemas.BudgetExhausted, "max_steps", "the diff has %d parts, and each takes a step or more", len(parts)).
			Fix("raise --max-steps to about %d, or review less at once", 10*len(parts))
	}
	var said []string
	if len(subject.closed) > 0 {
		leftOut := "left out of the review, as closed to the model: " + text.List(subject.closed, 20)
		job.Emit(schemas.Event{Type: schemas.Warning, Text: leftOut})
		said = append(said, "Some changes were "+leftOut+".")
	} else if len(parts) == 0 {
		said = append(said, "There is nothing to review in "+subject.name+".")
	}
	if len(subject.generated) > 0 {
		said = append(said, "The lines of these generated files were not reviewed: "+text.List(subject.generated, 20)+".")
	}
	earlier := a.Conversation.Messages()
	for i, part := range parts {
		if i > 0 {
			a.Conversation.History.Restart(nil, earlier)
		}
		var found []schemas.Finding
		if found, err = r.reviewPart(ctx, a, subject.prompt(step, r.fill, i, len(parts)), part, subject.source); err != nil {
			said = append(said, fmt.Sprintf("The review ended in part %d of %d.", i+1, len(parts)))
		}
		said, r.found = append(said, job.Result.Answer), append(r.found, found...)
		if err != nil {
			break
		}
	}
	r.reviewed = true
	job.Result.Answer = strings.TrimSpace(strings.Join(said, "\n\n") + "\n\n" + listFindings(findings.Join(r.found).Findings))
	return job.Result.Answer, err
}

func (s subject) prompt(step schemas.Step, fill func(string) string, part, parts int) string {
	lines := []string{loop.Prompt(prompts, "review", s.name)}
	if s.commit != "" {
		lines = append(lines, loop.Prompt(prompts, "review_commit", s.commit))
	}
	if parts > 1 {
		lines = append(lines, loop.Prompt(prompts, "review_part", part+1, parts))
	}
	return strings.TrimSpace(strings.Join(append(lines, fill(step.Message)), "\n\n"))
}

func (r *runner) reviewPart(
	ctx context.Context, a attempt.Attempt, prompt, diff string, source findings.Source,
) ([]schemas.Finding, error) {
	turn, err := attempt.Input{Spec: a.Spec, Tree: a.Tree}.Prompt(ctx, prompt+"\n\n<diff>\n"+diff+"</diff>")
	if err != nil {
		return nil, err
	}
	turn.AskForFindings(source)
	result, err := a.Run(ctx, turn)
	if r.job.Adopt(result); err != nil {
		return nil, err
	}
	var found schemas.Findings
	err = json.Unmarshal(result.Output, &found)
	return found.Findings, err
}

// listFindings is for a person who reads only the answer, which also outlives a review that runs out of budget.
func listFindings(found []schemas.Finding) string {
	var list strings.Builder
	for _, f := range found {
		fmt.Fprintf(&list, "%s:%d: %s: %s\n  %s\n", f.Path, f.Line, f.Severity, text.Line(f.Title, 200), strings.ReplaceAll(f.Body, "\n", "\n  "))
	}
	return list.String()
}
