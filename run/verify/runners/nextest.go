package runners

import (
	"io"
	"strings"

	"github.com/errand/errand/run/internal/lazy"
)

// nextestLine matches a status, a time, a counter that older versions lack, the binary and the test.
var nextestLine = lazy.Regexp(`^ +(?:TRY \d+ )?([A-Z][A-Z +-]*[A-Z])(?: \d+/\d+)? \[ *(?:[\d.]+s)? *\] +(?:\([^)]*\) +)?(\S+) +(\S.*)$`)

// readNextest reads what cargo nextest printed. The shim for cargo has it print every test.
func readNextest(source io.Reader) *tally {
	found := &tally{}
	for line := range lines(source) {
		found.forgiven = found.forgiven || line == forgiven
		if !strings.HasPrefix(line, " ") || !strings.Contains(line, "] ") {
			continue
		}
		parts := nextestLine().FindStringSubmatch(line)
		if parts == nil {
			continue
		}
		switch test := (Test{Suite: parts[2], Name: parts[3]}); parts[1] {
		case "START", "SLOW", "TERMINATING", "SETUP", "SETUP PASS", "RETRY", "DELAY":
		case "PASS", "LEAK", "FLAKY", "TIMEOUT-PASS":
			found.add(test, Passed)
		case "SKIP":
			found.add(test, Skipped)
		default:
			found.add(test, Failed)
		}
	}
	return found
}
