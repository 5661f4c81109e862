package verify

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/verify/checkfiles"
	"github.com/errand/errand/run/verify/runners"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/secret"
	"github.com/errand/errand/schemas"
)

// maxOfKind is how many items of one kind a reviewer is given. One more counts the rest.
const maxOfKind = 20

// attention collects what a reviewer must read.
type attention struct {
	items  []schemas.Attention
	counts map[schemas.Kind]int
}

// add takes "" for no path and 0 for no line.
func (a *attention) add(kind schemas.Kind, path string, line int, detail string) {
	if a.counts == nil {
		a.counts = map[schemas.Kind]int{}
	}
	if a.counts[kind]++; a.counts[kind] > maxOfKind {
		return
	}
	item := schemas.Attention{Kind: kind, Detail: detail}
	if path != "" {
		item.Path = &path
	}
	if line > 0 {
		item.Line = &line
	}
	a.items = append(a.items, item)
}

// list returns the items with their secrets masked, the weightiest kinds first.
func (a *attention) list(masker *secret.Masker) []schemas.Attention {
	items := append([]schemas.Attention{}, a.items...)
	for kind, count := range a.counts {
		if count > maxOfKind {
			items = append(items, schemas.Attention{Kind: kind, Detail: fmt.Sprintf("and %d more of this kind", count-maxOfKind)})
		}
	}
	slices.SortStableFunc(items, func(a, b schemas.Attention) int {
		return slices.Index(schemas.Kinds, a.Kind) - slices.Index(schemas.Kinds, b.Kind)
	})
	for i := range items {
		items[i].Detail = text.Line(masker.Mask(items[i].Detail), 500)
		if items[i].Path != nil {
			items[i].Path = new(masker.Mask(*items[i].Path))
		}
	}
	return items
}

// checkAttention applies --fail-on.
func (c *Checks) checkAttention(items []schemas.Attention) error {
	var lines, kinds []string
	for _, item := range items {
		if c.spec.FailsOn(item.Kind) {
			lines, kinds = append(lines, item.String()), append(kinds, string(item.Kind))
		}
	}
	if lines == nil {
		return nil
	}
	return reject(prompt("attention", "- "+strings.Join(lines, "\n- ")), "attention", "the work needs a reviewer: "+text.List(lines, 3),
		"read attention; to accept such work, leave "+strings.Join(slices.Compact(kinds), " and ")+" out of --fail-on")
}

// noteChanges notes what the text of the changes shows.
func (p *proof) noteChanges() {
	readable := without(p.set.Files, func(file changes.File) bool { return p.Workspace.Hidden(p.Workspace.Abs(file.Path), false) })
	for _, found := range findSuppressions(readable) {
		p.notes.add(schemas.Suppression, found.path, found.line, found.reason+": "+found.text)
	}
	var checkFiles []string
	if p.review != nil {
		checkFiles = p.review.Paths(checkfiles.CheckFile)
	}
	for _, file := range p.set.Files {
		if ciFile().MatchString(file.Path) {
			p.notes.add(schemas.CI, file.Path, 0, "a CI workflow changed, and will run with the repository's secrets")
		} else if _, found := slices.BinarySearch(checkFiles, file.Path); found || (p.suite != nil && p.suite.Steers(file.Path)) {
			p.notes.add(schemas.CI, file.Path, 0, "a file that decides what the check runs has changed")
		}
	}
}

// noteOutcomes notes what the runs of the check show.
func (p *proof) noteOutcomes(ctx context.Context) {
	names, isFlaky := &p.names, func(test runners.Test) bool { return slices.Contains(p.flaky, test) }
	p.noteTests(schemas.ExpectationChanged, without(names.changed, isFlaky), "%s fails in its old form")
	p.noteNotRun()
	p.noteExamples()
	p.noteTests(schemas.TestLost, names.lost, "%s no longer runs")
	p.noteTests(schemas.Flaky, p.flaky, "%s failed once, and then passed twice on the same tree")
	if !p.after.named() && (p.accepted || p.spec.AllowFailing) {
		detail := "no test runner named its tests, so only the check's exit code speaks for the work"
		if p.spec.TestReport != nil {
			detail = "the check wrote no JUnit XML with tests in it to " + strings.Join(p.spec.TestReport, ", ")
		}
		p.notes.add(schemas.Unnamed, "", 0, detail)
	}
	if !p.accepted {
		return
	}
	if p.before != nil && p.accepts(p.before) && len(names.fixed)+len(p.addedTests()) == 0 && !p.changesTests() {
		p.notes.add(schemas.Unchecked, "", 0, "the check gave the same result before the work, and no test was fixed, added or changed")
	}
	if p.clean != nil {
		p.noteFiles(ctx)
	}
}

// changesTests reports whether the work touches the tests in any other way than by adding some that are skipped.
func (p *proof) changesTests() bool {
	addsSkipped := len(p.after.tests.With(runners.Skipped)) > len(p.before.tests.With(runners.Skipped))
	return p.review.Has(checkfiles.Edited) || (p.review.Has(checkfiles.Test) && !addsSkipped)
}

// exampleLine matches a line of an example in Rust's documentation, and a prompt in Python's.
var exampleLine = lazy.Regexp(`^\s*(//[/!]|>>>)`)

// noteExamples notes where an example in a comment was edited, if one that failed now passes. Those are never put back.
func (p *proof) noteExamples() {
	at := slices.IndexFunc(p.names.fixed, func(test runners.Test) bool { return test.Case == runners.ExampleCase })
	for _, file := range p.set.Files {
		if at < 0 {
			return
		}
		diff, err := file.Diff()
		if err != nil || p.editable.Has(file.Path) {
			continue
		}
		for hunk := range diff.Hunks() {
			inExample := false
			if slices.ContainsFunc(hunk.Lines, func(line changes.Line) bool {
				// The lines after a prompt are what it is expected to print.
				marked, continues := exampleLine().MatchString(line.Text), inExample && strings.Trim(line.Text, " \t\r\n\"'") != ""
				inExample = (marked && strings.Contains(line.Text, ">>>")) || continues
				return line.Op == '-' && (marked || continues)
			}) {
				p.notes.add(schemas.ExpectationChanged, file.Path, hunk.NewSkipped+1,
					fmt.Sprintf("an example was edited here, and %s now passes", p.names.fixed[at]))
			}
		}
	}
}

// noteTests notes each test once, however many of its cases are listed.
func (p *proof) noteTests(kind schemas.Kind, tests []runners.Test, format string) {
	noted := map[runners.Test]bool{}
	for _, test := range tests {
		if noted[test.Whole()] {
			continue
		}
		noted[test.Whole()] = true
		file, line := "", 0
		if p.notes.counts[kind] < maxOfKind && kind != schemas.Flaky {
			name, _, _ := strings.Cut(leafOf(test), "(")
			file, line = p.review.Locate(test.String(), name)
		}
		p.notes.add(kind, file, line, fmt.Sprintf(format, test))
	}
}

// noteNotRun has one item for each suite whose old form did not run, as when it no longer compiles.
func (p *proof) noteNotRun() {
	bySuite := map[string][]runners.Test{}
	for _, test := range p.names.notRun {
		suite := test.Suite
		if len(p.names.old) == 0 {
			suite = ""
		}
		bySuite[suite] = append(bySuite[suite], test)
	}
	for _, suite := range slices.Sorted(maps.Keys(bySuite)) {
		file, _ := p.review.Locate(suite, "")
		p.notes.add(schemas.ExpectationChanged, file, 0,
			"these tests do not build or run in their old form: "+text.List(p.testNames(bySuite[suite]), 3))
	}
}

// noteFiles notes the files that the check rewrote, and the changed data that only tests name.
func (p *proof) noteFiles(ctx context.Context) {
	stale := without(slices.Sorted(maps.Keys(p.after.rewritten)), func(name string) bool {
		return p.after.rewritten[name] == p.before.rewritten[name] || isPythonCache(name)
	})
	data := without(p.set.Files, func(file changes.File) bool {
		return len(p.names.fixed) == 0 || file.Before == nil || !checkfiles.MayBeTestData(file.Path) || p.editable.Has(file.Path)
	})
	if len(stale)+len(data) == 0 {
		return
	}
	visible, _ := p.clean.notIgnored(ctx) // It fails only if the run is ending.
	own := pathsOf(p.set.Files)
	for _, name := range stale {
		if _, isOwn := slices.BinarySearch(own, name); isOwn || visible[filepath.Join(p.clean.dir(), name)] {
			p.notes.add(schemas.Stale, name, 0, "the check rewrites this file, and the changes lack that version")
		}
	}
	if len(data) > 0 && len(data) <= maxOfKind {
		p.noteData(pathsOf(data), visible)
	}
}

func (p *proof) noteData(data []string, visible map[string]bool) {
	readers, isProduct := map[string]string{}, map[string]bool{}
	for _, absolute := range slices.Sorted(maps.Keys(visible)) {
		name, inside := files.Below(p.clean.dir(), absolute)
		name = filepath.ToSlash(name)
		if !inside || !checkfiles.IsCode(name) {
			continue
		}
		source := files.ReadText(absolute, config.MaxFileBytes)
		for _, file := range data {
			if base := path.Base(file); strings.Contains(source, base+`"`) || strings.Contains(source, base+"'") {
				readers[file], isProduct[file] = cmp.Or(readers[file], name), isProduct[file] || !checkfiles.IsTest(name)
			}
		}
	}
	for _, file := range data {
		if readers[file] != "" && !isProduct[file] {
			p.notes.add(schemas.ExpectationChanged, file, 0, "only tests name this file, such as "+readers[file]+", so it may be what they expect")
		}
	}
}

// addedTests leaves out the tests that only seem new, because the check stopped short of them before.
func (p *proof) addedTests() []runners.Test {
	if p.before == nil || (p.names.red && !p.names.onlyOld && len(p.names.before) == 0) {
		return nil
	}
	return p.names.added
}

// listTests returns nil if no runner named its tests.
func (p *proof) listTests() *schemas.Tests {
	if !p.after.named() && (p.before == nil || !p.before.named()) {
		return nil
	}
	isBroken := map[runners.Test]bool{}
	for _, test := range p.broken {
		isBroken[test] = true
	}
	return &schemas.Tests{
		Passed: len(without(p.after.tests.With(runners.Passed), runners.Test.IsSuite)),
		Fixed:  p.testNames(p.names.fixed), Added: p.testNames(p.addedTests()), Broken: p.testNames(p.broken), Flaky: p.testNames(p.flaky),
		StillFailing: p.testNames(without(p.after.failures, func(test runners.Test) bool { return isBroken[test] })),
		Lost: p.testNames(slices.Concat(p.names.lost, p.names.missing,
			without(p.names.unproven, func(test runners.Test) bool { return !p.names.isGone(test) }))),
	}
}

func (p *proof) testNames(tests []runners.Test) []string {
	names := make([]string, len(tests))
	for i, test := range tests {
		names[i] = p.Workspace.Mask(test.String())
	}
	return names
}

func (p *proof) listTestNames(tests []runners.Test) string { return listOf(p.testNames(tests)) }
