package batch

import (
	"cmp"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/front/report"
	"github.com/errand/errand/schemas"
)

const (
	// notRun stands in an overview for the status of a task that has no result.
	notRun schemas.Status = "not_run"
	// maxJUnitRunes keeps a text within what dashboards take.
	maxJUnitRunes = 8000
)

// writeOverviews writes --junit and --report. They cover every task, also those that earlier runs did.
func (b *Batch) writeOverviews(files []*os.File) (err error) {
	for _, overview := range []struct {
		flag, path string
		render     func(io.Writer, iter.Seq[*schemas.Result]) error
	}{{"--junit", b.options.JUnit, b.writeJUnit}, {"--report", b.options.Report, report.Batch}} {
		if overview.path == "" {
			continue
		}
		err = cmp.Or(err, cannotWrite(overview.flag, overview.path, replaceFile(overview.path, func(w io.Writer) error {
			var readErr error
			err := overview.render(w, func(yield func(*schemas.Result) bool) { readErr = b.eachResult(files, yield) })
			return cmp.Or(err, readErr)
		})))
	}
	return err
}

// eachLine visits the tasks in their order, each with the line that counts for it, or with nil.
func (b *Batch) eachLine(files []*os.File, visit func(id string, line []byte) error) (err error) {
	scanErr := b.tasks.eachTask(func(task run.Task) bool {
		var line []byte
		entry, mine := b.tally.find(keyOf(task.ID))
		if entry.status != noResult {
			line, err = readLine(files, entry.place)
		}
		if mine && err == nil {
			err = visit(task.ID, line)
		}
		return err == nil
	})
	return cmp.Or(err, scanErr)
}

func (b *Batch) eachResult(files []*os.File, yield func(*schemas.Result) bool) error {
	return b.eachLine(files, func(id string, line []byte) (err error) {
		result := &schemas.Result{ID: &id, Status: notRun, Error: schemas.Fail(notRun, string(notRun), "the task has no result")}
		if line != nil {
			result = &schemas.Result{}
			err = json.Unmarshal(line, result)
		}
		if err == nil && !yield(result) {
			return io.ErrClosedPipe // the writer's own error is the one reported
		}
		return err
	})
}

type junitCase struct {
	XMLName xml.Name      `xml:"testcase"`
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Time    string        `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Skipped *junitProblem `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Type    string `xml:"type,attr,omitempty"`
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func (b *Batch) writeJUnit(w io.Writer, results iter.Seq[*schemas.Result]) error {
	summary := b.Summary(nil)
	counts := fmt.Sprintf(`name="errand" tests="%d" failures="%d" errors="0" skipped="%d" time="%s"`,
		summary.Total, summary.Failed, summary.NotRun, seconds(summary.Run.DurationMS))
	fmt.Fprintf(w, "%s<testsuites %s>\n<testsuite %[2]s>\n", xml.Header, counts)
	encoder := xml.NewEncoder(w)
	encoder.Indent("", "  ")
	for result := range results {
		if err := encoder.Encode(junitCaseOf(result)); err != nil {
			return err
		}
	}
	_, err := io.WriteString(w, "\n</testsuite>\n</testsuites>\n")
	return err
}

func junitCaseOf(result *schemas.Result) junitCase {
	clip := func(text string) string { return fmt.Sprintf("%.*s", maxJUnitRunes, text) }
	testCase := junitCase{Class: "errand", Name: *result.ID, Time: seconds(result.Run.DurationMS), Output: clip(result.Answer)}
	failure := cmp.Or(result.Error, &schemas.Error{})
	switch result.Status {
	case schemas.Completed:
	case notRun:
		testCase.Skipped = &junitProblem{Message: failure.Message}
	default:
		details := append([]string{failure.Code + ": " + failure.Message, failure.Hint}, result.Questions...)
		if check := result.Verification; check != nil && !check.Passed {
			details = append(details, "$ "+check.Command, check.Output)
		}
		testCase.Failure = &junitProblem{Type: string(result.Status), Message: clip(failure.Message), Text: clip(strings.Join(details, "\n"))}
	}
	return testCase
}

func seconds(milliseconds int64) string { return fmt.Sprintf("%.3f", float64(milliseconds)/1000) }
