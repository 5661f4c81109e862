package runners

import (
	"io"
	"strings"

	"github.com/errand/errand/run/internal/lazy"
)

// askCargo has a shim keep cargo test and cargo nextest from being quiet, and copy what they print.
func askCargo(w *Watch) []string { return []string{w.shim("cargo")} }

func readCargo(w *Watch) []*tally {
	if found := append(each(w.reports, "cargo-*", readLibtest), each(w.reports, "nextest-*", readNextest)...); found != nil {
		return found
	}
	// The check named cargo by its path, if it ran it at all.
	if found := readNextest(w.printed()); found.report != nil {
		return []*tally{found}
	}
	return []*tally{readLibtest(w.printed())}
}

var (
	// With --verbose cargo prints each command, of which those that start with a test binary count.
	cargoBinary = lazy.Regexp("^ +(?:Running (?:[^`]*\\(|`?)[^ ]*(?: [^-][^ ]*)*?" +
		"[/\\\\]([\\w-]+)-[0-9a-f]{16}(?:\\.exe)?(?:[)` ]|$)|Doc-tests (\\S+)$)")
	// With --nocapture a test's own output may come before and after its name.
	libtestLine = lazy.Regexp(`\btest (\S+(?: - .*?)?) \.\.\. (ok$|FAILED|ignored)?`)
	libtestNote = lazy.Regexp(`( \(line \d+\))?( - (should panic|compile|compile fail))?$`)
)

// libtest reads the output of one test binary after another.
type libtest struct {
	found *tally
	suite string
	// unclear holds the tests whose own output hid their outcome. The list of failures at the end settles it.
	unclear                 []Test
	failed, listingFailures bool
}

func readLibtest(source io.Reader) *tally {
	l := &libtest{found: &tally{}}
	for line := range lines(source) {
		l.read(line)
	}
	l.settle(started)
	return l.found
}

func (l *libtest) read(line string) {
	switch {
	case line == forgiven:
		l.found.forgiven = true
	case strings.HasPrefix(line, "   ") && cargoBinary().MatchString(line):
		l.settle(started)
		l.suite, l.failed = strings.Join(cargoBinary().FindStringSubmatch(line)[1:], ""), false
	case l.suite == "":
	case strings.HasPrefix(line, "test result: "):
		l.settle(Passed)
	case strings.HasPrefix(line, "error: test failed") || strings.HasPrefix(line, "error: doctest failed"):
		if !l.failed && l.unclear == nil { // The binary crashed, or has a harness of its own.
			l.found.add(Test{Suite: l.suite}, Failed)
		}
	case line == "failures:" || (l.listingFailures && !strings.HasPrefix(line, "    ")):
		l.listingFailures = line == "failures:"
	case l.listingFailures:
		l.found.add(l.named(strings.TrimSpace(line)), Failed)
		l.failed = true
	case strings.Contains(line, " ... "):
		if parts := libtestLine().FindStringSubmatch(line); parts != nil && parts[2] == "" {
			l.unclear = append(l.unclear, l.named(parts[1]))
		} else if parts != nil {
			l.found.add(l.named(parts[1]), map[string]Outcome{"ok": Passed, "FAILED": Failed, "ignored": Skipped}[parts[2]])
		}
	}
}

func (l *libtest) settle(outcome Outcome) {
	for _, test := range l.unclear {
		if l.found.report[test] == Absent {
			l.found.add(test, outcome)
		}
	}
	l.unclear = nil
}

// named leaves out the line of an example in a comment, which any edit above it changes.
func (l *libtest) named(name string) Test {
	test := Test{Suite: l.suite, Name: name}
	if strings.Contains(name, " ") {
		test.Name = strings.TrimSuffix(libtestNote().ReplaceAllString(name, ""), " -")
	}
	if strings.Contains(name, " (line ") {
		test.Case = ExampleCase
	}
	return test
}
