package verify

import (
	"context"
	"slices"
	"time"

	"github.com/errand/errand/run/verify/checkfiles"
	"github.com/errand/errand/run/verify/runners"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

// HiddenTests are tests by which work is graded once it has ended.
type HiddenTests struct {
	// Dir holds the files to lay over the tree, and Removed names those to take out of it.
	Dir     string
	Removed []string
}

// Grade is how the check ended with hidden tests.
type Grade struct {
	// Passed and Failed name whole tests, in order. Failed also has the suites that did not load.
	Passed, Failed []string
	// OtherFailed is true if a part of the check failed that no named test explains, and Broken if that was more than a linter.
	OtherFailed, Broken bool
	TimedOut            bool
	Output              string
}

// RunHidden runs the check on the work with its tests and check files put back, and the hidden tests in their place.
func (c *Checks) RunHidden(ctx context.Context, tests HiddenTests) (Grade, error) {
	if c.clean == nil {
		return Grade{}, schemas.Setup("copy_failed", "held-out tests need a clean tree, and there is none").Fix("leave out quick_verify")
	}
	if err := c.awaitBefore(ctx); err != nil && ctx.Err() != nil {
		return Grade{}, err
	}
	release, err := c.takeTurn(ctx)
	if err != nil {
		return Grade{}, err
	}
	defer release()
	if err := c.Workspace.Quiesce(); err != nil {
		return Grade{}, err
	}
	set, err := c.allChanges(ctx, c.Tree)
	if err != nil {
		return Grade{}, err
	}
	overrides, removal := c.suite.Review(ctx, set.Files, func(string) bool { return false }).PutBack(checkfiles.Any), &changes.Set{}
	for _, name := range tests.Removed {
		delete(overrides, name)
		removal.Files = append(removal.Files, changes.File{Path: name, Before: &changes.Image{}})
	}
	set = removal.Following(set.Only(func(file changes.File) bool { return !slices.Contains(tests.Removed, file.Path) }))
	limit := timeoutBefore(c.spec)
	if c.before != nil && !c.before.TimedOut { // The hidden tests may hang on code that lacks the fix.
		limit = min(limit, time.Minute+patience(c.before))
	}
	outcome, err := c.place.run(ctx, trial{
		changes: set, overrides: overrides, holdout: tests.Dir, model: c.Tree, timeout: limit, Manner: runners.Manner{Forgive: true},
	})
	if err != nil {
		return Grade{}, err
	}
	failing := map[runners.Test]bool{}
	for _, test := range outcome.failures {
		failing[test.Whole()] = true
	}
	names := func(tests []runners.Test) (all []string) {
		for _, test := range tests {
			all = append(all, test.Whole().String())
		}
		return slices.Compact(slices.Sorted(slices.Values(all)))
	}
	passed := without(outcome.tests.With(runners.Passed), func(test runners.Test) bool { return test.IsSuite() || failing[test.Whole()] })
	return Grade{
		Passed: names(passed),
		Failed: names(outcome.failures), OtherFailed: len(outcome.failedParts) > 0, TimedOut: outcome.TimedOut, Output: outcome.Output,
		Broken: c.failsUnnamed(outcome),
	}, nil
}
