package verify

import (
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/verify/runners"
)

// comparison sorts the tests by what they did before the work, after it, and on the new code in their old form.
type comparison struct {
	before, after, old runners.Report
	// red says that a test which did not get to run before may have been failing.
	red bool
	// moved says that source files moved, and editable that some tests were not put back. Either gives the old form new names.
	moved, editable bool
	// onlyOld says that the old form has no new test in it. Those that it has and the run before lacks were then not reached.
	onlyOld bool

	fixed, added []runners.Test
	// changed fail in their old form, and notRun could not run in it. lost are gone, but may be.
	changed, notRun, lost []runners.Test
	// These refuse the work. unproven failed before and do not pass as they were written. missing passed, and are gone without a pass.
	unproven, missing []runners.Test
}

// failedIn reports whether a test failed in a run: itself, or under another case's name, or because its suite did not load.
func failedIn(report runners.Report, test runners.Test) bool {
	if outcome := report[test]; outcome != runners.Absent {
		return outcome == runners.Failed
	}
	return slices.ContainsFunc(append(test.Suites(), test.Whole()), func(holder runners.Test) bool { return report[holder] == runners.Failed })
}

func ran(outcome runners.Outcome) bool { return outcome == runners.Passed || outcome == runners.Failed }

// isGone reports whether a test does not run on the final tree under its own name.
func (c *comparison) isGone(test runners.Test) bool { return !test.IsSuite() && !ran(c.after[test]) }

func (c *comparison) anyGone() bool {
	for test, outcome := range c.before {
		if ran(outcome) && c.isGone(test) {
			return true
		}
	}
	return false
}

// compare fills in the lists. oldBroke says that something in the run of the old form failed, which explains a test's absence from it.
func (c *comparison) compare(old runners.Report, oldBroke bool) {
	c.old = old
	known := c.knownOutcomes()
	var tests, gone []runners.Test
	for test, outcome := range known {
		if outcome == runners.Failed || (outcome == runners.Passed && !test.IsSuite()) {
			tests = append(tests, test)
		}
	}
	slices.SortFunc(tests, runners.Compare)
	for _, test := range tests {
		if !test.IsSuite() && c.after[test] == runners.Absent {
			gone = append(gone, test)
		}
	}
	fresh := without(c.after.With(runners.Passed), func(test runners.Test) bool { return test.IsSuite() || known[test] != runners.Absent })
	inAfter := pairs{}
	inAfter.match(gone, fresh, sameLeaf, sameShape, sameWhole)
	inAfter.match(gone, fresh, sameSuite, inLostSuite(c.after, fresh))
	c.added = inAfter.unmatched(fresh)
	passesIn := suitesWithPasses(old)
	for _, test := range tests {
		now := c.after[inAfter.name(test)]
		switch {
		case now == runners.Failed || (test.IsSuite() && now == runners.Absent && c.failsInside(test)):
		case test.IsSuite():
			c.sortSuite(test, passesIn)
		case known[test] == runners.Failed:
			c.sortFailed(test, inAfter.name(test))
		default:
			c.sortPassed(test, now, oldBroke)
		}
	}
	c.added = slices.Concat(c.added, c.skippedBefore())
}

// knownOutcomes returns what each old test did before the work, or is taken to have done, by its name in the old form.
func (c *comparison) knownOutcomes() runners.Report {
	inOld := c.namesInOldForm()
	known := make(runners.Report, len(c.before))
	for test, outcome := range c.before {
		known[inOld.name(test)] = outcome
	}
	for test, outcome := range c.old {
		switch {
		case known[test] != runners.Absent || !ran(outcome) || test.IsSuite():
		case failedIn(c.before, test) || (c.onlyOld && c.red && outcome == runners.Failed):
			known[test] = runners.Failed
		case c.onlyOld:
			known[test] = runners.Passed
		}
	}
	return known
}

// namesInOldForm finds the tests whose names differ between two runs of the same test files.
func (c *comparison) namesInOldForm() pairs {
	var gone, passed, fresh []runners.Test
	for _, test := range slices.Concat(c.before.With(runners.Failed), c.before.With(runners.Passed)) {
		if !test.IsSuite() && c.old[test] == runners.Absent {
			gone = append(gone, test)
			if c.before[test] == runners.Passed {
				passed = append(passed, test)
			}
		}
	}
	for _, test := range slices.Concat(c.old.With(runners.Failed), c.old.With(runners.Passed)) {
		if !test.IsSuite() && c.before[test] == runners.Absent {
			fresh = append(fresh, test)
		}
	}
	found := pairs{}
	found.match(gone, fresh, sameShape)
	if c.moved || c.editable {
		found.match(gone, fresh, sameLeaf)
	}
	found.match(gone, fresh, sameWhole)
	// A suite may get a new name from a setting, as a Go package does from its module.
	isLost := inLostSuite(c.old, nil)
	found.match(without(passed, func(test runners.Test) bool { return isLost(test) == "" }), fresh, sameLeaf)
	if c.editable {
		found.match(passed, fresh, sameSuite, inLostSuite(c.old, fresh))
	}
	return found
}

// failsInside reports whether a suite that did not load before now has a test that fails, as --allow-failing permits.
func (c *comparison) failsInside(suite runners.Test) bool {
	for test, outcome := range c.after {
		if outcome == runners.Failed && slices.Contains(test.Suites(), suite) {
			return true
		}
	}
	return false
}

// suitesWithPasses maps each suite that has tests to whether any of them passed.
func suitesWithPasses(report runners.Report) map[runners.Test]bool {
	suites, seen := map[runners.Test]bool{}, map[string]bool{}
	for test, outcome := range report {
		if passed, known := seen[test.Suite]; known && (passed || outcome != runners.Passed) {
			continue
		}
		seen[test.Suite] = outcome == runners.Passed
		for _, suite := range test.Suites() {
			suites[suite] = suites[suite] || outcome == runners.Passed
		}
	}
	return suites
}

// sortSuite takes a suite that failed before. One with no tests only has to stop failing.
func (c *comparison) sortSuite(suite runners.Test, passesIn map[runners.Test]bool) {
	switch passes, hasTests := passesIn[suite]; {
	case c.old[suite] == runners.Passed:
		c.fixed = append(c.fixed, suite)
	case c.old[suite] == runners.Failed || (hasTests && !passes) || len(c.old) == 0:
		c.unproven = append(c.unproven, suite)
	case !hasTests:
		c.fixed = append(c.fixed, suite)
	}
}

func (c *comparison) sortFailed(test, successor runners.Test) {
	switch {
	case c.old[test] != runners.Passed:
		c.unproven = append(c.unproven, test)
	case c.after[successor] == runners.Passed:
		c.fixed = append(c.fixed, successor)
	default:
		c.lost = append(c.lost, test)
	}
}

func (c *comparison) sortPassed(test runners.Test, now runners.Outcome, oldBroke bool) {
	switch was := c.old[test]; {
	case now == runners.Passed && was == runners.Passed:
	case now == runners.Passed && was == runners.Failed:
		c.changed = append(c.changed, test)
	case now == runners.Passed && (oldBroke || ran(c.after[test])):
		c.notRun = append(c.notRun, test)
	case was == runners.Passed:
		c.lost = append(c.lost, test)
	case test.Case != "" && now == runners.Absent && was == runners.Absent:
		// The code under test may be what makes the cases, as with an example in a comment or a test for each of its plugins.
		c.lost = append(c.lost, test)
	default:
		c.missing = append(c.missing, test)
	}
}

// skippedBefore returns the tests that run for the first time.
func (c *comparison) skippedBefore() []runners.Test {
	return without(c.before.With(runners.Skipped), func(test runners.Test) bool { return c.after[test] != runners.Passed })
}

// waive turns the refusals into things for a reviewer to read.
func (c *comparison) waive() {
	for _, test := range slices.Concat(c.unproven, c.missing) {
		if c.isGone(test) {
			c.lost = append(c.lost, test)
		} else {
			c.changed = append(c.changed, test)
		}
	}
	c.unproven, c.missing = nil, nil
}

// pairs maps a test that is gone to the one in its place.
type pairs map[runners.Test]runners.Test

func (p pairs) name(test runners.Test) runners.Test {
	if successor, found := p[test]; found {
		return successor
	}
	return test
}

func (p pairs) unmatched(fresh []runners.Test) []runners.Test {
	taken := make(map[runners.Test]bool, len(p))
	for _, test := range p {
		taken[test] = true
	}
	return without(fresh, func(test runners.Test) bool { return taken[test] })
}

// match pairs tests that have the same key, one key after another. An empty key matches nothing.
func (p pairs) match(gone, fresh []runners.Test, keys ...func(runners.Test) string) {
	for _, key := range keys {
		gone = without(gone, func(test runners.Test) bool { return p.name(test) != test })
		if len(gone) == 0 {
			return
		}
		byKey := map[string][]runners.Test{}
		for _, test := range p.unmatched(fresh) {
			name := key(test)
			byKey[name] = append(byKey[name], test)
		}
		for _, test := range gone {
			if name := key(test); name != "" && len(byKey[name]) > 0 {
				p[test], byKey[name] = byKey[name][0], byKey[name][1:]
			}
		}
	}
}

// sameLeaf matches a test that moved to another file, class or group.
func sameLeaf(test runners.Test) string { return leafOf(test) + test.Case }

func leafOf(test runners.Test) string {
	name := test.Name
	for _, separator := range []string{" > ", "::"} {
		if at := strings.LastIndex(name, separator); at >= 0 {
			name = name[at+len(separator):]
		}
	}
	return name
}

var wordWithDigit = lazy.Regexp(`[\w-]*\d[\w-]*`)

// sameShape matches a name that holds a time, a port or a random word. A bare identifier is written in the source, and so stays as it is.
func sameShape(test runners.Test) string {
	if !strings.ContainsAny(test.Name+test.Case, " /[") {
		return ""
	}
	return test.Suite + "\x00" + wordWithDigit().ReplaceAllString(test.Name+"\x00"+test.Case, "0")
}

// sameWhole matches another case of the same test.
func sameWhole(test runners.Test) string {
	if test.Case == "" {
		return ""
	}
	return test.Whole().String()
}

func sameSuite(test runners.Test) string { return "suite " + test.Suite }

// inLostSuite matches a test whose whole suite is gone with any of the fresh ones.
func inLostSuite(now runners.Report, fresh []runners.Test) func(runners.Test) string {
	remains, isFresh := map[string]bool{}, map[runners.Test]bool{}
	for test := range now {
		remains[test.Suite] = true
	}
	for _, test := range fresh {
		isFresh[test] = true
	}
	return func(test runners.Test) string {
		if remains[test.Suite] && !isFresh[test] {
			return ""
		}
		return "any"
	}
}
