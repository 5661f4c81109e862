package verify

import (
	"context"
	"slices"

	"github.com/errand/errand/run/verify/checkfiles"
	"github.com/errand/errand/run/verify/runners"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

// keepsMergedTests holds the work to the tests that a merge in --prepare brought, which the run before the work did not see.
// The base may have changed what they test, so they may be adapted, and a reviewer is told.
func (p *proof) keepsMergedTests(ctx context.Context) error {
	if p.prepared == nil || p.prepared.merged == "" {
		return nil
	}
	if gone := p.listTestNames(p.droppedFailures()); gone != "" && !p.spec.AllowTestChanges {
		return weakened(prompt("missing_tests", gone), "these tests failed after the merge, and no longer run: "+gone, allowTestChangesHint)
	}
	brought := pathsOf(p.prepared.changes.Files)
	var edited []string
	edits := p.prepared.since(p.set).Only(func(file changes.File) bool {
		switch {
		case !checkfiles.IsTest(file.Path):
			return false
		case !isAmong(brought, file.Path):
			return file.Before == nil // A new file may hold tests that have moved.
		case p.clean == nil || conflictsIn(file.Before) > 0:
			p.notes.add(schemas.ExpectationChanged, file.Path, 0, "tests that came with the merge changed, and their old form cannot run")
			return false
		}
		edited = append(edited, file.Path)
		return true
	})
	if edited == nil {
		return nil
	}
	old, err := p.reachTests(ctx, trial{changes: edits.Inverse().Following(p.set)})
	if err != nil {
		return err
	}
	for _, path := range edited {
		if len(p.testParts(old))+len(without(old.failures, p.mayFail)) > 0 {
			p.notes.add(schemas.ExpectationChanged, path, 0, "tests that came with the merge fail in their old form")
		} else if len(old.tests.With(runners.Passed)) > len(p.after.tests.With(runners.Passed)) {
			p.notes.add(schemas.TestLost, path, 0, "tests that came with the merge no longer run")
		}
	}
	return nil
}

// droppedFailures returns the new tests that failed right after the merge, and are gone with none in their place.
func (p *proof) droppedFailures() []runners.Test {
	known, found := p.ran.Load(DigestOf(p.prepared.changes))
	if !found {
		return nil
	}
	merged := known.(*result)
	gone := without(merged.failures, func(test runners.Test) bool {
		return test.IsSuite() || ran(p.after.tests[test]) || p.before.tests[test] != runners.Absent
	})
	fresh := without(p.after.tests.With(runners.Passed), func(test runners.Test) bool { return test.IsSuite() || ran(merged.tests[test]) })
	successors := pairs{}
	successors.match(gone, fresh, sameLeaf, sameShape, sameWhole, sameSuite, inLostSuite(p.after.tests, fresh))
	return slices.DeleteFunc(gone, func(test runners.Test) bool { return successors.name(test) != test })
}
