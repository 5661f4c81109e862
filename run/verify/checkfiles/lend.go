package checkfiles

import (
	"bytes"
	"context"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/errand/errand/run/internal/outline"
	"github.com/errand/errand/run/workspace/changes"
)

// Work is a set of changes with its review.
type Work struct {
	*changes.Set
	*Review
}

// Lent picks the changes whose tests can run on other code. A script that the check runs is a check file, and may be the tests too.
func Lent(c *Change) bool {
	return Test(c) || path.Base(c.Path) == "conftest.py" || (IsTest(c.Path) && IsCode(c.Path))
}

// isTest reports a file that holds nothing but tests, or their helpers and data.
func (w Work) isTest(file changes.File) bool {
	return slices.ContainsFunc(w.changes, func(c *Change) bool { return c.Path == file.Path && c.role != rustSource && Lent(c) })
}

func (w Work) file(name string) (changes.File, bool) {
	at := slices.IndexFunc(w.Files, func(file changes.File) bool { return file.Path == name })
	if at < 0 {
		return changes.File{}, false
	}
	return w.Files[at], true
}

// WithTestsOf returns the work's code with another work's tests in place of its own. Both must start from the same tree.
func (w Work) WithTestsOf(ctx context.Context, author Work) (*changes.Set, Overrides) {
	code := w.Only(func(file changes.File) bool { return !w.isTest(file) })
	mixed, overrides := code.Following(author.Only(author.isTest)), Overrides{}
	for _, c := range author.changes {
		if c.role != rustSource || c.before == nil || c.after == nil {
			continue
		}
		source := c.before
		if own, changed := w.file(c.Path); changed {
			source = content(own.After)
		} else {
			mixed = mixed.Following(author.Only(func(file changes.File) bool { return file.Path == c.Path }))
		}
		if merged, _ := putBack(rustParts(ctx, c.after), rustParts(ctx, source)); source != nil && merged != nil {
			overrides[c.Path] = merged
		}
	}
	return mixed, overrides
}

// TestsFor returns the names of the work's tests that mention something which it defines and the other work does not.
// Where names are looked up only as the code runs, such a test fails although it has nothing to say of the other code.
func (w Work) TestsFor(ctx context.Context, other Work) (tests []string) {
	own, others := w.definitions(ctx), other.definitions(ctx)
	isOwn := func(word string) bool { return own[word] && !others[word] }
	for _, c := range w.changes {
		for _, test := range casesIn(ctx, c.Path, c.after) {
			words := strings.FieldsFunc(string(c.after[test.start:test.end]), func(r rune) bool {
				return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
			})
			if slices.ContainsFunc(words, isOwn) {
				tests = append(tests, test.leaf())
			}
		}
	}
	return tests
}

// Find returns where the work's changed tests have the only one of a name, or zeros.
func (w Work) Find(ctx context.Context, name string) (file string, line int) {
	for _, c := range w.changes {
		for _, test := range casesIn(ctx, c.Path, c.after) {
			if test.leaf() == name && file != "" {
				return "", 0
			} else if test.leaf() == name {
				file, line = c.Path, 1+bytes.Count(c.after[:test.start], []byte("\n"))
			}
		}
	}
	return file, line
}

func (t testCase) leaf() string { return strings.Trim(outline.Leaf(t.name), "\"'`") }

// definitions returns the names that the work's code defines and that were not there before.
func (w Work) definitions(ctx context.Context) map[string]bool {
	names := map[string]bool{}
	for _, file := range w.Files {
		if language := outline.LanguageOf(file.Path); w.isTest(file) || (language != outline.Python && language != outline.Script) {
			continue
		}
		old := outline.Parse(ctx, file.Path, content(file.Before))
		for _, symbol := range outline.Parse(ctx, file.Path, content(file.After)).Symbols {
			if leaf := outline.Leaf(symbol.Name); old.Find(leaf) == nil {
				names[leaf] = true
			}
		}
	}
	return names
}
