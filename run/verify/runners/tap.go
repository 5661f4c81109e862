package runners

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/lazy"
)

// askTAP has prove keep the TAP of each script, of which it prints only a summary.
func askTAP(w *Watch) []string {
	return []string{export("PERL_TEST_HARNESS_DUMP_TAP", filepath.Join(w.reports, "tap"))}
}

func readTAP(w *Watch) (found []*tally) {
	if root, err := os.OpenRoot(w.reports); err == nil {
		defer root.Close()
		for _, name := range glob(root, "tap/**") {
			if script := readFile(root, name, tapReader(strings.TrimPrefix(name, "tap/"))); script != nil {
				found = append(found, script)
			}
		}
	}
	// Node's runner prints TAP too, and its hook has better names.
	for _, entry := range files.Entries(w.reports) {
		if strings.HasPrefix(entry.Name(), "hook-node-") {
			return found
		}
	}
	if found == nil {
		found = append(found, tapReader("")(w.printed()))
	}
	return found
}

var (
	tapPoint = lazy.Regexp(`^( *)(not )?ok \d+\b( -)? *(.*?)(?: *# *((?i:skip|todo)\S*|time=).*)?$`)
	tapPlan  = lazy.Regexp(`^ *(1\.\.\d+|TAP version \d+)( *#.*)?$`)
)

// tap reads one stream of TAP after another.
type tap struct {
	found *tally
	suite string
	// heading is the latest comment. tape prints a test's name as one, and then its assertions as points.
	heading Test
	repeats map[string]int
	// subtests names the open subtests by their depth.
	subtests []string
	// headed is true if the stream began with its version and not with its plan, as tape's does.
	headed, isTAP, inYAML bool
}

func tapReader(suite string) func(io.Reader) *tally {
	return func(source io.Reader) *tally {
		t := &tap{found: &tally{}, suite: suite, repeats: map[string]int{}}
		for line := range lines(source) {
			t.read(line)
		}
		if !t.isTAP {
			return &tally{}
		}
		return t.found
	}
}

func (t *tap) read(line string) {
	switch trimmed := strings.TrimLeft(line, " "); {
	case trimmed != line && (trimmed == "---" || trimmed == "..."):
		t.inYAML = trimmed == "---"
	case t.inYAML && trimmed != line:
	case strings.HasPrefix(trimmed, "# Subtest: "):
		depth := min((len(line)-len(trimmed))/4, len(t.subtests))
		t.subtests = append(t.subtests[:depth], strings.TrimPrefix(trimmed, "# Subtest: "))
	case strings.HasPrefix(line, "# "):
		// Tests may share a name, and are then numbered.
		t.heading = Test{Name: line[2:]}
		if t.found.report[t.heading] != Absent {
			t.repeats[t.heading.Name]++
			t.heading.Case = fmt.Sprintf(" (%d)", t.repeats[t.heading.Name]+1)
		}
	case strings.HasPrefix(trimmed, "ok ") || strings.HasPrefix(trimmed, "not ok "):
		if parts := tapPoint().FindStringSubmatch(line); parts != nil {
			t.point(parts)
		}
	case (strings.HasPrefix(line, "1..") || strings.HasPrefix(line, "TAP ")) && tapPlan().MatchString(line):
		t.isTAP, t.headed, t.heading = true, line[0] == 'T', Test{}
	}
}

func (t *tap) point(parts []string) {
	depth, dash, name := len(parts[1])/4, parts[3], parts[4]
	outcome := Passed
	if parts[5] != "" && parts[5] != "time=" {
		outcome = Skipped
	} else if parts[2] != "" {
		outcome = Failed
	}
	t.inYAML = false
	switch {
	case depth > 0 && depth <= len(t.subtests):
		t.found.add(Test{t.suite, t.subtests[0], " > " + strings.Join(append(t.subtests[1:depth:depth], name), " > ")}, outcome)
	case depth > 0:
	case dash == "" && t.headed && t.heading.Name != "" && t.suite == "":
		// One failed assertion fails the test, and must not read as a retry.
		if test := t.heading; outcome > t.found.report[test] {
			delete(t.found.report, test)
			t.found.add(test, outcome)
		}
	default:
		t.found.add(Test{Suite: t.suite, Name: cmp.Or(name, "(no name)")}, outcome)
	}
}
