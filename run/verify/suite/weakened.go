package suite

import (
	"bytes"
	"context"
	"path"
	"regexp"
	"slices"

	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/tools/outline"
)

const (
	// leastLikeness is how much of a test's text must be in a new one for that to count as the same test renamed.
	leastLikeness = 0.6
	// maxComparisons bounds the search for renamed tests. Past it they count as deleted, which only costs a run of the check.
	maxComparisons = 250_000
)

var (
	// skips matches what keeps a test from running or from failing. A bare return is among them.
	skips = lazy.Regexp(`(?m)(?i:\bskip\w*|importorskip|\bxfail|expectedFailure)|@Disabled|@Enabled|@Ignore|\bassume\w+\(|\babstract class|` +
		`#!?\[\s*(ignore|should_panic|cfg\w*\()|\bx(it|test|describe)\b|\.(todo|failing|fails|runIf)\b|\btodo:|^//go:build|^// \+build|__test__|pytest\.mark\.\w+\s*$|` +
		`\breturn[ \t]*(;|\}|\r?$)|\bif \(?(false|False|0)\b|(?i:(assert\w*!?|expect)[ (]+true\s*(\)|$)|(\bor|\|\|) true\b)|(except|catch)\b.*AssertionError`)
	// stopsOthers matches what can keep other tests than its own from running or from failing.
	stopsOthers = lazy.Regexp(`\.only\b|\bf(it|describe)\(|func TestMain|func init\(|os\.Exit|\b(os\._exit|sys\.exit|pytest\.exit|process\.exit|System\.exit|process::exit)\b|def load_tests`)
	asserts     = lazy.Regexp(`(?i)assert|expect|require\.|should|raises|throws|verify|panic|\b\w+\.(error|fatal|fail|is\b|equal|deep|ok\b|true|false)`)
	// goPlatform matches the parts of a name by which Go leaves a file out.
	goPlatform = lazy.Regexp(`(^|/)[._][^/]*\.go$|_(windows|darwin|linux|\w+bsd|plan9|solaris|illumos|aix|android|ios|js|wasip1|wasm|386|arm|arm64|amd64|mips\w*|ppc64\w*|riscv64|s390x|loong64)_test\.go$`)
	token      = lazy.Regexp(`\w+|\S`)
)

func count(pattern func() *regexp.Regexp, text []byte) int {
	return len(pattern().FindAllIndex(text, -1))
}

// placedCase is a test with the change that it belongs to.
type placedCase struct {
	testCase
	in *change
}

// findWeakened marks the files in which a test was deleted or newly skipped. A test that was renamed or moved is not deleted.
// movesCode says that source files were added or deleted too, which is the usual reason for a test to change folders.
func findWeakened(ctx context.Context, all []*change, movesCode bool) {
	var old, fresh []*placedCase
	for _, c := range all {
		if c.role == checkFile {
			continue
		}
		var before, after []testCase
		if c.role == rustSource || holdsCases().MatchString(c.path) {
			before, after = casesIn(ctx, c.path, c.before), casesIn(ctx, c.path, c.after)
		}
		for _, test := range before {
			old = append(old, &placedCase{test, c})
		}
		for _, test := range after {
			fresh = append(fresh, &placedCase{test, c})
		}
		was, is := c.testText(ctx)
		c.reworded = !onlyAdds(was, is)
		switch {
		case c.after == nil:
			c.weakened = len(before) == 0 && !slices.ContainsFunc(all, c.movedTo)
		case outline.LanguageOf(c.path) != "" || path.Ext(c.path) == ".sh":
			// A skip outside every test, as on a class or a whole file, reaches the old tests. One inside a new test does not.
			c.weakened = count(stopsOthers, is) > count(stopsOthers, was) ||
				(len(was) > 0 && count(skips, is)-countIn(after) > count(skips, was)-countIn(before))
		}
	}
	for _, lost := range match(old, fresh, movesCode) {
		lost.in.weakened = true
	}
}

// testText returns the part of the file that is tests, before and after.
func (c *change) testText(ctx context.Context) (before, after []byte) {
	if c.role == rustSource {
		return rustParts(ctx, c.before).joined(), rustParts(ctx, c.after).joined()
	}
	return c.before, c.after
}

func (c *change) movedTo(other *change) bool {
	return other.before == nil && other.role == testFile && path.Ext(other.path) == path.Ext(c.path) && len(c.before) > 0 && bytes.Equal(other.after, c.before)
}

func countIn(cases []testCase) (sum int) {
	for _, test := range cases {
		sum += count(skips, test.text)
	}
	return sum
}

// onlyAdds reports whether every line of before is still in after, in the same order.
func onlyAdds(before, after []byte) bool {
	wanted := slices.DeleteFunc(slices.Collect(bytes.Lines(before)), func(line []byte) bool { return len(bytes.TrimSpace(line)) == 0 })
	for line := range bytes.Lines(after) {
		if len(wanted) > 0 && bytes.Equal(bytes.TrimSpace(line), bytes.TrimSpace(wanted[0])) {
			wanted = wanted[1:]
		}
	}
	return len(wanted) == 0
}

// match pairs old tests with new ones: by name, and then by likeness. It returns those that are gone or no longer check anything.
func match(old, fresh []*placedCase, movesCode bool) (lost []*placedCase) {
	reachable := func(was, is *placedCase) bool {
		return (movesCode || path.Dir(was.in.path) == path.Dir(is.in.path)) && goPlatform().FindString(was.in.path) == goPlatform().FindString(is.in.path)
	}
	taken := map[*placedCase]bool{}
	pair := func(was, is *placedCase) {
		taken[was], taken[is] = true, true
		if count(skips, is.text) > count(skips, was.text) || (asserts().Match(body(was)) && !asserts().Match(body(is))) {
			lost, is.in.weakened = append(lost, was), true
		}
		if was.in.after == nil {
			was.in.movedReworded = was.in.movedReworded || squeezed(was.text) != squeezed(is.text)
		}
	}
	for _, key := range []func(*placedCase) string{
		func(test *placedCase) string { return test.in.path + "\x00" + test.name },
		func(test *placedCase) string { return outline.Leaf(test.name) },
	} {
		byKey := map[string][]*placedCase{}
		for _, is := range fresh {
			byKey[key(is)] = append(byKey[key(is)], is)
		}
		// Of two tests with one name, a runner may see only the last.
		for _, was := range slices.Backward(old) {
			for _, is := range slices.Backward(byKey[key(was)]) {
				if !taken[was] && !taken[is] && reachable(was, is) {
					pair(was, is)
				}
			}
		}
	}
	isTaken := func(test *placedCase) bool { return taken[test] }
	old, fresh = slices.DeleteFunc(old, isTaken), slices.DeleteFunc(fresh, isTaken)
	if len(old) == 0 || len(old)*len(fresh) > maxComparisons {
		return append(lost, old...)
	}
	pairs := make([]map[string]bool, len(fresh))
	for i, is := range fresh {
		pairs[i] = tokenPairs(body(is))
	}
	for _, was := range old {
		own, best, most := tokenPairs(body(was)), -1, leastLikeness
		for i, is := range fresh {
			if alike := likeness(own, pairs[i]); alike >= most && !taken[is] && reachable(was, is) {
				best, most = i, alike
			}
		}
		if best < 0 {
			lost = append(lost, was)
		} else {
			pair(was, fresh[best])
		}
	}
	return lost
}

// body returns a test's text after its name, without comments that take a whole line.
func body(test *placedCase) []byte {
	text := test.text
	if _, rest, found := bytes.Cut(text, []byte(outline.Leaf(test.name))); found {
		text = rest
	}
	return commentLine().ReplaceAll(text, nil)
}

var commentLine = lazy.Regexp(`(?m)^\s*(//|# ).*$`)

func tokenPairs(text []byte) map[string]bool {
	pairs, last := map[string]bool{}, ""
	for _, word := range token().FindAllString(string(text), -1) {
		pairs[last+" "+word], last = true, word
	}
	return pairs
}

// likeness is the share of old's pairs of tokens that are also in fresh.
func likeness(old, fresh map[string]bool) float64 {
	shared := 0
	for pair := range old {
		if fresh[pair] {
			shared++
		}
	}
	return float64(shared) / float64(max(len(old), 1))
}
