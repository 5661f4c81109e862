package verify

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/verify/checkfiles"
	"github.com/errand/errand/run/verify/runners"
	"github.com/errand/errand/schemas"
)

// This file has what candidates need of the checks. They take turns in one clean tree.

// EmitTo sends the events of these checks to emit, which can say whose they are.
func (c *Checks) EmitTo(emit func(schemas.Event)) { c.emit = emit }

// skipsTurn reports whether a command that is not the check may run while another candidate is using the clean tree.
func (c *Checks) skipsTurn(script string) bool {
	return c.spec.Candidates > 1 && !mayRunCargo().MatchString(script)
}

// Failure is a test of one candidate's that fails on another's code.
type Failure struct {
	// Name is the test's. Where the runner gives none, it says which tests are meant.
	Name string
	// Path and Line are zero if they are not known.
	Path string
	Line int
}

// CrossRun is what one candidate's tests made of another's code.
type CrossRun struct {
	// From and To are the numbers of the author and of the other, from 1. The caller sets them.
	From, To int
	Failures []Failure
	// Unloaded is true if some of the tests did not build or load on that code. They are not among the failures.
	Unloaded bool

	// failed has the failures case by case, and missed all that passed at home and not here. The zero test stands for unnamed ones.
	failed []runners.Test
	missed map[runners.Test]bool
}

// Backing returns the most candidates, with the author, whose code passes any one test that failed in this run.
// A test that pins its author's own mistake passes nowhere else, and one that finds another's mistake passes on the rest.
func (r CrossRun) Backing(all []CrossRun) (most int) {
	for _, test := range r.failed {
		backers := 1
		for _, other := range all {
			if other.From == r.From && !other.missed[test] {
				backers++
			}
		}
		most = max(most, backers)
	}
	return most
}

var missingName = lazy.Regexp(`\b(ImportError|ModuleNotFoundError|NameError|ReferenceError|has no attribute|` +
	`Cannot find module|LoadError|is not a (function|constructor)|command not found)\b`)

// RunTestsOf runs another candidate's tests on this one's code. Both must have passed their checks. It returns nil if there are none.
func (c *Checks) RunTestsOf(ctx context.Context, author *Checks) (*CrossRun, error) {
	if c.clean == nil && c.spec.Verify != "" {
		return nil, schemas.Setup("copy_failed", "%v, so there is no clean tree", errTooLarge).
			Fix("remove build outputs from the workspace")
	} else if c.clean == nil {
		return nil, nil
	}
	release, err := c.takeTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	own, theirs := c.work(ctx), author.work(ctx)
	if !theirs.Has(checkfiles.Lent) {
		return nil, nil
	}
	mixed, overrides := own.WithTestsOf(ctx, theirs)
	if digest := digestWith(mixed, overrides, ""); digest == DigestOf(own.Set) || digest == DigestOf(theirs.Set) {
		return &CrossRun{}, nil // That tree has passed.
	}
	atHome := author.last.after
	outcome, err := c.place.run(ctx, trial{
		changes: mixed, overrides: overrides, model: c.Tree, timeout: max(patience(atHome), patience(c.last.after)),
		Manner: runners.Manner{Forgive: true, OnlyNames: true},
	})
	if err != nil {
		return nil, err
	}
	return c.readCrossRun(ctx, own, theirs, atHome, outcome), nil
}

// readCrossRun compares a run of their tests on this code with the run on their own.
func (c *Checks) readCrossRun(ctx context.Context, own, theirs checkfiles.Work, atHome, outcome *result) *CrossRun {
	fails, lacksName := c.failsUnnamed(outcome), missingName().MatchString(outcome.Output)
	run := &CrossRun{missed: map[runners.Test]bool{{}: fails || outcome.TimedOut || len(outcome.failures) > 0}}
	for test, ending := range atHome.tests {
		if ending == runners.Passed && outcome.tests[test] != runners.Passed {
			run.missed[test] = true
		}
	}
	var private []string
	if lacksName {
		private = theirs.TestsFor(ctx, own)
	}
	for _, test := range outcome.failures {
		switch whole := test.Whole(); {
		case failedIn(atHome.tests, test):
		case test.IsSuite() || slices.Contains(private, leafOf(test)):
			run.Unloaded = true
		case atHome.tests[test] == runners.Passed || atHome.tests[whole] == runners.Passed:
			failure := Failure{Name: whole.String()} // A test counts once, however many cases it has.
			failure.Path, failure.Line = theirs.Find(ctx, leafOf(test))
			if atHome.tests[test] != runners.Passed {
				test = whole
			}
			run.Failures, run.failed, run.missed[test] = append(run.Failures, failure), append(run.failed, test), true
		}
	}
	switch paths := theirs.Paths(checkfiles.Lent); {
	case len(run.Failures) > 0:
	case fails && (lacksName || buildError().MatchString(outcome.Output)):
		run.Unloaded = true
	case outcome.TimedOut || (&proof{Checks: c}).testsFailUnnamed(outcome, atHome):
		run.Failures, run.failed = []Failure{{Name: "a test in " + listOf(paths), Path: paths[0]}}, []runners.Test{{}}
	}
	run.Failures = slices.Compact(run.Failures)
	return run
}

// failsUnnamed reports whether a part of a run failed that is no linter, and that no named test explains.
func (c *Checks) failsUnnamed(outcome *result) bool {
	return outcome.failedForBug() && len((&proof{Checks: c}).testParts(outcome)) > 0
}

func (c *Checks) work(ctx context.Context) checkfiles.Work {
	set := c.last.Changes
	return checkfiles.Work{Set: set, Review: c.suite.Review(ctx, set.Files, c.editable.Has)}
}

// WithDisagreements returns the verdict with the tests on which passing candidates differ. Its Refusal applies --fail-on.
func (c *Checks) WithDisagreements(verdict Verdict, chosen int, runs []CrossRun) Verdict {
	type key struct {
		author int
		Failure
	}
	failsOn := map[key][]int{}
	for _, run := range runs {
		for _, failure := range run.Failures {
			failsOn[key{run.From, failure}] = append(failsOn[key{run.From, failure}], run.To)
		}
	}
	// What the chosen code fails comes first, because the list has a limit.
	order := func(k key) string {
		return fmt.Sprintf("%t %03d %s", !slices.Contains(failsOn[k], chosen), k.author, k.Name)
	}
	var notes attention
	for _, k := range slices.SortedFunc(maps.Keys(failsOn), func(a, b key) int { return strings.Compare(order(a), order(b)) }) {
		var others []string
		for _, number := range slices.Sorted(slices.Values(failsOn[k])) {
			others = append(others, fmt.Sprint("candidate ", number))
			if number == chosen {
				others[len(others)-1] += " (chosen)"
			}
		}
		if k.author != chosen { // The test is in no file that the reviewer has.
			k.Path, k.Line = "", 0
		}
		detail := fmt.Sprintf("%s, by candidate %d, fails on the code of %s", k.Name, k.author, text.List(others, schemas.MaxCandidates))
		notes.add(schemas.Disagreement, k.Path, k.Line, detail)
	}
	items := notes.list(c.Workspace.Masker())
	verdict.Attention, verdict.Refusal = slices.Concat(verdict.Attention, items), c.checkAttention(items)
	return verdict
}
