// Package suite tells which of a run's changes touch the tests or the files that say what a check runs,
// and works out how the tree looks with those put back. It only reads text: the caller runs the check.
package suite

import (
	"bytes"
	"context"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/tools/outline"
	"github.com/errand/errand/run/workspace/changes"
)

// maxFileBytes is the size of the largest file that is taken apart. A larger one is put back whole.
const maxFileBytes = 4 << 20

// Overrides maps the path of a changed file to other content for it. nil means that the file is as the run found it.
type Overrides map[string][]byte

// Review is what a set of changes does to the tests and the check files.
type Review struct {
	suite   *Suite
	changes []*change
}

// change is a changed file that holds tests or says what the check runs.
type change struct {
	path          string
	before, after []byte // Each is nil if the file is absent.
	role          role
	// restored is the file with the parts that count put back, or nil if the whole file counts.
	restored []byte
	// weakened is true if a test in it was deleted or newly skipped, and reworded if one was only changed.
	weakened, reworded bool
	// reformatted is true if only its layout changed. Such a file is never put back, or a check of its layout could not pass.
	reformatted bool
	// movedReworded is true if the file is gone, and a test that moved out of it was changed on the way.
	movedReworded bool
}

// Review looks at the changes.
func (s *Suite) Review(ctx context.Context, files []changes.File) *Review {
	r, movesCode := &Review{suite: s}, false
	for _, file := range files {
		c := &change{path: file.Path}
		if c.role = s.roleOf(file); c.role != other {
			c.before, c.after = content(file.Before), content(file.After)
		}
		if c.role == other || c.role == rustSource {
			movesCode = movesCode || (outline.LanguageOf(c.path) != "" && (file.Before == nil || file.After == nil))
		}
		if c.role != other && s.restore(ctx, c) {
			r.changes = append(r.changes, c)
		}
	}
	findWeakened(ctx, r.changes, movesCode)
	return r
}

// content returns an empty text for a file that is there but cannot be taken apart.
func content(image *changes.Image) []byte {
	if image == nil {
		return nil
	}
	if !image.Mode.IsRegular() || image.Size > maxFileBytes {
		return []byte{}
	}
	text, _ := io.ReadAll(config.Text(image.Open())) // What cannot be read counts as empty.
	return append([]byte{}, text...)
}

// restore fills in c.restored, and reports whether any part that counts has changed.
func (s *Suite) restore(ctx context.Context, c *change) (changed bool) {
	var restored []byte
	switch name := path.Base(c.path); {
	case c.role == rustSource:
		restored, changed = putBack(rustParts(ctx, c.before), rustParts(ctx, c.after))
	case c.role != checkFile:
		c.reformatted = sameTokens(c.path, c.before, c.after)
		return true
	case isMakefile(name):
		if c.before == nil { // A new one could take the place of the one that make reads.
			return true
		}
		restored, changed = s.restoreMakefile(c.before, c.after)
	case name == "package.json":
		restored, changed = s.restorePackage(c.before, c.after)
	case partsFor(name) != nil:
		restored, changed = putBack(partsFor(name)(c.before), partsFor(name)(c.after))
	default:
		return true
	}
	if len(c.after) > 0 {
		c.restored = restored
	}
	return changed || (c.after != nil && len(c.after) == 0 && c.role == checkFile)
}

// Paths lists the tests and check files that changed.
func (r *Review) Paths() []string {
	paths := []string{}
	for _, c := range r.changes {
		paths = append(paths, c.path)
	}
	return paths
}

// Before is how the check ended on the tree as the run found it.
type Before struct {
	Passed bool
	Output string
}

// lacksTests matches the output of a check that failed for want of tests, and not because one of them failed.
var lacksTests = lazy.Regexp(`(?im)no tests? (ran|found|to run|were (found|executed)|specified|files? found)|\bran 0 tests|collected 0 items|` +
	`file or directory not found|matched no packages|coverage[^\n]*(not (reached|met)|not meet|below|less than|fail-under)|coverage checks have not been met`)

// FailedForBug reports whether the check failed for another reason than a lack of tests.
func (b Before) FailedForBug() bool { return !b.Passed && !lacksTests().MatchString(b.Output) }

// Required returns the ways of putting tests and check files back. The changes must pass in at least one of them.
// It returns none if the run of the changes as they are has already shown all that is needed.
func (r *Review) Required(before Before) (ways []Overrides) {
	needed := func(c *change) bool { return c.role == checkFile }
	all := func(c *change) bool {
		// A check that names a new test cannot run without it.
		return c.role == checkFile || c.before != nil || !r.suite.names(c.path)
	}
	switch {
	case r.suite.OnlyLints:
	case before.Passed:
		needed = func(c *change) bool { return c.role == checkFile || c.weakened }
	case before.FailedForBug():
		needed = all
	default:
		needed = func(c *change) bool {
			newFixtures := c.before == nil && path.Base(c.path) == "conftest.py"
			return (c.role == checkFile && !newFixtures) || c.weakened || c.reworded
		}
	}
	first, second := r.overrides(needed), r.overrides(all)
	if len(first) == 0 {
		return nil
	}
	// The tests that stay may need what was put back to stay too, as a new test needs a new fixture.
	if ways = []Overrides{first}; before.Passed && len(second) > len(first) {
		ways = append(ways, second)
	}
	return ways
}

// Lost lists the source files that were deleted with tests inside, which therefore cannot be put back and run.
func (r *Review) Lost(before Before) (paths []string) {
	for _, c := range r.changes {
		if c.role == rustSource && c.after == nil && !r.suite.OnlyLints && (c.weakened || (c.movedReworded && !before.Passed)) {
			paths = append(paths, c.path)
		}
	}
	return paths
}

// Edited lists the files among overrides in which something that was there has been changed or removed.
func (r *Review) Edited(overrides Overrides) (paths []string) {
	for _, c := range r.changes {
		if _, ok := overrides[c.path]; ok && (c.role == checkFile || c.weakened || c.reworded) {
			paths = append(paths, c.path)
		}
	}
	return paths
}

func (r *Review) overrides(pick func(*change) bool) Overrides {
	overrides := Overrides{}
	for _, c := range r.changes {
		// A deleted Rust file would clash with the one that took its place, as a.rs does with a/mod.rs.
		if pick(c) && !c.reformatted && (c.role != rustSource || c.after != nil) {
			overrides[c.path] = c.restored
		}
	}
	return overrides
}

// OnlyTests returns the overrides that leave the changes to tests and take back all others. It is nil if no test changed.
func (r *Review) OnlyTests(ctx context.Context, files []changes.File) Overrides {
	overrides, found := Overrides{}, false
	for _, file := range files {
		overrides[file.Path] = nil
	}
	for _, c := range r.changes {
		switch {
		case c.role == testFile || (c.role == checkFile && path.Base(c.path) == "conftest.py"):
			delete(overrides, c.path)
			found = found || (c.role == testFile && c.after != nil)
		case c.role == rustSource && c.before != nil && c.after != nil:
			overrides[c.path], _ = putBack(rustParts(ctx, c.after), rustParts(ctx, c.before))
			found = true
		}
	}
	if !found {
		return nil
	}
	return overrides
}

var codeToken = lazy.Regexp(`(?s)//[^\n]*|""".*?"""|"(\\.|[^"\\])*"|'(\\.|[^'\\\n])*'|` + "`[^`]*`" + `|\breturn[ \t]*\r?\n|\w+|\S`)

// sameTokens reports whether two versions of a source file differ only in the space between their tokens. In Python that has a meaning.
func sameTokens(file string, before, after []byte) bool {
	language := outline.LanguageOf(file)
	return language != "" && language != outline.Python && len(before) > 0 &&
		slices.EqualFunc(codeToken().FindAll(before, -1), codeToken().FindAll(after, -1), bytes.Equal)
}

func squeezed(text []byte) string { return strings.Join(strings.Fields(string(text)), " ") }
