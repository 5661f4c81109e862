package suite

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/errand/errand/run/internal/lazy"
)

// Counts are how many tests a run reported, by the summary lines of the usual runners. go test reports only packages.
// Counts are an io.Writer for the run's output.
type Counts struct {
	Passed, Failed, Packages int

	line []byte
}

// maxSummaryBytes is longer than any summary line.
const maxSummaryBytes = 300

var (
	colour = lazy.Regexp(`\x1b\[[\d;]*m`)
	// summary matches the last lines of pytest, cargo, jest, vitest and mocha, in which numbers come before their words.
	summary      = lazy.Regexp(`^(=*\s*\d+ (passed|failed|skipped|errors?|x\w+|deselected)\b.* in [\d.]+s|test result: |\s*Tests:?\s+\d|\s*\d+ (passing|failing)\b)`)
	summaryCount = lazy.Regexp(`(\d+) (pass|fail)(ed|ing)\b`)
	tapCount     = lazy.Regexp(`^(?:#|ℹ) (pass|fail) +(\d+)$`)
	unittestRan  = lazy.Regexp(`^Ran (\d+) tests? in `)
	unittestRest = lazy.Regexp(`\b(failures|errors|skipped)=(\d+)`)
	mavenTotal   = lazy.Regexp(`Tests run: (\d+), Failures: (\d+), Errors: (\d+), Skipped: (\d+)$`)
	goPackage    = lazy.Regexp(`^(ok|FAIL)\s+\S+\s+([\d.]+s|\(cached\)|\[build failed\])(\s+coverage.*)?$`)
)

// Ran is how many tests ran, whether they passed or not.
func (c *Counts) Ran() int { return c.Passed + c.Failed }

// Write never fails.
func (c *Counts) Write(output []byte) (int, error) {
	for piece := range bytes.Lines(output) {
		c.line = append(c.line, piece[:min(len(piece), max(0, maxSummaryBytes-len(c.line)))]...)
		if piece[len(piece)-1] == '\n' {
			if len(c.line) < maxSummaryBytes {
				c.add(strings.TrimRight(string(c.line), " \r\n"))
			}
			c.line = c.line[:0]
		}
	}
	return len(output), nil
}

func (c *Counts) add(line string) {
	// Few lines have any of these words, and the patterns are too slow for every line of a long log.
	if !slices.ContainsFunc([]string{"pass", "fail", "FAIL", "ok ", "Ran ", "Tests run", "OK ("}, func(word string) bool { return strings.Contains(line, word) }) {
		return
	}
	line = colour().ReplaceAllString(line, "")
	number := func(text string) int {
		value, _ := strconv.Atoi(text)
		return value
	}
	counter := map[string]*int{"pass": &c.Passed, "ok": &c.Passed, "fail": &c.Failed, "FAIL": &c.Failed}
	if summary().MatchString(line) {
		for _, found := range summaryCount().FindAllStringSubmatch(line, -1) {
			*counter[found[2]] += number(found[1])
		}
	} else if found := tapCount().FindStringSubmatch(line); found != nil {
		*counter[found[1]] += number(found[2])
	} else if found := goPackage().FindStringSubmatch(line); found != nil {
		*counter[found[1]]++
		c.Packages++
	} else if found := unittestRan().FindStringSubmatch(line); found != nil {
		c.Passed += number(found[1])
	} else if found := mavenTotal().FindStringSubmatch(line); found != nil {
		failed := number(found[2]) + number(found[3])
		c.Passed, c.Failed = c.Passed+number(found[1])-failed-number(found[4]), c.Failed+failed
	} else if strings.HasPrefix(line, "FAILED (") || strings.HasPrefix(line, "OK (") {
		for _, found := range unittestRest().FindAllStringSubmatch(strings.ReplaceAll(line, "expected failures", "skipped"), -1) {
			moved := min(number(found[2]), c.Passed) // One test can fail in several of its subtests.
			if c.Passed -= moved; found[1] != "skipped" {
				c.Failed += moved
			}
		}
	}
}

// Shortfall says how a run that exited with 0 has not passed the tests of the run before the work, or returns "".
// This catches what no file shows: a test that the code skips, a module cut out of the build, or a failure that a script hides.
func (c *Counts) Shortfall(before *Counts) string {
	switch {
	case before.Failed > 0 && c.Failed >= before.Failed:
		return "it still reports failed tests"
	case before.Ran() > 0 && c.Ran() == 0:
		return "it no longer reports any test"
	case before.Failed > 0 && c.Ran() < before.Ran():
		return fmt.Sprintf("it reports %d as run, where it reported %d before", c.Ran(), before.Ran())
	}
	return ""
}
