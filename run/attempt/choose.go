package attempt

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/prompt"
	"github.com/errand/errand/run/verify"
	"github.com/errand/errand/run/verify/checkfiles"
	"github.com/errand/errand/schemas"
)

//go:embed prompts/choice.json
var choiceSchema []byte

// criterion drops the candidates whose cost is not the lowest.
type criterion struct {
	// costs gets those that are left.
	costs func(left []*candidate) func(*candidate) int
	// won is said of the last one left, and lost of each that is dropped.
	won, lost string
}

func by(cost func(*candidate) int, won, lost string) criterion {
	return criterion{func([]*candidate) func(*candidate) int { return cost }, won, lost}
}

// criteriaFor returns the rules by which passing candidates are ranked, the weightiest first.
func criteriaFor(ctx context.Context, runs []verify.CrossRun) []criterion {
	sum := func(cost func(verify.CrossRun) int) func(*candidate) int {
		return func(c *candidate) (total int) {
			for _, run := range runs {
				if run.To == c.number {
					total += cost(run)
				}
			}
			return total
		}
	}
	authors, unloaded := sum(func(verify.CrossRun) int { return 1 }), sum(func(run verify.CrossRun) int { return oneIf(run.Unloaded) })
	return []criterion{
		by((*candidate).distance, "it alone passed", ""),
		// Code that does nothing fails no test, because none loads on it.
		by(func(c *candidate) int {
			isUnchecked := func(item schemas.Attention) bool { return item.Kind == schemas.Unchecked }
			return oneIf(slices.ContainsFunc(c.result.Verdict.Attention, isUnchecked) && authors(c) > 0 && unloaded(c) == authors(c))
		}, "tests speak for it alone", "no test speaks for it, and the others' tests do not load on it"),
		// Each author has one vote, so that a candidate's wrong tests cannot outvote the others by their number.
		by(sum(func(run verify.CrossRun) int { return min(1, len(run.Failures)) }),
			"it passes the tests of the most candidates", "more candidates have tests that it fails"),
		by(sum(func(run verify.CrossRun) int { return run.Backing(runs) }),
			"the tests that it fails pass on the fewest candidates", "the tests that it fails pass on more candidates"),
		by(sum(func(run verify.CrossRun) int { return len(run.Failures) }),
			"it passes the most of the others' tests", "it fails more of the others' tests"),
		// Doing nothing would otherwise win, as the smallest patch with the least to read.
		by(func(c *candidate) int { return oneIf(c.trial.changes.Empty()) }, "it alone changed something", "it changed nothing"),
		by(func(c *candidate) int { return len(c.result.Verdict.Attention) }, "it needs the least attention", "it needs more attention"),
		{
			func(left []*candidate) func(*candidate) int { return judgesChoice(ctx, left) },
			"the judge preferred it", "the judge preferred another",
		},
		by((*candidate).size, "it has the smallest patch", "it has a larger patch"),
	}
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// choose returns the best candidate, and says of each why it was or was not that one.
func choose(ctx context.Context, all []*candidate, runs []verify.CrossRun) (*candidate, []schemas.Candidate) {
	criteria := criteriaFor(ctx, runs)
	if !slices.ContainsFunc(all, func(c *candidate) bool { return c.outcome == nil }) {
		criteria = criteria[:1]
	}
	criteria = append(criteria, by(func(c *candidate) int { return c.number }, "it is the first of equals", "an earlier one is as good"))

	entries := make([]schemas.Candidate, len(all))
	left, won := slices.Clone(all), ""
	for _, rule := range criteria {
		cost := rule.costs(left)
		lowest := cost(slices.MinFunc(left, func(a, b *candidate) int { return cost(a) - cost(b) }))
		left = slices.DeleteFunc(left, func(c *candidate) bool {
			entries[c.number-1].Why = rule.lost
			return cost(c) > lowest
		})
		won = rule.won
		if len(left) == 1 {
			break
		}
	}
	for i, c := range all {
		entry := &entries[i]
		entry.Model, entry.Status, entry.Chosen, entry.Usage = c.Models.NameOf(c.Model), schemas.Completed, c == left[0], c.result.Usage
		if entry.Usage.ByModel == nil {
			entry.Usage = schemas.NewResult().Usage
		}
		if failure := schemas.AsError(c.outcome); failure != nil {
			entry.Status, entry.Why = failure.Status, text.Line(c.Output.Masker.Mask(failure.Message), 500)
		}
		if entry.Chosen && c.outcome != nil {
			entry.Why = "none passed, and this one came nearest: " + entry.Why
		} else if entry.Chosen {
			entry.Why = won
		}
	}
	return left[0], entries
}

// distance says how far a candidate ended from passing. It is 0 if it passed.
func (c *candidate) distance() int {
	failure := schemas.AsError(c.outcome)
	if failure == nil {
		return 0
	}
	// Work that was cut short can be resumed, and so is worth more than work that the model gave up.
	nearest := []schemas.Status{
		schemas.Interrupted, schemas.BudgetExhausted, schemas.VerifyFailed, schemas.InvalidOutput, schemas.Blocked, schemas.Stuck,
	}
	distance := cmp.Or(1+slices.Index(nearest, failure.Status), 1+len(nearest))
	if c.trial == nil || c.trial.changes == nil || len(c.trial.changes.Files) == 0 {
		distance += 1 + len(nearest)
	}
	return distance
}

// size counts the lines of the patch, without its tests, so that a candidate does not lose for having written more of them.
func (c *candidate) size() (lines int) {
	for _, change := range c.trial.changes.List() {
		if !checkfiles.IsTest(change.Path) {
			lines += max(1, change.AddedLines+change.RemovedLines)
		}
	}
	return lines
}

// judgesChoice gives the judge's favourite the lowest cost. Without a judge, or without a clear answer, all have the same.
func judgesChoice(ctx context.Context, left []*candidate) func(*candidate) int {
	choice, first := 0, left[0]
	differs := func(c *candidate) bool {
		return verify.DigestOf(c.trial.changes) != verify.DigestOf(first.trial.changes) || len(c.trial.changes.Files) == 0
	}
	if first.Spec.Judge != "" && slices.ContainsFunc(left, differs) {
		var err error
		if choice, err = askForChoice(ctx, left); err != nil {
			first.Output.Warn("the judge did not choose among the candidates: " + err.Error())
		}
	}
	return func(c *candidate) int { return oneIf(c.number != choice) }
}

func askForChoice(ctx context.Context, left []*candidate) (int, error) {
	worker := left[0].Attempt
	model, err := worker.Models.Named(worker.Spec.Judge)
	validator, invalid := schemas.Compile(choiceSchema)
	if err = cmp.Or(err, invalid); err != nil {
		return 0, err
	}
	var works []string
	for _, c := range left {
		work := describeWork(c.Tree.Workspace, c.trial.changes, c.result.Answer, maxJudgedDiffBytes/len(left))
		works = append(works, promptText("choose_candidate", c.number, work))
	}
	// It reads the tree as all of them found it, and its events are no candidate's.
	worker.Tree, worker.Tools, worker.candidate = left[0].trial.home, left[0].trial.home.Tools, 0
	judge := worker.Child("choice", model)
	judge.System = promptText("choose")
	answer, err := judge.Run(ctx, Turn{
		Message: providers.UserText(promptText("judge_task", worker.Conversation.Task(), strings.Join(works, "\n\n"))),
		Notes:   []string{prompt.OutputNote(bytes.TrimSpace(choiceSchema))}, Output: validator,
	})
	var output struct{ Candidate int }
	if err = cmp.Or(err, json.Unmarshal(answer.Output, &output)); err != nil {
		return 0, err
	}
	if !slices.ContainsFunc(left, func(c *candidate) bool { return c.number == output.Candidate }) {
		return 0, fmt.Errorf("it named candidate %d, which it was not offered", output.Candidate)
	}
	return output.Candidate, nil
}
