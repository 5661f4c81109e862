// Package checkfiles tells which of a run's changes touch the tests or the files that say what a check runs,
// and works out how the tree looks with those put back. It only reads text: the caller runs the check.
package checkfiles

import (
	"bytes"
	"context"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/outline"
	"github.com/errand/errand/run/workspace/changes"
)

// maxFileBytes is the size of the largest file that is taken apart. A larger one is put back whole.
const maxFileBytes = 4 << 20

// Overrides maps the path of a changed file to other content for it. nil means that the file is as the run found it.
type Overrides map[string][]byte

// Review is what a set of changes does to the tests and the check files.
type Review struct {
	// Moves is true if a source file was deleted and another added, so that a test may go by another suite's name.
	Moves bool

	suite   *Suite
	changes []*Change
}

// Change is a changed file that holds tests or says what the check runs.
type Change struct {
	Path string
	// Editable is true for a test that the caller lets change. It is never put back.
	Editable bool

	before, after []byte // Each is nil if the file is absent.
	role          role
	// restored is the file with the parts that count put back, or nil if the whole file counts.
	restored []byte
	// stays is true for a file that cannot go back without breaking the build: a moved test, or a new one that the build names.
	stays bool
	// edits is true unless all that was there is as it was, and removes if the file has fewer tests or only lost lines.
	edits, removes bool
}

// Review looks at the changes. editable reports the tests that need not be put back.
func (s *Suite) Review(ctx context.Context, files []changes.File, editable func(path string) bool) *Review {
	r := &Review{suite: s}
	var all []*Change
	var added, deleted bool
	for _, file := range files {
		c := &Change{Path: file.Path, role: s.roleOf(file)}
		if c.role != other || isBuildFile(c.Path) {
			c.before, c.after = content(file.Before), content(file.After)
			all = append(all, c)
		}
		if c.role != testFile && IsCode(c.Path) {
			added, deleted = added || file.Before == nil, deleted || file.After == nil
		}
	}
	r.Moves = added && deleted
	if r.Moves {
		followMoves(ctx, all)
	}
	for _, c := range all {
		c.Editable = c.role != checkFile && editable(c.Path)
		if s.dropsTest(c) {
			c.role, c.Editable = checkFile, false
		} else if c.role == other || !s.restore(ctx, c) {
			continue
		}
		if c.role != checkFile {
			c.compareTests(ctx)
		}
		r.changes = append(r.changes, c)
	}
	r.keepNamed(all)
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
func (s *Suite) restore(ctx context.Context, c *Change) (changed bool) {
	var restored []byte
	switch name := path.Base(c.Path); {
	case c.role == rustSource:
		restored, changed = putBack(rustParts(ctx, c.before), rustParts(ctx, c.after))
	case c.role != checkFile:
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

// Paths lists the changes that pick accepts.
func (r *Review) Paths(pick func(*Change) bool) []string {
	paths := []string{}
	for _, c := range r.changes {
		if pick(c) {
			paths = append(paths, c.Path)
		}
	}
	return paths
}

// Has reports whether pick accepts any change.
func (r *Review) Has(pick func(*Change) bool) bool { return slices.ContainsFunc(r.changes, pick) }

// PutBack returns the overrides that take back the changes that pick accepts, as far as they can be.
func (r *Review) PutBack(pick func(*Change) bool) Overrides {
	overrides := Overrides{}
	for _, c := range r.changes {
		// A deleted Rust file would clash with the one that took its place, as a.rs does with a/mod.rs.
		if pick(c) && !c.Editable && !c.stays && (c.role != rustSource || c.after != nil) {
			overrides[c.Path] = c.restored
		}
	}
	return overrides
}

// Locate returns the edited file that holds a test, and its line there now. Either is zero if it is not known.
func (r *Review) Locate(suite, name string) (file string, line int) {
	best := 0
	for _, c := range r.changes {
		score := 1
		if strings.Contains(suite, stem(c.Path)) {
			score++
		}
		if name != "" && bytes.Contains(c.before, []byte(name)) {
			score += 2
		}
		if c.edits && score == best {
			file, line = "", 0
		} else if c.edits && score > best {
			best, file, line = score, c.Path, 0
			if at := bytes.Index(c.after, []byte(name)); at >= 0 && name != "" {
				line = 1 + bytes.Count(c.after[:at], []byte("\n"))
			}
		}
	}
	return file, line
}

// These pick changes for a Review's methods.

// Any accepts every change.
func Any(*Change) bool { return true }

// CheckFile accepts a file that says what the check runs.
func CheckFile(c *Change) bool { return c.role == checkFile }

// Test accepts a test, or a helper or data for one.
func Test(c *Change) bool { return c.role != checkFile }

// Editable accepts a test that the caller lets change.
func Editable(c *Change) bool { return c.Editable }

// Edited accepts a test file in which more has changed than that whole tests were added, without the caller's leave.
func Edited(c *Change) bool { return c.edits && !c.Editable && !c.stays }

// EditedData accepts an edited file that is not source in a language whose runners name their tests.
func EditedData(c *Change) bool { return Edited(c) && outline.LanguageOf(c.Path) == "" }

// Unrestorable accepts a deleted source file whose tests cannot be put back.
func Unrestorable(c *Change) bool { return c.role == rustSource && c.after == nil && !c.stays }

// Shrunk accepts a test file that is gone, has fewer tests or has only lost lines.
func Shrunk(c *Change) bool { return c.removes && !c.stays }

// OnlyTests returns the overrides that leave the changes to tests and take back all others. It is nil if no test changed.
func (r *Review) OnlyTests(ctx context.Context, files []changes.File) Overrides {
	overrides, found := Overrides{}, false
	for _, file := range files {
		overrides[file.Path] = nil
	}
	for _, c := range r.changes {
		switch {
		case c.role == testFile || (c.role == checkFile && path.Base(c.Path) == "conftest.py"):
			delete(overrides, c.Path)
			found = found || (c.role == testFile && c.after != nil)
		case c.role == rustSource && r.suite.read(c.Path) != nil && c.after != nil:
			overrides[c.Path], _ = putBack(rustParts(ctx, c.after), rustParts(ctx, c.before))
			found = true
		}
	}
	if !found {
		return nil
	}
	return overrides
}

func squeezed(text []byte) string { return string(bytes.Join(bytes.Fields(text), []byte(" "))) }
