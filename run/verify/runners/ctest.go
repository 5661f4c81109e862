package runners

import (
	"io"
	"maps"
	"strings"

	"github.com/errand/errand/run/internal/lazy"
)

var (
	ctestPrinted = lazy.Regexp(`^ *(?:\d+/\d+ +)?Test +#\d+: (.+?) \.*(?:   (Passed)|\*\*\*(\w[^\d]*?)) +[\d.]+ sec$`)
	ctestLogged  = lazy.Regexp(`^\d+/\d+ Test: (.+)$`)
)

// readCTest reads the logs, which a quiet run also writes, and the output, which a second run does not replace.
func readCTest(w *Watch) []*tally {
	if !w.uses("ctest", "CMakeLists.txt") {
		return nil
	}
	found, dirs := &tally{report: Report{}}, w.folders("Testing")
	for _, log := range []struct {
		pattern string
		read    func(io.Reader) *tally
	}{
		{"LastTest{,_*}.log", readCTestLog},
		{"LastTestsDisabled{,_*}.log", readCTestList(Skipped)},
		{"LastTestsFailed{,_*}.log", readCTestList(Failed)},
	} {
		for _, source := range w.written(dirs, "Temporary/"+log.pattern, log.read) {
			maps.Copy(found.report, source.report)
		}
	}
	maps.Copy(found.report, readCTestOutput(w.printed()).report)
	return []*tally{found}
}

// ctestName splits the names that CMake gives to GoogleTest's tests, so that the two reports name them alike.
func ctestName(name string) Test {
	if suite, test, found := strings.Cut(name, "."); found && test != "" && !strings.Contains(suite, " ") {
		return Test{Suite: suite, Name: test}
	}
	return Test{Name: name}
}

// readCTestLog takes every test for passed, since the log says so even of one that did not start. The lists correct that.
func readCTestLog(source io.Reader) *tally {
	found := &tally{}
	for line := range lines(source) {
		if strings.Contains(line, " Test: ") && ctestLogged().MatchString(line) {
			found.add(ctestName(ctestLogged().FindStringSubmatch(line)[1]), Passed)
		}
	}
	return found
}

func readCTestList(outcome Outcome) func(io.Reader) *tally {
	return func(source io.Reader) *tally {
		found := &tally{}
		for line := range lines(source) {
			_, name, _ := strings.Cut(line, ":")
			found.add(ctestName(name), outcome)
		}
		return found
	}
}

func readCTestOutput(source io.Reader) *tally {
	found := &tally{}
	for line := range lines(source) {
		if !strings.HasSuffix(line, " sec") {
			continue
		}
		switch parts := ctestPrinted().FindStringSubmatch(line); {
		case parts == nil:
		case parts[2] != "":
			found.add(ctestName(parts[1]), Passed)
		case parts[3] == "Skipped" || strings.Contains(parts[3], "Disabled"):
			found.add(ctestName(parts[1]), Skipped)
		default:
			found.add(ctestName(parts[1]), Failed)
		}
	}
	return found
}
