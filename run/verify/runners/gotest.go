package runners

import (
	"encoding/json"
	"io"
	"strings"
)

// askGo has a shim add -json to go test, and print what go would have printed without it. GOFLAGS would not do: it also reaches go vet.
func askGo(w *Watch) []string {
	var flags []string
	if w.Uncached {
		flags = append(flags, "-count=1")
	}
	if w.OnlyNames {
		flags = append(flags, "-vet=off")
	}
	return []string{w.shim("go"), export("ERRAND_TEST_GOFLAGS", strings.Join(flags, " "))}
}

func readGo(w *Watch) []*tally { return each(w.reports, "go-*", readGoEvents) }

// goPackage is what has been seen of a package that has not ended.
type goPackage struct {
	running map[Test]bool
	// failed is the latest test to fail. finished is true once the testing package has printed its last word.
	failed   Test
	finished bool
	hasTests bool
}

func readGoEvents(source io.Reader) *tally {
	found, packages := &tally{}, map[string]*goPackage{}
	outcomes := map[string]Outcome{"pass": Passed, "fail": Failed, "skip": Skipped}
	for line := range lines(source) {
		var event struct{ Action, Package, Test, Output string }
		if strings.Contains(line, `"Action":"output"`) && strings.Contains(line, `,"Test":"`) {
			continue // Most lines are a test's own output, and decoding them would double the time.
		}
		if json.Unmarshal([]byte(line), &event) != nil {
			// Before Go 1.24, a package that does not build is reported in plain text.
			if words := strings.Fields(line); len(words) == 4 && words[0] == "FAIL" && words[3] == "failed]" {
				found.add(Test{Suite: words[1]}, Failed)
			}
			found.forgiven = found.forgiven || line == forgiven
			continue
		}
		if packages[event.Package] == nil {
			packages[event.Package] = &goPackage{running: map[Test]bool{}}
		}
		state, outcome := packages[event.Package], outcomes[event.Action]
		name, _, _ := strings.Cut(event.Test, "/")
		switch test := (Test{event.Package, name, event.Test[len(name):]}); {
		case strings.HasPrefix(name, "Benchmark"):
		case event.Action == "run":
			state.running[test], state.hasTests = true, true
		case event.Action == "output":
			state.finished = state.finished || event.Output == "PASS\n" || event.Output == "FAIL\n"
		case outcome != Absent && name != "":
			delete(state.running, test)
			if found.add(test, outcome); outcome == Failed {
				state.failed = test
			}
		case outcome != Absent:
			state.end(found, test, outcome)
			delete(packages, event.Package)
		}
	}
	for _, state := range packages {
		for test := range state.running {
			found.add(test, started)
		}
	}
	return found
}

func (p *goPackage) end(found *tally, suite Test, outcome Outcome) {
	rest := Failed
	if outcome == Passed {
		rest = Skipped // The process exited with 0 in the middle of a test.
	}
	for test := range p.running {
		found.add(test, rest)
		p.failed = test.Whole()
	}
	if outcome == Failed && !p.finished && !p.failed.IsSuite() {
		found.crashed = append(found.crashed, p.failed)
	}
	switch {
	case (outcome == Failed && p.failed.IsSuite()) || (outcome == Passed && !p.finished):
		found.add(suite, rest)
	case outcome == Skipped || !p.hasTests: // It builds, which is all that a package without tests can show.
		found.add(suite, Passed)
	}
}
