package verify

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/verify/checkfiles"
	"github.com/errand/errand/run/verify/mutants"
	"github.com/errand/errand/run/verify/runners"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

// runsForEachMutant bounds the runs that go to faults which do not compile.
const runsForEachMutant = 3

// patience is how long a run may take before it counts as hanging, given a run of the same tests that ended.
func patience(ended *result) time.Duration { return 5*time.Second + 3*ended.took }

// hasTime reports whether a run that takes its whole limit would leave as long again for the rest of the job.
func hasTime(ctx context.Context, limit time.Duration) bool {
	deadline, bounded := ctx.Deadline()
	return !bounded || time.Until(deadline) > 2*limit
}

// plantFaults applies --mutants to work that has passed the other stages.
func (p *proof) plantFaults(ctx context.Context) error {
	if p.spec.Mutants == 0 {
		return nil
	}
	// With this, a warning that fewer faults were planted would be a false pass.
	required := p.spec.FailsOn(schemas.Survivor)
	if p.clean == nil && required {
		return schemas.Setup("copy_failed", "--mutants needs a clean tree, and there is none").
			Fix("remove build outputs from the workspace")
	} else if p.clean == nil {
		p.warn("no faults were planted, because the check does not run on a clean tree")
		return nil
	}
	run, end, err := p.clean.warmRuns()
	if err != nil {
		return err
	}
	defer end()
	count, faults, runs, limit := &schemas.Mutants{}, p.faults(ctx), 0, patience(p.after)
	p.report.Mutants = count
	for _, fault := range faults {
		if count.Tried == p.spec.Mutants || runs == runsForEachMutant*p.spec.Mutants {
			break
		}
		if !required && !hasTime(ctx, limit) {
			p.warn(fmt.Sprintf("only %d of --mutants %d were planted, because --timeout is near", count.Tried, p.spec.Mutants))
			return nil
		}
		content, parses := fault.Plant(ctx)
		if !parses {
			continue
		}
		runs++
		outcome, err := run(ctx, trial{
			changes: p.set, overrides: checkfiles.Overrides{fault.Path: content}, model: p.Tree, timeout: limit, stopAt: p.catches,
			Manner: runners.Manner{Forgive: true, OnlyNames: true},
		})
		if err != nil {
			return err
		}
		switch p.fateIn(outcome) {
		case caught:
			count.Tried, count.Caught = count.Tried+1, count.Caught+1
		case survived:
			count.Tried++
			p.notes.add(schemas.Survivor, fault.Path, fault.Line, "no test notices "+fault.String())
		}
	}
	if count.Tried == 0 && runs > 0 {
		p.warn("--mutants shows nothing, because no planted fault got as far as the tests")
	}
	return context.Cause(ctx)
}

var notOurs = lazy.Regexp(`(^|/)(vendor|node_modules|third_party|docs?|examples?)/|\.(min\.js|d\.ts|pyi|config\.\w+)$|(^|/)setup\.py$`)

// faults returns those for the changed source files, in the order in which to try them.
func (p *proof) faults(ctx context.Context) []mutants.Fault {
	var byFile [][]mutants.Fault
	for _, file := range sourcesOf(p.set, p.review) {
		before, beforeOK := textOf(file.Before)
		after, afterOK := textOf(file.After)
		if beforeOK && afterOK && file.After != nil && checkfiles.IsCode(file.Path) && !notOurs().MatchString(file.Path) &&
			!p.Workspace.Hidden(p.Workspace.Abs(file.Path), false) {
			byFile = append(byFile, mutants.Find(ctx, file.Path, string(before), string(after), p.changesTests()))
		}
	}
	return mutants.Spread(byFile)
}

// sourcesOf returns the changed files that are neither tests nor check files. A Rust file may hold both code and tests.
func sourcesOf(set *changes.Set, review *checkfiles.Review) []changes.File {
	others := review.Paths(checkfiles.Any)
	return without(set.Files, func(file changes.File) bool {
		_, found := slices.BinarySearch(others, file.Path)
		return isPythonCache(file.Path) || (found && (path.Ext(file.Path) != ".rs" || checkfiles.IsTest(file.Path)))
	})
}

// catches reports whether a test's failure is to be put down to a planted fault.
func (p *proof) catches(test runners.Test) bool {
	return !test.IsSuite() && !p.mayFail(test) && !slices.Contains(p.flaky, test)
}

// fate is what became of a planted fault.
type fate int

const (
	notCounted fate = iota
	caught
	survived
)

var buildError = lazy.Regexp(`(?m)\[(build|setup) failed\]|^\S+:\d+(:\d+)?: (fatal )?error\b|\berror(\[E\d+\]| (TS|CS|FS)\d+)|` +
	`\bTS\d{4,}: |could not compile|COMPILATION ERROR|Compilation (failed|error)|` +
	`undefined reference to|(?i:syntax ?error)|PHP Parse error|^e: `)

func (p *proof) fateIn(outcome *result) fate {
	failures := without(outcome.failures, func(test runners.Test) bool { return p.mayFail(test) || slices.Contains(p.flaky, test) })
	switch {
	case outcome.TimedOut || slices.ContainsFunc(failures, p.catches):
		return caught
	case len(failures)+len(outcome.failedParts) == 0:
		return survived
	case buildError().MatchString(outcome.Output) && !buildError().MatchString(p.after.Output):
		return notCounted
	case len(failures) > 0 && missingName().MatchString(outcome.Output): // A suite that does not load has tested nothing.
		return notCounted
	case len(failures) > 0 || p.testsFailUnnamed(outcome, p.after):
		return caught
	case len(outcome.tests) < len(p.after.tests) && len(p.testParts(outcome)) > 0:
		return notCounted
	}
	return survived
}

// testsFailUnnamed reports whether tests failed that the run does not name, as when one ends its runner.
// passed is another run of the same tests. A linter or a floor on coverage that objects says nothing for the tests.
func (p *proof) testsFailUnnamed(outcome, passed *result) bool {
	return outcome.failedForBug() &&
		slices.ContainsFunc(p.testParts(outcome), func(script string) bool { return !passed.named() || !p.suite.Part(script).Lints() })
}

// warmRuns returns a way to run trials that share one view of the build caches, so that each builds only what it changes.
// The proof's own runs see none of that, and end must come before the next of them.
func (t *cleanTree) warmRuns() (run func(context.Context, trial) (*result, error), end func(), err error) {
	if len(t.caches.periods) == 0 || t.level == "none" {
		return t.run, func() {}, nil
	}
	scratch, err := files.NewScratch("")
	warm := t.options
	if err == nil {
		err = t.caches.apply(&warm, scratch.Dir, false)
	}
	if err != nil {
		return nil, nil, schemas.Setup("copy_failed", "cannot set up the build caches for the check: %v", err).
			Fix("point TMPDIR at a disk with room")
	}
	run = func(ctx context.Context, try trial) (*result, error) {
		if t.stopped || t.spoiled || t.dir() != warm.Dir { // Only run can mend the tree, and it may then be another.
			return t.run(ctx, try)
		}
		view := *t
		view.options, view.caches.periods = warm, nil
		defer func() { t.stopped, t.spoiled = view.stopped, view.spoiled }()
		return view.runAndRestore(ctx, try, nil)
	}
	return run, func() { _ = scratch.Remove() }, nil // The next run removes what is left.
}

// Survivors returns what to tell the model of the planted faults that the check missed, or "".
func (v Verdict) Survivors() string {
	var lines []string
	for _, item := range v.Attention {
		if item.Kind == schemas.Survivor {
			lines = append(lines, strings.TrimPrefix(item.Place()+": "+item.Detail, ": "))
		}
	}
	if lines == nil {
		return ""
	}
	return prompt("survivors", "- "+strings.Join(lines, "\n- "))
}

// HasSourceOf reports whether the tree now differs from the one that a verdict was on in nothing but its tests.
func (c *Checks) HasSourceOf(ctx context.Context, verdict Verdict) bool {
	digest := func(set *changes.Set) Digest {
		return DigestOf(&changes.Set{Files: sourcesOf(set, c.suite.Review(ctx, set.Files, c.editable.Has))})
	}
	set, err := c.allChanges(ctx, c.Tree)
	return err == nil && digest(set) == digest(verdict.Changes)
}
