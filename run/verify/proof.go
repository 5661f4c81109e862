package verify

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/shell"
	"github.com/errand/errand/run/verify/suite"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

// proof is one verdict on a set of changes.
type proof struct {
	*Checks
	set    *changes.Set
	review *suite.Review
	report *schemas.Verification
	// putBack is what the last passing run had put back, and counts is what that run reported.
	putBack suite.Overrides
	counts  *suite.Counts
}

// prove returns nil if the command shows that the changes do the job. It reports what it found as one event.
func (c *Checks) prove(ctx context.Context, set *changes.Set) error {
	p := &proof{Checks: c, set: set, report: c.verification(c.Tree)}
	tests := c.suite
	if tests == nil {
		tests = suite.Read(c.spec.Verify, readerOf(c.Workspace.Dir()))
	}
	p.review = tests.Review(ctx, set.Files)
	for _, path := range p.review.Paths() {
		p.report.TestChanges = append(p.report.TestChanges, c.Workspace.Masker().Mask(path))
	}
	stages := []func(context.Context) error{p.passes, p.passesSameTests, p.ranSameTests, p.failsWithoutFix, p.passesWithClosedPaths, p.passesHoldout}
	if c.clean == nil {
		stages = []func(context.Context) error{p.passesInPlace, p.keepsTestsInPlace, p.ranSameTests}
	}
	var err error
	for _, stage := range stages {
		if err == nil {
			err = stage(ctx)
		}
	}
	if p.report.Runs, p.report.Passed, p.report.Clean = c.runs, err == nil, c.clean != nil; c.runs > 0 {
		c.emit(schemas.Event{Type: schemas.Verified, Verification: p.report})
	}
	return err
}

func (p *proof) try(ctx context.Context, try trial) (*result, error) {
	try.changes, try.model = p.set, p.Workspace
	outcome, err := p.clean.run(ctx, try)
	if err == nil {
		p.runs++
	}
	return outcome, err
}

// passes runs the command on the clean tree with exactly the reported changes.
func (p *proof) passes(ctx context.Context) error {
	outcome, err := p.try(ctx, trial{})
	if err != nil {
		return err
	}
	if err := cmp.Or(p.checkProtected(outcome.touched), p.accept(outcome)); err != nil {
		return err
	}
	// The command ran the model's code, which could have rewritten a test before it was loaded.
	rewritten := slices.DeleteFunc(outcome.touched, func(path string) bool {
		_, usual := slices.BinarySearch(p.clean.usuallyTouched, path)
		return usual || !suite.HoldsCases(path) || !files.Exists(filepath.Join(p.clean.dir(), path))
	})
	if len(rewritten) > 0 && !p.spec.AllowTestChanges {
		return weakened(prompt("rewrote_tests", listOf(rewritten)), "running the check changed its own tests: "+listOf(rewritten))
	}
	return nil
}

// accept takes the outcome of the command on the changes as they are. A pass does not count where it has failed before.
func (p *proof) accept(outcome *result) error {
	digest := DigestOf(p.set)
	p.report.Output, p.counts = outcome.Output, outcome.counts
	if !outcome.passed() {
		p.failedOn[digest] = true
		exit, feedback := fmt.Sprintf("exit %d", outcome.ExitCode), "command"
		hint := "read verification.output"
		if p.clean != nil {
			feedback, hint = "command_clean", hint+"; the check ran on a clean copy of the tree, and --quick-verify runs it in place"
		}
		if dotEnv := p.Workspace.Abs(".env"); files.Exists(dotEnv) && p.Workspace.Hidden(dotEnv, false) {
			hint += "; if the check needs .env, pass --allow-read .env"
		}
		if outcome.script == EveryLine(p.spec.Setup) {
			feedback, hint = "setup_again", "--setup runs again in the sandbox when dependencies change, so it may need the network opened"
		}
		return reject(prompt(feedback, outcome.script, exit, outcome.forModel()), "verify_failed", fmt.Sprintf("the check failed with %s: %s", exit, outcome.script), hint)
	}
	// In place, ignored files may differ between two runs, and so the same changes are not the same tree.
	if p.failedOn[digest] && p.clean != nil {
		return reject(prompt("flaky"), "flaky_check", "the check passed on a tree on which it had failed", "the check is flaky, or depends on something outside the workspace")
	}
	return nil
}

// passesSameTests runs the command again with the tests and check files that were there before.
func (p *proof) passesSameTests(ctx context.Context) error {
	if p.spec.AllowTestChanges {
		return nil
	}
	before := suite.Before(*p.before)
	if lost := p.review.Lost(before); lost != nil {
		return weakened(prompt("lost_tests", listOf(lost)), "tests were deleted with "+listOf(lost))
	}
	var refusal error
	for _, overrides := range p.review.Required(before) {
		key := digestWith(p.set, overrides)
		outcome, err := p.try(ctx, trial{overrides: overrides})
		if err != nil {
			return err
		}
		if outcome.passed() && !p.failedOn[key] {
			p.putBack, p.counts = overrides, outcome.counts
			return nil
		}
		if p.failedOn[key] = true; refusal == nil {
			paths := listOf(slices.Sorted(maps.Keys(overrides)))
			p.report.Output = outcome.Output
			refusal = weakened(prompt("weakened", paths, outcome.forModel()), "the check fails with these put back as they were: "+paths)
		}
	}
	return refusal
}

// ranSameTests compares what the runner reported with what it reported before the work.
func (p *proof) ranSameTests(context.Context) error {
	if p.before == nil || p.spec.AllowTestChanges {
		return nil
	}
	if shortfall := p.counts.Shortfall(p.countsBefore); shortfall != "" {
		return weakened(prompt("shortfall", shortfall), "the check exits with 0, but "+shortfall)
	}
	return nil
}

func weakened(feedback, message string) error {
	return reject(feedback, "check_weakened", message, "if the task is meant to change what is checked, pass --allow-test-changes")
}

// failsWithoutFix applies --expect-fix.
func (p *proof) failsWithoutFix(ctx context.Context) error {
	if !p.spec.ExpectFix || p.failedForBug() {
		return nil
	}
	if overrides := p.review.OnlyTests(ctx, p.set.Files); len(overrides) > 0 {
		if outcome, err := p.try(ctx, trial{overrides: overrides}); err != nil || !outcome.passed() {
			return err
		}
	}
	return reject(prompt("unproven"), "unproven", "no test fails without the changes, so nothing shows that they fix anything",
		"leave out --expect-fix if the task is not a fix")
}

// passesWithClosedPaths makes sure that the command did not pass just because it could not read a file.
func (p *proof) passesWithClosedPaths(ctx context.Context) error {
	if len(p.clean.closed) == 0 || p.clean.level == "none" {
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

// passesUnseen runs a trial whose output is for the caller alone.
func (p *proof) passesUnseen(ctx context.Context, try trial, refusal error) error {
	key := digestWith(p.set, nil)
	key = sha256.Sum256(append(key[:], try.holdout...))
	outcome, err := p.try(ctx, try)
	if err != nil {
		return err
	}
	if outcome.passed() && !p.failedOn[key] {
		if ran := outcome.counts.Ran(); try.holdout != "" && ran > 0 && ran == p.counts.Ran() && p.counts.Packages == 0 {
			p.warn("the check ran no more tests with the files of --holdout than without them; make sure that it picks them up")
		}
		return nil
	}
	p.failedOn[key] = true
	p.report.Output, p.report.Unseen = "", outcome.Output
	return refusal
}

// passesInPlace runs the command in the model's own tree.
func (p *proof) passesInPlace(ctx context.Context) error {
	outcome, err := runAll(ctx, p.Workspace, p.spec.Checks, 0, shell.Strict, p.Workspace)
	if err != nil {
		return err
	}
	p.runs++
	refusal := p.accept(outcome)
	// The command ran the model's code, so what it changed is looked at too.
	if err := p.Workspace.Quiesce(); err != nil || (len(p.Protect.Globs) == 0 && !p.spec.ExpectChanges) {
		return cmp.Or(err, refusal)
	}
	after, err := p.allChanges(ctx)
	if err != nil {
		return err
	}
	own := pathsOf(p.set.Files)
	for _, file := range after.Files {
		if _, known := slices.BinarySearch(own, file.Path); !known {
			p.leftByCommand = append(p.leftByCommand, file.Path)
		}
	}
	return cmp.Or(p.checkProtected(pathsOf(after.Files)), refusal)
}

// keepsTestsInPlace stands in for passesSameTests in a tree that is too large to copy, where nothing can be put back.
func (p *proof) keepsTestsInPlace(context.Context) error {
	if p.before == nil || p.spec.AllowTestChanges {
		return nil
	}
	if ways := p.review.Required(suite.Before(*p.before)); ways != nil {
		if edited := listOf(p.review.Edited(ways[0])); edited != "" {
			return weakened(prompt("edited_tests", edited), "these changed, and the tree is too large to check with them put back: "+edited)
		}
	}
	return nil
}

// Digest identifies a set of changes by what it leaves in each file.
type Digest [sha256.Size]byte

// DigestOf returns the digest of a set of changes.
func DigestOf(set *changes.Set) Digest { return digestWith(set, nil) }

func digestWith(set *changes.Set, overrides suite.Overrides) Digest {
	hash := sha256.New()
	for _, file := range set.Files {
		switch content, overridden := overrides[file.Path]; {
		case overridden && content == nil:
		case overridden:
			fmt.Fprintf(hash, "%q %d\n%s", file.Path, len(content), content)
		case file.After == nil:
			fmt.Fprintf(hash, "%q deleted\n", file.Path)
		default:
			fmt.Fprintf(hash, "%q %v %d\n", file.Path, file.After.Mode, file.After.Size)
			_, _ = io.Copy(hash, file.After.Open()) // Content that cannot be read fails when it is applied.
		}
	}
	return Digest(hash.Sum(nil))
}
