package checkfiles

import (
	"bytes"
	"context"
	"path"
	"slices"

	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/internal/outline"
	"github.com/errand/errand/run/workspace/changes"
)

// compareTests sets c.edits and c.removes.
func (c *Change) compareTests(ctx context.Context) {
	was, now := c.before, c.after
	if c.role == rustSource {
		was, now = rustParts(ctx, was).joined(), rustParts(ctx, now).joined()
	}
	if c.before == nil || (c.role == rustSource && len(was) == 0) {
		return
	}
	old, fresh := casesIn(ctx, c.Path, was), casesIn(ctx, c.Path, now)
	names := map[string]bool{}
	for _, test := range old {
		names[test.name] = true
	}
	rest, done := []byte{}, 0
	for _, test := range fresh {
		if !names[test.name] && test.start >= done {
			rest, done = append(rest, now[done:test.start]...), test.end
		}
	}
	rest = append(rest, now[done:]...)
	c.edits = len(was) == 0 || !slices.EqualFunc(codeLines(was), codeLines(rest), bytes.Equal)
	if diff := changes.Compare(string(was), string(now)); c.edits {
		c.removes = len(fresh) < len(old) || (diff.Added == 0 && (diff.Removed > 0 || c.after == nil))
	}
}

// codeLines leaves out the blank lines and the lone semicolons that taking a test out leaves behind.
func codeLines(text []byte) [][]byte {
	return slices.DeleteFunc(slices.Collect(bytes.Lines(text)), func(line []byte) bool { return len(bytes.Trim(line, " \t\r\n;")) == 0 })
}

// followMoves finds the tests that moved with their code. A test file that moved unchanged stays where it is now.
// A Rust source file takes the tests of the one that it replaces for its old ones.
func followMoves(ctx context.Context, all []*Change) {
	files, rustTests := map[string]*Change{}, map[string]*Change{}
	key := func(c *Change, text []byte) string { return path.Base(c.Path) + "\x00" + string(text) }
	for _, c := range all {
		switch {
		case c.after != nil || len(c.before) == 0:
		case c.role == testFile:
			files[key(c, c.before)] = c
		case c.role == rustSource:
			for _, test := range casesIn(ctx, c.Path, c.before) {
				rustTests[outline.Leaf(test.name)] = c
			}
		}
	}
	for _, c := range all {
		if from := files[key(c, c.after)]; c.before == nil && c.role == testFile && from != nil {
			c.stays, from.stays = true, true
		} else if c.before == nil && c.role == rustSource {
			for _, test := range casesIn(ctx, c.Path, c.after) {
				if from := rustTests[outline.Leaf(test.name)]; from != nil && !from.stays && c.before == nil {
					c.before, from.stays = from.before, true
				}
			}
		}
	}
}

// isBuildFile reports a file that lists the sources of a build by name.
func isBuildFile(file string) bool {
	name := path.Base(file)
	return isMakefile(name) || path.Ext(name) == ".cmake" ||
		slices.Contains([]string{"CMakeLists.txt", "Makefile.am", "meson.build", "BUILD", "BUILD.bazel"}, name)
}

var pathWord = lazy.Regexp(`[\w./-]+`)

func wordsIn(text []byte) map[string]bool {
	words := map[string]bool{}
	for _, word := range pathWord().FindAll(text, -1) {
		words[string(word)] = true
	}
	return words
}

// dropsTest reports whether a build file no longer names the source of a test that was there.
func (s *Suite) dropsTest(c *Change) bool {
	if !isBuildFile(c.Path) || (isMakefile(path.Base(c.Path)) && s.targets == nil) {
		return false
	}
	now := wordsIn(c.after)
	for word := range wordsIn(c.before) {
		if file := path.Join(path.Dir(c.Path), word); !now[word] && IsCode(file) && IsTest(file) && s.read(file) != nil {
			return true
		}
	}
	return false
}

// keepNamed has the new tests stay that the check or the build names, and so cannot do without.
func (r *Review) keepNamed(all []*Change) {
	named := map[string]bool{}
	for _, c := range all {
		text := c.after
		if c.role == checkFile && slices.Contains(r.changes, c) {
			text = c.restored
		}
		if isBuildFile(c.Path) {
			for word := range wordsIn(text) {
				named[stem(word)] = true
			}
		}
	}
	for _, c := range r.changes {
		if c.role == testFile && c.before == nil && (named[stem(c.Path)] || r.suite.names(c.Path)) {
			c.stays = true
		}
	}
}

func stem(file string) string {
	name := path.Base(file)
	return name[:len(name)-len(path.Ext(name))]
}
