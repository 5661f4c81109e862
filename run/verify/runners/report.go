// Package runners learns each test's outcome by name from the runners that a check starts.
//
// Each runner has a file that says how to get its report and how to read it. Asking never changes which tests run or
// whether the check passes, unless the caller sets a Manner.
package runners

import (
	"cmp"
	"slices"
	"strings"
)

// Test names a test.
type Test struct {
	// Suite is its file, package or class.
	Suite string `json:"suite"`
	// Name is empty for the suite itself, which is reported if it has no tests, does not load, or has a hook that fails.
	Name string `json:"name"`
	// Case is a subtest or a set of parameters, with the punctuation that joins it to Name. Cases are made as the tests run.
	Case string `json:"case"`
}

// ExampleCase is the Case of an example in a comment.
const ExampleCase = " (doc)"

func (t Test) String() string {
	if t.Suite == "" || t.Name == "" {
		return t.Suite + t.Name + t.Case
	}
	return t.Suite + "::" + t.Name + t.Case
}

// IsSuite reports whether t stands for a whole suite.
func (t Test) IsSuite() bool { return t.Name == "" }

// Whole returns the test that t is a case of, or else t.
func (t Test) Whole() Test { return Test{Suite: t.Suite, Name: t.Name} }

// Suites returns t's suite and the modules that hold it, since a runner may report a module that does not load in place of its classes.
func (t Test) Suites() (suites []Test) {
	for name := t.Suite; name != ""; name = name[:max(0, strings.LastIndexAny(name, ".$"))] {
		suites = append(suites, Test{Suite: name})
	}
	return suites
}

// Compare orders tests by name, each before its cases.
func Compare(a, b Test) int {
	return cmp.Or(strings.Compare(a.Suite, b.Suite), strings.Compare(a.Name, b.Name), strings.Compare(a.Case, b.Case))
}

// Outcome is what became of a test. Where a name is reported twice, the greater one counts.
type Outcome int

// The outcomes.
const (
	Absent Outcome = iota
	// started is a test of which no end was reported. No Report holds it.
	started
	Skipped
	Passed
	// retried is a test that both failed and passed. No Report holds it.
	retried
	Failed
)

// Report holds the outcomes of one run of a check. It is empty if no runner gave names.
type Report map[Test]Outcome

// With returns the tests and suites that have an outcome, in order.
func (r Report) With(outcome Outcome) (tests []Test) {
	for test, got := range r {
		if got == outcome {
			tests = append(tests, test)
		}
	}
	slices.SortFunc(tests, Compare)
	return tests
}

// maxTests bounds a report. maxNameBytes bounds each part of a name, since a parameter can be a whole document.
const (
	maxTests     = 2_000_000
	maxNameBytes = 1000
)

// tally collects what one source of names says.
type tally struct {
	report Report
	// forgiven is true if the runner was made to exit with 0 in spite of its failures.
	forgiven bool
	// crashed holds the tests that ended their process, and with it the tests after them.
	crashed []Test
}

func (t *tally) add(test Test, outcome Outcome) {
	if t.report == nil {
		t.report = Report{}
	}
	earlier, known := t.report[test]
	if test == (Test{}) || (!known && len(t.report) >= maxTests) {
		return
	}
	if min(earlier, outcome) >= Passed && earlier != outcome {
		t.report[test] = retried
	} else {
		t.report[test] = max(earlier, outcome)
	}
}

func (t *tally) failed() bool {
	for _, outcome := range t.report {
		if outcome >= retried || outcome == started {
			return true
		}
	}
	return false
}
