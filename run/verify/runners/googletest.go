package runners

import (
	"io"
	"strings"

	"github.com/errand/errand/run/internal/lazy"
)

// askGoogleTest has each test program write JUnit XML, unless the caller has a use for the variable.
func askGoogleTest(w *Watch) []string {
	return []string{`[ -n "${GTEST_OUTPUT:-}" ] || ` + export("GTEST_OUTPUT", "xml:"+w.reports+"/gtest/")}
}

// readGoogleTest also reads the output, because a program that crashes or has its own --gtest_output writes no report for errand.
func readGoogleTest(w *Watch) []*tally {
	found := readGoogleTestOutput(w.printed())
	for _, source := range each(w.reports, "gtest/*.xml", func(source io.Reader) *tally {
		return readTestCases(source, func(c junitCase) bool { return c.status != "" }) // A mere list of the tests has no status.
	}) {
		for test, outcome := range source.report {
			found.add(test, outcome)
		}
	}
	return []*tally{found}
}

var googleTestLine = lazy.Regexp(`\[ +(RUN|OK|FAILED|SKIPPED) +\] ([\w/]+)\.([\w/]+)(, where .*)?( \(\d+ ms\))?$`)

func readGoogleTestOutput(source io.Reader) *tally {
	found := &tally{}
	outcomes := map[string]Outcome{"RUN": started, "OK": Passed, "FAILED": Failed, "SKIPPED": Skipped}
	for line := range lines(source) {
		if !strings.Contains(line, " ] ") {
			continue
		}
		if parts := googleTestLine().FindStringSubmatch(line); parts != nil {
			found.add(Test{Suite: parts[2], Name: parts[3]}, outcomes[parts[1]])
		}
	}
	return found
}
