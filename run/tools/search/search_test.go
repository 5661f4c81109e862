package search

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/errand/errand/run/tools/splice"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	_ = flag.Set("rapid.checks", "3000")
	m.Run()
}

type fataler interface{ Fatalf(string, ...any) }

func scanned(t fataler, expression, text string, around int) (lines []string) {
	pattern, err := Compile(expression)
	if err == nil {
		err = pattern.Scan(context.Background(), strings.NewReader(text), around, func(line Line) bool {
			lines = append(lines, fmt.Sprintf("%d %v %.40s", line.Number, line.Match, line.Text))
			return true
		})
	}
	if err != nil {
		t.Fatalf("%v", err)
	}
	return lines
}

func agree(t fataler, expression, text string, around int) {
	reference := regexp.MustCompile(expression)
	var want []string
	lines := slices.Collect(strings.Lines(text))
	matches := make([]bool, len(lines))
	for i := range lines {
		lines[i] = strings.TrimSuffix(strings.TrimSuffix(lines[i], "\n"), "\r")
		matches[i] = reference.MatchString(lines[i])
	}
	for i, line := range lines {
		if slices.Contains(matches[max(i-around, 0):min(i+around+1, len(lines))], true) {
			want = append(want, fmt.Sprintf("%d %v %.40s", i+1, matches[i], line))
		}
	}
	if got := scanned(t, expression, text, around); !slices.Equal(got, want) {
		t.Fatalf("%q in %.200q:\n got %.20q\nwant %.20q", expression, text, got[:min(len(got), 20)], want[:min(len(want), 20)])
	}
}

func TestAgreesWithRegexp(t *testing.T) {
	atom := rapid.SampledFrom([]string{
		"q", "Q", "qz", "zq", "é", "世", ".", `\w`, `\s`, `\b`, `\B`, "^", "$", "[^q]", "(qz|Z)", "(q|)", "(?i)", "|", "q*", "(zq)+", "z?", ".{2}", `\n`, `\x{FFFD}`,
		`\r`, "k", "qs", "(?m)", "(?s)", `\A`, `\z`, `\pL`, `\W`, "q{2,3}", "(q$|^z)",
	})
	piece := rapid.SampledFrom([]string{"q", "z", "Q", "Z", "qz", " ", "\n", "\n", "é", "É", "世", "\xff", "\r", "\r\n", "k", "\u212A", "s", "\u017F"})
	rapid.Check(t, func(t *rapid.T) {
		expression := strings.Join(rapid.SliceOfN(atom, 0, 5).Draw(t, "expression"), "")
		agree(t, expression, strings.Join(rapid.SliceOfN(piece, 0, 60).Draw(t, "text"), ""), rapid.IntRange(0, 2).Draw(t, "around"))
	})
}

func TestManyChunks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := make([]byte, 3*chunkBytes)
	for i := range text {
		text[i] = "abababababababababababAB\n"[random.IntN(25)]
	}
	for _, expression := range []string{"a[ab]{13}b$", "bbbbbbbb", "(?i)abbabbba", "aBbA", "^$"} {
		agree(t, expression, string(text), 3)
	}
}

func TestLineLongerThanTheBuffer(t *testing.T) {
	text := "first\n" + strings.Repeat("x", maxLineBytes-3) + "needle" + strings.Repeat("x", 2*maxLineBytes) + "needle\nneedle"
	got := scanned(t, "needle", text, 0)
	if len(got) != 2 || !strings.HasPrefix(got[0], "2 true") || got[1] != "3 true needle" {
		t.Errorf("got %q", got)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{"hi\r\n", "\uFEFFhi\n", "\xff\xfeh\x00i\x00\r\x00\n\x00", "\xfe\xff\x00h\x00i"} {
		if got := scanned(t, "^hi$", text, 0); !slices.Equal(got, []string{"1 true hi"}) {
			t.Errorf("%q: got %q", text, got)
		}
	}
	pattern, _ := Compile("hi")
	if err := pattern.Scan(t.Context(), strings.NewReader("hi\x00"), 0, nil); !errors.Is(err, ErrBinary) {
		t.Errorf("binary: got %v", err)
	}
}

func FuzzAgreesWithRegexp(f *testing.F) {
	f.Add(`(?i)\bab+|c$`, "xABB\nab c\n")
	f.Add(`foo$`, "foo\rbar\nfoo\r\n")
	f.Add(`(?i)qk`, "q\u212A")
	f.Fuzz(func(t *testing.T, expression, text string) {
		// A byte-order mark is taken off before the search.
		if _, err := regexp.Compile(expression); err != nil || splice.IsBinary([]byte(text)) || splice.HasMark([]byte(text)) {
			return
		}
		agree(t, expression, text, 1)
	})
}

// BenchmarkLog searches a 500 MB stream.
func BenchmarkLog(b *testing.B) {
	block := strings.Repeat("2026-01-02T03:04:05Z INFO request served path=/api/items status=200 in 12ms\n", 13158)
	for _, expression := range []string{"panic", "(?i)timeout", `status=5\d\d`, `\d{4,}[a-z]`} {
		b.Run(expression, func(b *testing.B) {
			pattern, _ := Compile(expression)
			b.SetBytes(500 * int64(len(block)))
			for b.Loop() {
				blocks := make([]io.Reader, 500)
				for i := range blocks {
					blocks[i] = strings.NewReader(block)
				}
				if err := pattern.Scan(b.Context(), io.MultiReader(blocks...), 2, func(Line) bool { return true }); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
