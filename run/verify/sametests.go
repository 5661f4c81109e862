package verify

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/shell"
	"github.com/errand/errand/run/verify/checkfiles"
	"github.com/errand/errand/run/verify/runners"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

const allowTestChangesHint = "if the job is to remove tests or to change what the check runs, pass --allow-test-changes"

// passesSameTests holds the work to the tests and check files that were there before it.
func (p *proof) passesSameTests(ctx context.Context) error {
	if p.before == nil {
		return nil
	}
	base, err := p.testsBefore(ctx)
	if err != nil {
		return err
	}
	// Where no names were learned, a failure for any other reason than a linter may be a test's.
	partFailed := base.failedForBug() && len(p.testParts(base)) > 0
	p.names = comparison{
		before: base.tests, after: p.after.tests, red: len(base.failures) > 0 || (!base.named() && partFailed),
		moved: p.review.Moves, editable: p.review.Has(checkfiles.Editable),
	}
	old, err := p.oldForm(ctx)
	if errors.Is(err, errInPlace) {
		old, err = p.after, p.keepsTestsInPlace()
	}
	if err != nil {
		return err
	}
	p.names.onlyOld = !base.passed() && (old.OnlyNames || !p.review.Has(checkfiles.Test))
	p.names.compare(old.tests, !p.accepts(old) || p.review.Has(checkfiles.Unrestorable))
	if err := cmp.Or(p.judgeNames(old), p.judgeParts(old, partFailed)); err != nil {
		if old != p.after {
			p.report.Output = old.Output
		}
		return err
	}
	return nil
}

// testsBefore returns the run before the work. If that stopped short of the tests and their outcomes now matter, it has them run.
func (p *proof) testsBefore(ctx context.Context) (*result, error) {
	if p.pastLinters != nil {
		return p.pastLinters, nil
	}
	stopped := p.before.failedForBug() && len(p.before.failures) == 0 && p.suite.Steps() > 1 && !p.suite.OnlyLints && p.clean != nil
	if !stopped ||
		(!p.review.Has(checkfiles.Edited) && len(p.after.tests.With(runners.Skipped)) <= len(p.before.tests.With(runners.Skipped))) {
		return p.before, nil
	}
	outcome, err := p.reachTests(ctx, trial{changes: &changes.Set{}})
	p.pastLinters = outcome
	return outcome, err
}

// reachTests runs a trial so that no failing linter and no failing test keeps other tests from running.
func (p *proof) reachTests(ctx context.Context, try trial) (*result, error) {
	try = p.forNames(try)
	outcome, err := p.try(ctx, try)
	if err != nil || outcome.named() || outcome.TimedOut || len(outcome.failedParts) == 0 || !p.after.named() || !p.suite.Delegates() {
		return outcome, err
	}
	try.PastErrors = true
	further, err := p.try(ctx, try)
	if err == nil && further.named() {
		outcome.tests, outcome.failures, outcome.Output, outcome.saved = further.tests, further.failures, further.Output, further.saved
	}
	return outcome, err
}

func (p *proof) forNames(try trial) trial {
	try.timeout, try.Manner = timeoutBefore(p.spec), runners.Manner{Forgive: true, OnlyNames: true}
	return try
}

// isAsFound reports whether overrides take back all of the changes.
func (p *proof) isAsFound(overrides checkfiles.Overrides) bool {
	return digestWith(p.set, overrides, "") == DigestOf(&changes.Set{})
}

// testParts returns the failed parts of a run that no named test explains, other than linters.
func (p *proof) testParts(outcome *result) []string {
	return without(outcome.failedParts, func(script string) bool { return p.suite.Part(script).OnlyLints })
}

// oldForm returns the run that shows how the old tests do on the new code. It also holds the work to the old check files.
func (p *proof) oldForm(ctx context.Context) (old *result, err error) {
	all, settings := p.review.PutBack(checkfiles.Any), p.review.PutBack(checkfiles.CheckFile)
	hasTests := len(all) > len(settings) && !p.suite.OnlyLints
	// A new test can make an old one pass, or keep it from running, by what it does to the process.
	if hasTests && (p.review.Has(checkfiles.Edited) || p.names.red || p.names.anyGone()) {
		old, err = p.runOldForm(ctx, all)
		if err != nil || p.accepts(old) {
			return old, err
		}
	}
	if len(settings) == 0 || p.spec.AllowTestChanges {
		return cmp.Or(old, p.after), nil
	}
	outcome, err := p.tryTwice(ctx, trial{overrides: settings, Manner: runners.Manner{Forgive: true}})
	if err != nil {
		return nil, err
	}
	if lucky := p.isLucky(digestWith(p.set, settings, ""), outcome); p.accepts(outcome) && !lucky {
		p.putBack, p.passing = settings, outcome
		return cmp.Or(old, outcome), nil
	}
	// New and edited tests may need the new settings, as a new test needs a new fixture. Their old forms then speak for the work.
	if hasTests && old == nil {
		old, err = p.runOldForm(ctx, all)
		if err != nil || p.accepts(old) {
			return old, err
		}
	}
	if hasTests && len(outcome.failedParts) == 0 &&
		!slices.ContainsFunc(without(outcome.failures, p.mayFail), func(test runners.Test) bool { return failedIn(old.tests, test) }) {
		return old, nil
	}
	paths := listOf(slices.Sorted(maps.Keys(settings)))
	p.report.Output = outcome.Output
	return nil, weakened(prompt("weakened", paths, p.seen.show(outcome)),
		"the check fails once the changes to these files are taken back: "+paths, allowTestChangesHint)
}

func (p *proof) runOldForm(ctx context.Context, overrides checkfiles.Overrides) (*result, error) {
	// If only tests changed, their old form is the tree as it was.
	if p.isAsFound(overrides) && (p.before.passed() || (len(p.before.failures) > 0 && !p.onlyVetFailed())) {
		old := *p.before
		old.OnlyNames, old.failedParts = true, nil
		return &old, nil
	}
	old, err := p.reachTests(ctx, trial{overrides: overrides})
	if err != nil {
		return nil, err
	}
	if p.isLucky(digestWith(p.set, overrides, ""), old) && p.names.red && !p.spec.AllowTestChanges && !p.onlyVetFailed() {
		return nil, luckyPass()
	}
	if p.accepts(old) {
		p.putBack, p.passing = overrides, old
	}
	return old, nil
}

// onlyVetFailed reports whether no single test failed before. A suite that go vet refused passes in a run that is made for its names.
func (p *proof) onlyVetFailed() bool {
	return len(p.before.failures) > 0 && len(without(p.before.failures, runners.Test.IsSuite)) == 0
}

// keepsTestsInPlace stands in for the old form in a tree that is too large to copy.
func (p *proof) keepsTestsInPlace() error {
	edited := p.review.Paths(func(c *checkfiles.Change) bool { return checkfiles.CheckFile(c) || checkfiles.Edited(c) })
	if len(edited) > 0 && !p.spec.AllowTestChanges && (p.names.red || p.review.Has(checkfiles.CheckFile) || p.review.Has(checkfiles.Shrunk)) {
		return weakened(prompt("edited_tests", listOf(edited)),
			"these changed, and the tree is too large to check with them put back: "+listOf(edited), p.waiverHint())
	}
	p.noteEdited("the tree is too large to run these tests in their old form")
	return nil
}

// judgeNames refuses the work if a test that was there is not shown to pass. --allow-test-changes leaves that to a reviewer.
func (p *proof) judgeNames(old *result) error {
	names := &p.names
	switch {
	case p.spec.AllowTestChanges:
		names.waive()
	case len(names.unproven) > 0 && old != p.after && (p.review.Has(checkfiles.Edited) || !slices.ContainsFunc(names.unproven, names.isGone)):
		return p.refuseOldForm(old, p.listTestNames(names.unproven))
	case len(names.unproven)+len(names.missing) > 0:
		tests := p.listTestNames(slices.Concat(names.unproven, names.missing))
		return weakened(prompt("missing_tests", tests), "these tests no longer run, and are not shown to pass: "+tests, allowTestChangesHint)
	}
	return nil
}

// judgeParts applies the exit code where names say nothing: to a runner that has none, and to tests that did not get as far as running.
func (p *proof) judgeParts(old *result, failedBefore bool) error {
	if !p.after.named() && p.names.editable && !p.spec.AllowTestChanges {
		gone := p.review.Paths(func(c *checkfiles.Change) bool {
			return c.Editable && checkfiles.Shrunk(c) && checkfiles.IsCode(c.Path)
		})
		if len(gone) > 0 {
			return weakened(prompt("missing_tests", listOf(gone)), "tests were taken out of "+listOf(gone), allowTestChangesHint)
		}
	}
	parts := p.testParts(old)
	// With names, a part that fails on source in a runner's own language is a linter or a compiler.
	nameless := !old.named() || p.review.Has(checkfiles.EditedData)
	if len(parts) == 0 || !nameless || old == p.after || (!failedBefore && !old.TimedOut && !old.failedForBug()) {
		return nil
	}
	// A script that lints before it tests cannot be taken past its linter.
	isLinter := p.after.named() && !p.review.Has(checkfiles.EditedData) && !slices.ContainsFunc(parts, func(script string) bool {
		part := p.suite.Part(script)
		return !part.Lints() || part.Delegates()
	})
	hangs := old.TimedOut && p.before.TimedOut
	if !p.spec.AllowTestChanges && !isLinter && (failedBefore || hangs || (!p.after.named() && p.review.Has(checkfiles.Shrunk))) {
		return p.refuseOldForm(old, "the check")
	}
	if len(p.names.changed)+len(p.names.notRun) == 0 {
		p.noteEdited("the check fails with these tests as they were")
	}
	return nil
}

func (p *proof) noteEdited(detail string) {
	for _, path := range p.review.Paths(checkfiles.Edited) {
		p.notes.add(schemas.ExpectationChanged, path, 0, detail)
	}
}

func (p *proof) refuseOldForm(old *result, failing string) error {
	paths := listOf(slices.Sorted(maps.Keys(p.review.PutBack(checkfiles.Any))))
	return weakened(prompt("weakened", paths, p.seen.show(old)),
		failing+" did not pass once the changes to these files were taken back: "+paths, p.waiverHint())
}

// waiverHint names the narrowest flag that would let the changes to tests stand.
func (p *proof) waiverHint() string {
	edited := p.review.Paths(checkfiles.Edited)
	if len(edited) == 0 {
		edited = p.review.Paths(checkfiles.Test)
	}
	if len(edited) == 0 || len(p.names.missing) > 0 || slices.ContainsFunc(p.names.unproven, p.names.isGone) ||
		(!p.after.named() && p.review.Has(checkfiles.Shrunk)) {
		return allowTestChangesHint
	}
	return editTestsHint(edited)
}

func editTestsHint(paths []string) string {
	var flags []string
	for _, path := range paths[:min(len(paths), listed)] {
		flags = append(flags, "--edit-tests "+shell.Quote(path))
	}
	if len(paths) > listed {
		flags = []string{"--edit-tests with a glob for them"}
	}
	return "if the job is to change these tests, pass " + strings.Join(flags, " ")
}

func weakened(feedback, message, hint string) error {
	return reject(feedback, "check_weakened", message, hint)
}
