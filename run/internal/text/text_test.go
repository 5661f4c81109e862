package text

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	m.Run()
}

func TestCutsKeepCharactersWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, limit := rapid.StringMatching("[a \né世😀]{0,30}").Draw(t, "s"), rapid.IntRange(1, 60).Draw(t, "limit")
		head, tail, line := Head(s, limit), Tail(s, limit), Line(s, limit)
		for _, part := range []string{head, tail} {
			if !utf8.ValidString(part) || len(part) > limit || len(part) <= min(len(s), limit)-utf8.UTFMax {
				t.Fatalf("got %q", part)
			}
		}
		if !strings.HasPrefix(s, head) || !strings.HasSuffix(s, tail) || (Clip(s, limit) == s) != (len(s) <= limit) {
			t.Fatalf("head %q, tail %q, clip %q", head, tail, Clip(s, limit))
		}
		if utf8.RuneCountInString(line) > limit || strings.ContainsAny(line, "\n\uFFFD") {
			t.Fatalf("line %q", line)
		}
	})
}

func TestExcerptAgreesWithEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e, whole := Excerpt{Limit: rapid.IntRange(1, 40).Draw(t, "limit")}, ""
		for _, chunk := range rapid.SliceOf(rapid.StringMatching("[ab\né😀]{0,30}")).Draw(t, "chunks") {
			fmt.Fprint(&e, chunk)
			whole += chunk
		}
		head, rest, cut := strings.Cut(e.String(), "\n[... ")
		_, tail, _ := strings.Cut(rest, "...]\n")
		if e.String() != Ends(whole, e.Limit) || cut != (len(whole) > e.Limit) || !strings.HasPrefix(whole, head) || !strings.HasSuffix(whole, tail) {
			t.Fatalf("%q became %q", whole, e.String())
		}
	})
}
