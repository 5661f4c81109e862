package verify

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/errand/errand/run/verify/runners"
)

func drawReport(t *rapid.T, label string) runners.Report {
	test := rapid.Custom(func(t *rapid.T) runners.Test {
		name := rapid.StringMatching(`[ab][xyz]`).Draw(t, "name") // No two suites share one, or a test could count as moved.
		return runners.Test{Suite: name[:1], Name: name}
	})
	return rapid.MapOf(test, rapid.SampledFrom([]runners.Outcome{runners.Skipped, runners.Passed, runners.Failed})).Draw(t, label)
}

func TestNoTestThatRanBeforeGoesUnaccountedFor(t *testing.T) {
	_ = flag.Set("rapid.seed", "1") // The flag exists.
	rapid.Check(t, func(t *rapid.T) {
		c := comparison{before: drawReport(t, "before"), after: drawReport(t, "after"), onlyOld: rapid.Bool().Draw(t, "onlyOld")}
		maps.DeleteFunc(c.after, func(_ runners.Test, outcome runners.Outcome) bool { return outcome == runners.Failed })
		c.compare(drawReport(t, "old"), rapid.Bool().Draw(t, "oldBroke"))
		for test, was := range c.before {
			oldPasses, listed := c.old[test] == runners.Passed, slices.Contains(slices.Concat(c.changed, c.notRun, c.lost, c.missing), test)
			switch {
			case was == runners.Failed && slices.Contains(c.unproven, test) == oldPasses:
				t.Fatalf("%v failed before, and %+v", test, c)
			case was == runners.Passed && !oldPasses && !listed:
				t.Fatalf("%v does not pass in its old form, and %+v", test, c)
			case was == runners.Passed && oldPasses && c.after[test] == runners.Passed && listed:
				t.Fatalf("%v passes throughout, and %+v", test, c)
			case was == runners.Passed && c.after[test] == runners.Skipped && !slices.Contains(slices.Concat(c.lost, c.missing), test):
				t.Fatalf("%v is skipped, and %+v", test, c)
			}
		}
	})
}

func BenchmarkCompareRenamedTests(b *testing.B) {
	before, after := runners.Report{}, runners.Report{}
	for i := range 50_000 {
		before[runners.Test{Suite: fmt.Sprint("s", i/100), Name: fmt.Sprint("old", i)}] = runners.Passed
		after[runners.Test{Suite: fmt.Sprint("s", i/100), Name: fmt.Sprint("new", i)}] = runners.Passed
	}
	for b.Loop() {
		(&comparison{before: before, after: after}).compare(before, false)
	}
}
