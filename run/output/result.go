package output

import (
	"cmp"
	"io"
	"strings"

	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

// Page is what a report shows. Only Result is required.
type Page struct {
	Prompt  string
	Result  *schemas.Result
	Events  []schemas.Event
	Changes *changes.Set
	// Mask hides secrets. It is given all text, and each file whole, before anything is cut.
	Mask func(string) string
}

// hints name the flags that mend an outcome of the loop, which knows no flag itself.
var hints = map[string]string{
	"max_steps":      "raise --max-steps",
	"max_tool_calls": "raise --max-tool-calls",
	"max_tokens":     "raise --max-tokens",
	"max_cost":       "raise --max-cost",
	"timeout":        "raise --timeout",
	"max_output":     "raise the profile's max_output, lower --thinking, or ask for less at once",
	"stuck":          "give the task more detail, or try a stronger model with --escalate",
}

// Paths returns the files that are open, with links resolved.
func (r *Run) Paths() []string { return r.files.paths() }

// RemovePlaceholders removes the empty files that Open made, so that no command sees or commits them.
func (r *Run) RemovePlaceholders() { r.files.dropPlaceholders(r.files.record) }

// Recording returns where the model's replies are to be written, or nil.
func (r *Run) Recording() io.Writer {
	if r.files.record == nil {
		return nil
	}
	return &recordingWriter{file: r.files.record, masker: r.Masker}
}

// SetChanges lists the changes in the result and writes the patch. It returns the run's first failure to write a file.
func (r *Run) SetChanges(set *changes.Set) error {
	r.ListChanges(set)
	for _, warning := range set.Warnings {
		r.Warn(warning)
	}
	r.files.write(r.files.diff, set.Patch)
	return r.files.err
}

// ListChanges sets the result's changes alone.
func (r *Run) ListChanges(set *changes.Set) {
	r.Result.Changes = set.List()
	for i := range r.Result.Changes {
		r.mask(&r.Result.Changes[i].Path)
	}
}

// WriteReport renders the page of a run that ends with outcome, if one was asked for.
func (r *Run) WriteReport(render func(io.Writer, Page) error, outcome error, set *changes.Set) {
	if r.files.report == nil {
		return
	}
	r.conclude(outcome)
	r.files.write(r.files.report, func(w io.Writer) error {
		return render(w, Page{r.Masker.Mask(r.Prompt), r.Result, r.kept, set, r.Masker.Mask})
	})
}

// End finishes the result and the event stream. A run with an output that could not be written is never completed.
func (r *Run) End(outcome error) *schemas.Result {
	if r.Amend != nil {
		r.Amend(r.Result)
	}
	r.conclude(cmp.Or(outcome, r.files.err))
	r.files.write(r.files.sarif, func(w io.Writer) error { return r.Findings.WriteSARIF(w, r.Result) })
	r.files.write(r.files.codeQuality, func(w io.Writer) error { return r.Findings.WriteCodeQuality(w, r.Result) })
	outcome = cmp.Or(outcome, r.files.err)
	r.conclude(outcome)
	r.endTrace()
	r.Emit(schemas.Event{Type: schemas.RunFinished, Result: r.Result})
	if err := r.files.close(); outcome == nil && err != nil {
		r.conclude(err)
	}
	return r.Result
}

// conclude sets the result's status and hides the secrets in it.
func (r *Run) conclude(outcome error) {
	result := r.Result.End(outcome)
	r.mask(&result.Answer)
	if result.Error != nil || r.FixedOutput != nil {
		result.Output = r.FixedOutput
	}
	for i := range result.Questions {
		r.mask(&result.Questions[i])
	}
	if result.Error == nil {
		return
	}
	failure := *result.Error
	failure.Hint = cmp.Or(failure.Hint, hints[failure.Code])
	unfinished := failure.Status == schemas.BudgetExhausted || failure.Status == schemas.Interrupted || failure.Code == "blocked"
	if unfinished && r.ResumeHint != "" {
		failure.Hint = strings.TrimPrefix(failure.Hint+"; "+r.ResumeHint, "; ")
	}
	r.mask(&failure.Message, &failure.Hint)
	result.Error = &failure
}
