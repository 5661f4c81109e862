package runners

import (
	"bufio"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/shell"
	"github.com/errand/errand/run/internal/text"
)

const (
	// maxReportBytes is the most that is read of one report, or of a check's output.
	maxReportBytes = 1 << 30
	maxLineBytes   = 1 << 20
)

//go:embed hooks
var hooks embed.FS

// Options say how a check is watched.
type Options struct {
	// Dir is where the check runs, and Shown the other paths by which it may know that folder.
	Dir   string
	Shown []string
	// Hooks is a folder that Install has filled, and Temp one that the check may write to.
	Hooks, Temp string
	// Mentions reports whether the check, or a script or Makefile behind it, holds a text.
	Mentions func(string) bool
	// JUnit holds globs of the reports that the check writes. With any, no runner is asked.
	JUnit []string
	// Disposable says that Dir is a copy, from which old reports may be removed.
	Disposable bool
	Manner
}

// Manner says how a run departs from the check as it was written. The zero value does not.
type Manner struct {
	// Forgive has a runner go on after a failing test and then exit with 0, so that the rest of the check runs.
	Forgive bool
	// OnlyNames says that the run is made for its names alone, and so go test need not vet.
	// PastErrors also has make and npm go on after any failure.
	OnlyNames, PastErrors bool
	// Uncached has tests run again even if a cache holds their result.
	Uncached bool
}

// Watch follows one run of a check. It takes the check's output as an io.Writer, and must be closed.
type Watch struct {
	Options
	began   int64
	reports string
	output  *os.File
	size    int64
}

// Install writes what the runners load into the folder dir.
func Install(dir string) error {
	return fs.WalkDir(hooks, "hooks", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, _ := hooks.ReadFile(name)
		targets := []string{strings.TrimPrefix(name, "hooks/")}
		if programs, isShim := shims[path.Base(name)]; isShim {
			// Each has a folder to itself, so that it can leave the PATH without the others.
			prelude, _ := hooks.ReadFile("hooks/shims/prelude.sh")
			content, targets = append(prelude, content...), nil
			for _, program := range programs {
				targets = append(targets, path.Join("bin", program, program))
			}
		}
		for _, target := range targets {
			target = filepath.Join(dir, target)
			err = errors.Join(err, os.MkdirAll(filepath.Dir(target), 0o755), os.WriteFile(target, content, 0o755))
		}
		return err
	})
}

// shims maps each script that stands in for programs on the PATH to their names.
var shims = map[string][]string{"go.sh": {"go"}, "cargo.sh": {"cargo"}, "python.sh": pythonPrograms, "node.sh": {"node"}}

// Start prepares to watch a run.
func Start(options Options) (_ *Watch, err error) {
	w := &Watch{Options: options, began: files.Clock()}
	if w.reports, err = os.MkdirTemp(options.Temp, "tests-"); err != nil {
		return nil, err
	}
	if w.output, err = os.CreateTemp(w.reports, "output-"); err != nil {
		return nil, err
	}
	if w.Disposable {
		w.removeGradleResults()
	}
	return w, nil
}

// Close removes the reports.
func (w *Watch) Close() {
	w.output.Close()
	_ = files.RemoveAll(w.reports) // What is left goes with the temp folder.
}

// Write never fails.
func (w *Watch) Write(output []byte) (int, error) {
	w.size += int64(len(output))
	if w.size <= maxReportBytes {
		_, _ = w.output.Write(output) // On a full disk the check fails by itself.
	}
	return len(output), nil
}

// Ask returns a script that does what script does, and has its runners report. Its lines keep their numbers.
func (w *Watch) Ask(script string) string {
	var setup []string
	if w.PastErrors {
		setup = append(setup, prepend("MAKEFLAGS", "-i", " "), export("npm_config_script_shell", filepath.Join(w.Hooks, "past-errors.sh")))
	}
	if w.JUnit == nil {
		setup = append(setup, export("ERRAND_TEST_REPORTS", w.reports), export("ERRAND_TEST_FORGIVE", flag(w.Forgive)))
		for _, ask := range []func(*Watch) []string{askGo, askPython, askNode, askCargo, askMaven, askGoogleTest, askTAP} {
			setup = append(setup, ask(w)...)
		}
		script = shell.PrefixAssignments(script, map[string]string{"PYTHONPATH": w.pythonPath() + ":", "NODE_OPTIONS": w.nodeOption() + " "})
	}
	return strings.Join(append(setup, script), "; ")
}

func flag(on bool) string {
	if on {
		return "1"
	}
	return ""
}

func export(name, value string) string { return "export " + name + "=" + shell.Quote(value) }

func prepend(name, value, separator string) string {
	return fmt.Sprintf(`%s"${%[2]s:+%[3]s$%[2]s}"`, export(name, value), name, separator)
}

// shim puts a program's stand-in on the PATH. Without the program there is none, since a script may ask whether it exists.
func (w *Watch) shim(program string) string {
	return fmt.Sprintf("if command -v %s >/dev/null; then %s; fi", program, prepend("PATH", filepath.Join(w.Hooks, "bin", program), ":"))
}

// End says how the check has ended so far.
type End struct{ Passed, TimedOut bool }

// Reading is what the runners have reported.
type Reading struct {
	Report
	// Failing counts the sources that report failures and whose runner exits with an error for them.
	Failing int
	// Crashed lists the tests that ended their runner, so that any after them did not run.
	Crashed []Test
}

// Read returns the reading so far.
func (w *Watch) Read(end End) (reading Reading) {
	all := &tally{report: Report{}}
	readers := []func(*Watch) []*tally{readGo, readHooks, readCargo, readMaven, readGradle, readCTest, readGoogleTest, readTAP}
	if w.JUnit != nil {
		readers = []func(*Watch) []*tally{readJUnitGlobs}
	}
	for _, read := range readers {
		for _, source := range read(w) {
			if source.failed() && !source.forgiven {
				reading.Failing++
			}
			reading.Crashed = append(reading.Crashed, source.crashed...)
			for test, outcome := range source.report {
				all.add(Test{w.tidy(test.Suite), w.tidy(test.Name), w.tidy(test.Case)}, outcome)
			}
		}
	}
	for test, outcome := range all.report {
		switch {
		case outcome == started && end.TimedOut:
			delete(all.report, test)
		case outcome == retried && end.Passed && !w.Forgive:
			all.report[test] = Passed
		case outcome == retried:
			all.report[test] = Failed
		case outcome == started:
			all.report[test], reading.Crashed = Failed, append(reading.Crashed, test)
		}
	}
	slices.SortFunc(reading.Crashed, Compare)
	reading.Report = all.report
	return reading
}

// tidy takes out of a name what differs from one run to the next, and keeps it short and printable.
func (w *Watch) tidy(name string) string {
	if strings.Contains(name, "/") {
		for _, dir := range append([]string{w.Dir, w.Temp}, w.Shown...) {
			name = strings.ReplaceAll(name, filepath.ToSlash(dir)+"/", "")
		}
	}
	if len(name) > maxNameBytes {
		name = fmt.Sprintf("%s… %.4x", text.Head(name, maxNameBytes), sha256.Sum256([]byte(name)))
	}
	return strings.ToValidUTF8(name, "\uFFFD")
}

// each reads the files below dir that match a pattern. The check wrote them, so none is followed out of dir.
func each(dir, pattern string, read func(io.Reader) *tally) (tallies []*tally) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil
	}
	defer root.Close()
	for _, name := range glob(root, pattern) {
		if found := readFile(root, name, read); found != nil {
			tallies = append(tallies, found)
		}
	}
	return tallies
}

// readFile returns nil for what is not a regular file.
func readFile(root *os.Root, name string, read func(io.Reader) *tally) *tally {
	if info, err := root.Stat(name); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := root.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	return read(io.LimitReader(file, maxReportBytes))
}

func (w *Watch) printed() io.Reader { return io.NewSectionReader(w.output, 0, maxReportBytes) }

// lines yields each line without its colour or its end. A very long one is cut.
func lines(source io.Reader) iter.Seq[string] {
	return func(yield func(string) bool) {
		reader := bufio.NewReaderSize(source, 64<<10)
		var whole []byte
		for {
			piece, more, err := reader.ReadLine()
			if err != nil {
				return
			}
			whole = append(whole, piece[:min(len(piece), maxLineBytes-len(whole))]...)
			if more {
				continue
			}
			line := text.WithoutColour(string(whole))
			whole = whole[:0]
			if !yield(line) {
				return
			}
		}
	}
}
