package schemas

import (
	"fmt"
	"strings"
)

// Verification is what the caller's check showed.
type Verification struct {
	Command string `json:"command"`
	// True if the last verdict passed every stage of the check.
	Passed bool `json:"passed"`
	// How many times the check ran on the work of the last attempt.
	Runs int `json:"runs"`
	// What it printed: in the run that failed, or else on the changes as they are.
	Output string `json:"output"`
	// The run before the work; null with quick_verify.
	Before *CheckRun `json:"before" jsonschema:"nullable"`
	// True if it ran on the tree as the run found it, plus exactly the reported changes.
	Clean bool `json:"clean"`
	// What each test did; null if no runner named its tests.
	Tests *Tests `json:"tests" jsonschema:"nullable"`
	// What became of the planted faults; null unless mutants was set and the work passed the rest of the check.
	Mutants *Mutants `json:"mutants" jsonschema:"nullable"`
	// The tests and check files among the changes.
	TestChanges []string `json:"test_changes"`
}

// MaxMutants is the most faults that a run plants in one state of the work.
const MaxMutants = 1000

// Mutants counts the faults that were planted in the changed lines. One that did not compile is in neither count.
type Mutants struct {
	Tried int `json:"tried"`
	// They made the check fail or hang.
	Caught int `json:"caught"`
}

// CheckRun is one run of the check.
type CheckRun struct {
	Passed bool   `json:"passed"`
	Output string `json:"output"`
}

// Tests are the outcomes of the tests by name. A name without :: may be a whole file or package.
type Tests struct {
	// How many tests pass on the changes as they are.
	Passed int `json:"passed"`
	// They failed before the work, and now pass as they were written.
	Fixed []string `json:"fixed"`
	// They pass, and did not run before.
	Added []string `json:"added"`
	// They fail, and did not fail before.
	Broken []string `json:"broken"`
	// They failed before the work too.
	StillFailing []string `json:"still_failing"`
	// They failed once, and then passed twice on the same tree.
	Flaky []string `json:"flaky"`
	// They ran before, and are gone or skipped with none in their place.
	Lost []string `json:"lost"`
}

// NamedTests is one of the lists in Tests, with its title.
type NamedTests struct {
	Title string
	Names []string
}

// Lists returns the lists that are not empty. t may be nil.
func (t *Tests) Lists() (lists []NamedTests) {
	if t == nil {
		return nil
	}
	for _, list := range []NamedTests{
		{"broken", t.Broken}, {"fixed", t.Fixed}, {"added", t.Added}, {"still failing", t.StillFailing}, {"flaky", t.Flaky}, {"lost", t.Lost},
	} {
		if len(list.Names) > 0 {
			lists = append(lists, list)
		}
	}
	return lists
}

// Summary says for a person what the check showed.
func (v *Verification) Summary() string {
	var facts []string
	if v.Before != nil {
		facts = append(facts, passedOrFailed(v.Before.Passed)+" before")
	}
	if v.Runs > 0 && v.Clean {
		facts = append(facts, passedOrFailed(v.Passed)+" after, on a clean tree")
	} else if v.Runs > 0 {
		facts = append(facts, passedOrFailed(v.Passed)+" after, in place")
	}
	for _, list := range v.Tests.Lists() {
		fact := fmt.Sprintf("%s %.80s", list.Title, list.Names[0])
		if more := len(list.Names) - 1; more > 0 {
			fact += fmt.Sprintf(" and %d more", more)
		}
		facts = append(facts, fact)
	}
	if v.Mutants != nil {
		facts = append(facts, fmt.Sprintf("caught %d of %d planted faults", v.Mutants.Caught, v.Mutants.Tried))
	}
	return strings.Join(facts, "; ")
}

func passedOrFailed(passed bool) string {
	if passed {
		return "passed"
	}
	return "failed"
}

// Kind says why something needs a reviewer's attention.
type Kind string

// The kinds of attention.
const (
	ExpectationChanged Kind = "expectation_changed"
	TestLost           Kind = "test_lost"
	Suppression        Kind = "suppression"
	Stale              Kind = "stale"
	Flaky              Kind = "flaky"
	CI                 Kind = "ci"
	Unnamed            Kind = "unnamed"
	Unchecked          Kind = "unchecked"
	Disagreement       Kind = "disagreement"
	Survivor           Kind = "survivor"
)

// Kinds lists the kinds of attention in the order that a result gives them.
var Kinds = []Kind{ExpectationChanged, TestLost, Suppression, Stale, Flaky, CI, Unnamed, Unchecked, Survivor, Disagreement}

// AllKinds stands for every kind in fail_on.
const AllKinds = "all"

// Attention is one thing that a reviewer must read.
type Attention struct {
	Kind Kind `json:"kind"`
	// Relative to the workspace, with forward slashes.
	Path *string `json:"path" jsonschema:"nullable"`
	// In the file as it is now, from 1.
	Line *int `json:"line" jsonschema:"nullable"`
	// It names the test where there is one.
	Detail string `json:"detail"`
}

// Place returns the path and the line, as far as they are known.
func (a Attention) Place() string {
	switch {
	case a.Path == nil:
		return ""
	case a.Line == nil:
		return *a.Path
	}
	return fmt.Sprintf("%s:%d", *a.Path, *a.Line)
}

func (a Attention) String() string {
	return strings.TrimSpace(string(a.Kind)+" "+a.Place()) + ": " + a.Detail
}
