package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

type files = map[string]string

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// changed returns a completed run that turned one tree into another.
func changed(t testing.TB, before, after files) run.Page {
	dir := t.TempDir()
	write := func(tree files) {
		for name, content := range tree {
			check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
			check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
		}
	}
	write(before)
	tracker := changes.NewTracker(dir, changes.Options{})
	defer tracker.Close()
	check(t, tracker.Begin(t.Context()))
	for name := range before {
		check(t, os.Remove(filepath.Join(dir, name)))
	}
	write(after)
	set, err := tracker.Changes(t.Context())
	check(t, err)
	result := schemas.NewResult().End(nil)
	result.Changes = set.List()
	return run.Page{Result: result, Changes: set}
}

func written(t testing.TB, page run.Page) string {
	var out strings.Builder
	check(t, Run(&out, page))
	return out.String()
}

// words is what a reader sees of a page.
func words(page string) string {
	return html.UnescapeString(regexp.MustCompile(`(?s)<style>.*</style>|<[^>]*>`).ReplaceAllString(page, ""))
}

func expect(t *testing.T, text string, want ...string) {
	t.Helper()
	for _, piece := range want {
		if piece, absent := strings.CutPrefix(piece, "!"); strings.Contains(text, piece) == absent {
			t.Errorf("%q: present is %t", piece, absent)
		}
	}
}

const backoff = `package retry

import "time"

// Delay returns how long to wait before the given attempt.
func Delay(attempt int, limit time.Duration) time.Duration {
	if attempt < 0 {
		return 0
	}
	delay := 100 * time.Millisecond << attempt
	return min(delay, limit)
}
`

// sample is a made-up run.
func sample(t testing.TB) run.Page {
	fixed := strings.NewReplacer("attempt < 0", "attempt <= 0", "	delay := 100 * time.Millisecond << attempt\n",
		"	// A longer shift would overflow.\n	shift := min(attempt, 32)\n	delay := 100 * time.Millisecond << shift\n").Replace(backoff)
	page := changed(t, files{"retry/delay.go": backoff}, files{"retry/delay.go": fixed, "retry/testdata/long.json": "{\n  \"attempt\": 64,\n  \"want\": \"30s\"\n}\n"})
	page.Prompt = "Fix the failing test in ./retry"
	r := page.Result
	r.Answer = "Delay overflowed from the 37th attempt and returned a negative wait. The shift is now capped, and the tests pass."
	r.Verification = &schemas.Verification{Command: "go test ./...", Passed: true, Runs: 2, Output: "ok  \texample.com/retry\t0.004s\n"}
	r.Usage.Steps, r.Usage.ToolCalls, r.Run.DurationMS = 3, 2, 14_200
	r.Usage.Spend("vendor/small", schemas.Tokens{InputTokens: 9120, CacheReadTokens: 5400, OutputTokens: 410, CostUSD: new(0.0062)})
	r.Usage.Spend("vendor/large", schemas.Tokens{InputTokens: 4300, OutputTokens: 380, CostUSD: new(0.0186)})
	test := &schemas.Call{ID: "1", Name: "bash", Arguments: json.RawMessage(`{"command":"go test ./retry"}`)}
	edit := &schemas.Call{ID: "2", Name: "text_edit", Arguments: json.RawMessage(`{"path":"retry/delay.go","old_text":"< 0","new_text":"<= 0"}`)}
	page.Events = []schemas.Event{
		{Type: schemas.RunStarted}, {Type: schemas.StepStarted, Step: 1}, {Type: schemas.Text, Text: "Voided"}, {Type: schemas.Retry, Text: "overloaded"},
		{Type: schemas.Text, Text: "First I will "}, {Type: schemas.Text, Text: "run the test."}, {Type: schemas.UsageReported, Usage: &schemas.Tokens{CostUSD: new(0.002)}},
		{Type: schemas.ToolStarted, Call: test}, {Type: schemas.ToolFinished, Call: test, Outcome: &schemas.Outcome{Output: "--- FAIL: TestDelay", DurationMS: 840}},
		{Type: schemas.StepStarted, Step: 2}, {Type: schemas.ToolStarted, Call: edit}, {Type: schemas.ToolFinished, Call: edit, Outcome: &schemas.Outcome{OK: true, Output: "edited"}},
		{Type: schemas.StepStarted, Step: 3}, {Type: schemas.Text, Text: r.Answer}, {Type: schemas.Verified, Verification: r.Verification},
	}
	for i := range page.Events {
		page.Events[i].Time = r.Run.StartedAt.Add(time.Duration(i) * time.Second)
	}
	return page
}

// everywhere is a failed run with the text in every place that a user, a model or a file can fill.
func everywhere(t testing.TB, text string) run.Page {
	name := strings.ReplaceAll(text, "/", "")
	page := changed(t, files{name + ".html": "a " + text}, files{name + ".html": "b " + text, "x.js": text})
	quoted, _ := json.Marshal(map[string]string{text: text, "command": text})
	page.Prompt = strings.Repeat(text, 10)
	r := page.Result.End(errors.New(text))
	r.ID, r.SessionID, r.Config.Model, r.Run.Cwd, r.Answer, r.Output, r.Error.Hint = &text, &text, &text, text, text, quoted, text
	r.Questions, r.Warnings = []string{text}, []string{text}
	r.Verification = &schemas.Verification{Command: text, Output: text}
	r.Denied = []schemas.Denial{{Tool: text, Action: text, Target: text, Reason: text, Flag: text}}
	r.Usage.Spend(text, schemas.Tokens{})
	call := &schemas.Call{Name: text, Arguments: quoted}
	page.Events = []schemas.Event{
		{Type: schemas.AttemptStarted, Attempt: 2, Model: text}, {Type: schemas.Text, Text: text[:3]}, {Type: schemas.Text, Text: text[3:]},
		{Type: schemas.ToolFinished, Call: call, Outcome: &schemas.Outcome{Output: text}}, {Type: schemas.ToolStarted, Call: call},
		{Type: schemas.Denied, Denial: &r.Denied[0]}, {Type: schemas.Warning, Text: text},
	}
	return page
}

func manyFiles(t testing.TB, n int) run.Page {
	before, after := files{}, files{}
	for i := range n {
		name := fmt.Sprintf("pkg%d/file%d.go", i%20, i)
		before[name], after[name] = strings.Repeat(backoff, 3), strings.ReplaceAll(strings.Repeat(backoff, 3), "100", "250")
	}
	return changed(t, before, after)
}

func TestRunShowsTheRun(t *testing.T) {
	page := written(t, sample(t))
	expect(t, words(page), "Completed exit 0", "Fix the failing test", "2 files +8 −2", "$0.0248", "vendor/small9,120", "example.com/retry",
		"First I will run the test.", "!Voided", "bash failed", "--- FAIL: TestDelay", "shift := min(attempt, 32)")
	expect(t, page, `<span class="k">func</span>`, "&lt;<mark>=</mark>", "!<script", "!http://", "!https://", "!ZgotmplZ")
}

func TestRunWithNothingButAResult(t *testing.T) {
	result := schemas.NewResult().End(schemas.Setup("usage", "bad flag"))
	result.Usage.CostUSD, result.Changes = nil, []schemas.Change{{Path: "a.txt", Action: "added"}}
	expect(t, words(written(t, run.Page{Result: result})), "Setup error exit 2", "bad flag", "Costunknown", "a.txt", "!Timeline")
}

const markupText = `</pre></title>"'><img src=/pixel onerror=alert(1)>`

func TestForeignTextStaysText(t *testing.T) {
	run := everywhere(t, markupText+"\x1b\u202e")
	var batch strings.Builder
	check(t, Batch(&batch, func(yield func(*schemas.Result) bool) { yield(run.Result) }))
	for _, page := range []string{written(t, run), batch.String()} {
		expect(t, page, "!<img", "!\x1b", "!\u202e")
		expect(t, words(page), markupText+"␛<U+202E>")
	}
}

func TestSecretsAreMaskedBeforeAnythingIsCut(t *testing.T) {
	mask := strings.NewReplacer("hunter2hunter2", "[secret]", "top\nsecret\nkey", "[secret]").Replace
	long := changed(t, files{"a": "top\nsecret\nkey\n"}, files{"a": "top\nsecret\nkey\n" + strings.Repeat("x", maxLineBytes-8) + "hunter2hunter2"})
	for _, page := range []run.Page{everywhere(t, "hunter2hunter2"), long} {
		page.Mask = mask
		expect(t, words(written(t, page)), "[secret]", "!hunter", "!\nkey")
	}
}

func TestLongAndUnusualFiles(t *testing.T) {
	page := changed(t, files{"bin": "\x00", "crlf": "a\r\nb\r\n", "ends": "c\r\n", "gone": ""},
		files{"bin": "\x00\x01", "crlf": "a\r\né\r\n", "ends": "c\n", "long.py": strings.Repeat("x = 1\n", 5000), "z": "caf\xe9"})
	expect(t, words(written(t, page)), "binary, 1 byte → 2 bytes", "!a␍", "c␍", "empty file", "3,000 more changed lines not shown", `caf\xe9no newline`)
}

func TestEveryGrammarLoads(t *testing.T) {
	for _, lexer := range lexers().Lexers {
		if _, err := lexer.Tokenise(nil, "x"); err != nil {
			t.Errorf("%s: %v", lexer.Config().Name, err)
		}
	}
	for _, name := range []string{"a.py", "a.js", "a.ts", "a.tsx", "a.java", "a.go", "a.rs", "a.c", "a.yaml", "a.sh", "Dockerfile"} {
		h := newHighlighter()
		h.deadline = h.deadline.Add(time.Hour)
		if spans := h.colour(h.lexer(name), []string{`"text"`})[0]; spans[0].class != "s" {
			t.Errorf("%s: %v", name, spans)
		}
	}
}

func results(n int) func(func(*schemas.Result) bool) {
	return func(yield func(*schemas.Result) bool) {
		for i := range n {
			var outcome error
			if i%50 == 7 {
				outcome = schemas.Setup("auth", "the provider refused the key")
			}
			result := schemas.NewResult().End(outcome)
			result.ID, result.Answer = new(fmt.Sprint("task-", i)), "Upgraded."
			result.Usage.Spend("vendor/small", schemas.Tokens{InputTokens: 1000, CostUSD: new(0.001 + float64(i/(n-1)))})
			yield(result)
		}
	}
}

func TestBatchCountsAllAndListsSome(t *testing.T) {
	var page strings.Builder
	check(t, Batch(&page, results(100_000)))
	expect(t, words(page.String()), "98,000 of 100,000 tasks completed", "$101.00", "auth2,000", "the first 1,000 of 2,000", "task-99999", "!task-99998")
	if page.Len() > 1<<20 {
		t.Errorf("the page has %d bytes", page.Len())
	}
	check(t, Batch(&page, results(0)))
}

func TestDiffForATerminal(t *testing.T) {
	set := changed(t, files{"a\nb": "one\ntwo\n"}, files{"a\nb": "one\n\x1b[2J\r\u009b"}).Changes
	var plain, coloured strings.Builder
	check(t, errors.Join(Diff(&plain, set, false), Diff(&coloured, set, true)))
	want := "modified a␊b\n@@ -1,2 +1,2 @@\n one\n-two\n+␛[2J␍<U+009B>\n\\ No newline at end of file\n\n1 file changed, +1 -1\n"
	if plain.String() != want {
		t.Errorf("got %q", &plain)
	}
	expect(t, coloured.String(), "\x1b[31m-two\x1b[m\n", "!\x1b[2J")
}

func BenchmarkRunOf500Files(b *testing.B) {
	page := manyFiles(b, 500)
	for b.Loop() {
		b.ReportMetric(float64(len(written(b, page))), "bytes/page")
	}
}

func BenchmarkBatchOf100000(b *testing.B) {
	for b.Loop() {
		check(b, Batch(&strings.Builder{}, results(100_000)))
	}
}
