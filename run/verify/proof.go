package verify

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/shell"
	"github.com/errand/errand/run/verify/checkfiles"
	"github.com/errand/errand/run/verify/runners"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/schemas"
)

// passesToClear is how often a test that has failed must then pass on the same tree to count as flaky.
const passesToClear = 2

// proof works out one Verdict.
type proof struct {
	*Checks
	set    *changes.Set
	review *checkfiles.Review
	report *schemas.Verification
	notes  attention

	// after is the run on the changes as they are, and accepted is true once it has passed.
	after    *result
	accepted bool
	// putBack is what the last passing run had put back, and passing is that run.
	putBack checkfiles.Overrides
	passing *result
	names   comparison
	side    *sideRun
	// broken and flaky are tests that the work was not allowed to fail, and those of them that then passed.
	broken, flaky []runners.Test
	// unseen is the output of a failed run that the model may not see.
	unseen string
}

// prove runs the stages, and returns the first one's refusal.
func (p *proof) prove(ctx context.Context) (err error) {
	p.report = p.verification(p.Tree)
	p.review = p.suite.Review(ctx, p.set.Files, p.editable.Has)
	for _, path := range p.review.Paths(checkfiles.Any) {
		p.report.TestChanges = append(p.report.TestChanges, p.Workspace.Mask(path))
	}
	p.startOldForm(ctx)
	defer p.side.end()
	for _, stage := range []func(context.Context) error{
		p.passes, p.passesSameTests, p.keepsMergedTests, p.failsWithoutFix, p.passesWithClosedPaths, p.passesHoldout, p.plantFaults,
	} {
		if err == nil {
			err = stage(ctx)
		}
	}
	if p.after != nil {
		p.report.Tests = p.listTests()
		p.noteOutcomes(ctx)
	}
	p.report.Runs, p.report.Passed, p.report.Clean = p.runs, err == nil, p.clean != nil
	return err
}

func (p *proof) try(ctx context.Context, try trial) (*result, error) {
	try.changes, try.model = cmp.Or(try.changes, p.set), p.Tree
	run := p.place.run
	if try.overrides == nil && !try.unseen() && try.Manner == (runners.Manner{Forgive: p.spec.AllowFailing}) {
		run = p.runOnce
	} else if p.side != nil && try.OnlyNames && !try.PastErrors && try.changes == p.set {
		run = p.side.take
	}
	outcome, err := run(ctx, try)
	if err == nil {
		p.runs++
	}
	return outcome, err
}

// mayFail reports whether a test's failure leaves the work acceptable.
func (p *proof) mayFail(test runners.Test) bool {
	if p.accepted {
		return failedIn(p.after.tests, test)
	}
	// A check that passed in spite of the failure does not ask for that test to pass.
	return p.before != nil && (p.spec.AllowFailing || p.before.ExitCode == 0) && failedIn(p.before.tests, test)
}

func (p *proof) accepts(outcome *result) bool {
	return len(outcome.failedParts)+len(without(outcome.failures, p.mayFail)) == 0
}

// tryTwice runs a trial, and runs it again if the only tests to blame passed before the work.
func (p *proof) tryTwice(ctx context.Context, try trial) (*result, error) {
	first, err := p.try(ctx, try)
	if err != nil || p.before == nil || first.TimedOut {
		return first, err
	}
	suspects := without(first.failures, p.mayFail)
	if len(suspects) == 0 || !p.allPassedBefore(suspects) {
		return first, nil
	}
	var again *result
	for range passesToClear {
		try.Uncached = true
		if again, err = p.try(ctx, try); err != nil {
			return nil, err
		}
		if !p.accepts(again) || slices.ContainsFunc(suspects, func(test runners.Test) bool { return again.tests[test] != runners.Passed }) {
			return first, nil
		}
	}
	p.flaky = append(p.flaky, suspects...)
	return again, nil
}

func (r *Rules) allPassedBefore(tests []runners.Test) bool {
	return !slices.ContainsFunc(tests, func(test runners.Test) bool { return r.before.tests[test] != runners.Passed })
}

// isLucky reports a pass on a tree on which the check has failed, and remembers a failure.
func (p *proof) isLucky(key Digest, outcome *result) bool {
	if !p.accepts(outcome) && !outcome.TimedOut {
		p.failedOn.Store(key, true)
	}
	// In place, ignored files may differ between two runs, and so the same changes are not the same tree.
	_, failed := p.failedOn.Load(key)
	return failed && outcome.passed() && p.clean != nil
}

// passes runs the check with exactly the reported changes.
func (p *proof) passes(ctx context.Context) (err error) {
	if p.after, err = p.tryTwice(ctx, trial{Manner: runners.Manner{Forgive: p.spec.AllowFailing}}); err != nil {
		return err
	}
	p.report.Output, p.passing = p.after.Output, p.after
	p.leftByCommand = append(p.leftByCommand, p.after.touched...)
	if p.isLucky(DigestOf(p.set), p.after) {
		return luckyPass()
	}
	if err := cmp.Or(p.checkProtected(p.after.touched), p.refuseFailure(ctx), p.refuseUnfinished()); err != nil {
		return err
	}
	p.accepted = true
	if p.clean == nil {
		return nil
	}
	p.leftByCommand = nil
	// The command ran the model's code, which could have rewritten a test before it was loaded.
	rewritten := without(p.after.touched, func(path string) bool {
		_, usual := slices.BinarySearch(p.before.touched, path)
		return usual || !checkfiles.HoldsCases(path) || p.editable.Has(path) || !files.Exists(filepath.Join(p.clean.dir(), path))
	})
	if len(rewritten) > 0 && !p.spec.AllowTestChanges {
		return weakened(prompt("rewrote_tests", listOf(rewritten)),
			"running the check changed its own tests: "+listOf(rewritten), editTestsHint(rewritten))
	}
	return nil
}

func luckyPass() error {
	return reject(prompt("flaky"), "flaky_check", "the check passed on a tree on which it had failed",
		"the check is flaky, or depends on something outside the workspace")
}

// refuseFailure says why the run on the changes is not acceptable, with the narrowest flag that would accept it.
func (p *proof) refuseFailure(ctx context.Context) error {
	outcome := p.after
	if p.accepts(outcome) {
		return nil
	}
	faults := without(outcome.failures, p.mayFail)
	p.broken = without(faults, func(test runners.Test) bool { return p.before != nil && failedIn(p.before.tests, test) })
	hint := p.failureHint(ctx, len(faults) > 0 && len(p.broken) == 0)
	switch {
	case outcome.ExitCode == 0 && !p.spec.AllowFailing && p.before == nil:
		p.broken = nil
		return nil // Nothing shows that the check is meant to fail with these tests.
	case outcome.ExitCode == 0 && !p.spec.AllowFailing:
		return weakened(prompt("hidden_failures", p.listTestNames(faults)),
			"the check exits with 0, but it reports failed tests: "+p.listTestNames(faults),
			"the check or the code hides their failure; if the check is meant to let them fail, pass --allow-failing")
	case outcome.script == EveryLine(p.spec.Setup):
		return reject(prompt("setup_again", outcome.script, fmt.Sprint("exit ", outcome.ExitCode), p.seen.show(outcome)), "verify_failed",
			fmt.Sprintf("the check failed with exit %d: %s", outcome.ExitCode, outcome.script),
			"--setup runs again in the sandbox when dependencies change, so name their registry with --allow-host")
	}
	how, feedback := fmt.Sprint("exit ", outcome.ExitCode), "command"
	if p.spec.AllowFailing && len(faults) > 0 {
		how = "tests that did not fail before"
	}
	if p.clean != nil {
		feedback = "command_clean"
	}
	message := fmt.Sprintf("the check failed with %s: %s", how, outcome.script)
	if len(faults) > 0 {
		how, message = how+": "+p.listTestNames(faults), message+"; failed: "+p.listTestNames(faults)
	}
	return reject(prompt(feedback, outcome.script, how, p.seen.show(outcome)), "verify_failed", message, hint)
}

func (p *proof) failureHint(ctx context.Context, onlyOldFailures bool) string {
	hint := "read verification.output"
	switch {
	case onlyOldFailures:
		hint = "these tests failed before the work too; if they are not part of the job, pass --allow-failing"
		if p.after.hindrance() != "" {
			hint = p.after.hindrance() + ". Otherwise, " + hint
		}
	case p.after.hindrance() != "":
		hint = p.after.hindrance()
	case p.spec.AllowFailing && !p.after.named():
		hint += "; --allow-failing needs the tests' names, so have the runner write JUnit XML and pass --test-report"
	case p.clean != nil && len(p.after.failures) == 0:
		hint += "; the check ran on a clean copy of the tree, and --quick-verify runs it in place"
	}
	if closed := closedEnvFiles(ctx, p.Workspace); len(closed) > 0 {
		hint += "; if the check needs " + listOf(closed) + ", pass --allow-read " + shell.Quote(closed[0])
	}
	return hint
}

// closedEnvFiles returns the workspace's own .env and those that the project ships, such as a test's, if the sandbox hides them.
func closedEnvFiles(ctx context.Context, w *workspace.Workspace) []string {
	tracked, _ := git.Ask(ctx, w.Dir(), "ls-files", "-z", "--", "*/.env", "*.env.*") // Outside a repository there are none.
	return without(append([]string{".env"}, git.Items(tracked)...), func(name string) bool {
		return !files.Exists(w.Abs(name)) || !w.Hidden(w.Abs(name), false)
	})
}

// refuseUnfinished looks at what stopped at tests that may fail:
// a runner that crashed, or a script whose runner cannot be told to exit with 0.
func (p *proof) refuseUnfinished() error {
	if crashed := p.listTestNames(p.after.crashed); crashed != "" && p.spec.AllowFailing {
		return reject(prompt("unfinished", crashed), "verify_failed",
			"nothing shows that the other tests pass, because these end their runner: "+crashed,
			"have the check leave them out, as go test -skip does")
	}
	for _, script := range p.after.failedWithTests {
		switch part := p.suite.Part(script); {
		case part.Lints():
			return reject(prompt("unfinished", script), "verify_failed",
				"nothing shows that the rest of the check passes, because it stops at the tests that still fail: "+script,
				"name the tests and the linters as separate commands in --verify, joined by &&")
		case part.Steps() > 1:
			p.warn(p.Workspace.Mask(script) + " stopped at the tests that still fail, so anything that it runs after them was not checked")
		}
	}
	return nil
}

// failsWithoutFix applies --expect-fix.
func (p *proof) failsWithoutFix(ctx context.Context) error {
	if !p.spec.ExpectFix || p.showsFix(p.before) {
		return nil
	}
	if overrides := p.review.OnlyTests(ctx, p.set.Files); len(overrides) > 0 {
		outcome, err := p.try(ctx, trial{
			overrides: overrides, timeout: timeoutBefore(p.spec), Manner: runners.Manner{Forgive: p.spec.AllowFailing},
		})
		if err != nil || p.showsFix(outcome) {
			return err
		}
	}
	return reject(prompt("unproven"), "unproven",
		"no test fails without the changes and passes with them, so nothing shows that they fix anything",
		"leave out --expect-fix if the task is not a fix")
}

// showsFix reports whether a run of the old code failed in a way that the changes have mended.
func (p *proof) showsFix(old *result) bool { return old.failedForBug() && !p.accepts(old) }

// passesWithClosedPaths makes sure that the command did not pass just because it could not read a file.
func (p *proof) passesWithClosedPaths(ctx context.Context) error {
	if p.clean == nil || len(p.clean.closed) == 0 || p.clean.level == "none" {
		return nil
	}
	return p.passesUnseen(ctx, trial{openClosed: true}, reject(prompt("closed_paths"), "verify_failed",
		"the check passes only while --deny-path hides files from it",
		"read verification.output; that run has no network, so stop denying the files if the check needs both"))
}

// passesHoldout applies --holdout.
func (p *proof) passesHoldout(ctx context.Context) error {
	if p.spec.Holdout == "" {
		return nil
	}
	return p.passesUnseen(ctx, trial{holdout: p.spec.Holdout, overrides: p.putBack}, reject(prompt("holdout"), "holdout_failed",
		"the check fails with the files of --holdout", "read verification.output"))
}

// passesUnseen runs a trial whose output is for the caller alone. It is not tried again, since a hidden test may share a known one's name.
func (p *proof) passesUnseen(ctx context.Context, try trial, refusal error) error {
	try.Forgive = p.spec.AllowFailing
	outcome, err := p.try(ctx, try)
	if err != nil {
		return err
	}
	lucky := p.isLucky(digestWith(p.set, nil, "unseen"+try.holdout), outcome)
	if lucky || !p.accepts(outcome) || (p.after.named() && !outcome.named()) {
		p.unseen, p.report.Output = outcome.Output, ""
		return refusal
	}
	if try.holdout != "" && outcome.named() && slices.Equal(outcome.tests.With(runners.Passed), p.passing.tests.With(runners.Passed)) {
		p.warn("the check ran no more tests with the files of --holdout than without them; make sure that it picks them up")
	}
	return nil
}
