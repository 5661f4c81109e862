package fold

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/errand/errand/run/internal/testenv"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	m.Run()
}

const (
	limit     = 30_000
	madeUpKey = "made-up-4f9a1c77e2b05d36"
)

type tempPlace string

func (p tempPlace) TempDir() (string, error) {
	if p == "" {
		return "", errors.New("the disk is full")
	}
	return string(p), nil
}

func (tempPlace) Mask(text string) string { return strings.ReplaceAll(text, madeUpKey, "[masked:KEY]") }

// shown returns the result of a command that failed.
func shown(dir, script, output string) string { return shownAfter(true, dir, script, output) }

func shownAfter(failed bool, dir, script, output string) string {
	log := New(tempPlace(dir), script, limit)
	defer log.Close()
	for rest := output; rest != ""; rest = rest[min(len(rest), 60_000):] {
		_, _ = io.WriteString(log, rest[:min(len(rest), 60_000)])
	}
	return Join(log.Show(failed), log.Note())
}

func savedIn(result string) string {
	_, path, _ := strings.Cut(result, "[Whole output: ")
	data, _ := os.ReadFile(strings.TrimSuffix(path, "]"))
	return string(data)
}

func numbered(format string, count int) string {
	var out strings.Builder
	for i := range count {
		fmt.Fprintf(&out, format+"\n", i)
	}
	return out.String()
}

func has(t *testing.T, result string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(result, part) {
			t.Errorf("no %q in:\n%.6000s", part, result)
		}
	}
}

func TestRealTools(t *testing.T) {
	javaFacts := []string{"expected: <41> but was: <40>", "IllegalStateException: no rate", "Ledger.java:4", `For input string: "usd"`}
	scriptFacts := []string{"opening balance 12", `-   "a": 41,`, `+   "a": 40,`, "reading 'map'", "const rows = undefined", "2 failed", "158 passed"}
	for _, c := range []struct {
		file  string
		most  int // percent of the bytes
		facts []string
	}{
		{"go-test", 30, []string{"opening balance 12", "total is 40, want 41", "--- FAIL: TestRejectsErrors", "TestParsesCurrencies/usd\n    ledger_test.go:218: rate differs:\n        -1.10\n        +1.01", "nil map", "store_test.go:7"}},
		{"pytest", 25, []string{"{'a': 40} != {'a': 41}", "opening balance 12", "KeyError: 'amount'", "test_ledger.py:4: in total", "no rate for usd", "assert 33 != 33", "3 failed, 137 passed"}},
		{"jest", 50, scriptFacts},
		{"vitest", 25, scriptFacts},
		{"tape", 25, []string{"# rounds a total\nopening balance 12\nnot ok", "expected: 41", "# fail  1"}},
		{"node-test", 25, []string{"not ok 61 - rounds a total", "40 !== 41", "opening balance 12", "# fail 1"}},
		{"cargo-test", 75, []string{"left: 40\n right: 41", "src/lib.rs:88:55", "on a `None` value", "opening balance 12", "78 passed; 2 failed"}},
		{"cargo-build", 75, []string{"error[E0308]: mismatched types", "expected `u32`, found `&str`"}},
		{"maven", 100, append(javaFacts, "Tests run: 80, Failures: 1, Errors: 1")},
		{"maven-downloads", 30, javaFacts},
		{"gradle", 60, append(javaFacts, "80 tests completed, 2 failed")},
		{"tsc", 100, []string{"accounts.ts(1,14): error TS2322", "notes.ts(5,14)", "Types of property 'n' are incompatible"}},
		{"tsc-pretty", 75, []string{"accounts.ts:1:14 - error TS2322", "notes.ts:5:14", "Found 41 errors"}},
		{"make", 30, []string{"rejects_errors.c:2:10: error:", "return totl;", "unused variable", "Target 'all' not remade"}},
	} {
		t.Run(c.file, func(t *testing.T) {
			data, err := os.ReadFile("testdata/" + c.file + ".txt")
			if err != nil {
				t.Fatal(err)
			}
			result := shown(t.TempDir(), "run-it", string(data))
			has(t, result, c.facts...)
			t.Logf("%d of %d bytes", len(result), len(data))
			if len(result) > len(data)*c.most/100 || strings.ContainsAny(result, "\x1b\r") {
				t.Errorf("%d of %d bytes:\n%s", len(result), len(data), result)
			}
			if strings.Contains(result, "[... ") && savedIn(result) != string(data) {
				t.Error("the file does not hold the whole output")
			}
			// The same facts survive in the middle of a long log of other things.
			filler := numbered("%d,17,x", 30_000)
			has(t, shown(t.TempDir(), "run-it", filler+string(data)+filler), c.facts[1])
		})
	}
}

func TestFailuresSurviveAnyNoise(t *testing.T) {
	noise := rapid.SampledFrom([]string{
		"ok case %d passed", "test_%d (a.B) ... ok", "[INFO] Copying a%d.txt", "12:00:01 worker %d took a job", "%d", "\r\x1b[2Kstep %d\r",
		"same%.0d", "warning: a%d.c is old", "WARN cannot reach cache %d, will retry", "\n\n%d a b",
	})
	failures := []string{
		"--- FAIL: TestA", "src/a.c:1:2: error: no b", "ValueError: bad c", "panic: d", "not ok 4 - e", "[ERROR] f", "npm ERR! g",
		`{"level":"error","msg":"h"}`, "  ✕ i", "Segmentation fault", "make: *** [all] j", "##[error]k", "Exception in thread main java.io.IOException: l",
	}
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		var output strings.Builder
		planted := rapid.SliceOfNDistinct(rapid.SampledFrom(failures), 1, 4, rapid.ID).Draw(t, "failures")
		for _, failure := range append(planted, "") {
			output.WriteString(numbered(noise.Draw(t, "noise"), rapid.SampledFrom([]int{0, 3, 200, 9000}).Draw(t, "count")))
			output.WriteString(failure + "\n    the detail\n")
		}
		result := shown(dir, rapid.SampledFrom([]string{"make", "cat log"}).Draw(t, "script"), output.String())
		for _, failure := range planted {
			if !strings.Contains(result, failure+"\n    the detail") {
				t.Fatalf("%q is lost in:\n%.3000s", failure, result)
			}
		}
		if len(result) > limit*11/10 {
			t.Fatalf("got %d bytes", len(result))
		}
	})
}

func TestGapsNameTheirLines(t *testing.T) {
	result := shown(t.TempDir(), "t", numbered("ok %d", 9000)+"FAIL a\n"+strings.Repeat("again\n", 500)+
		numbered("INFO job %d is done", 400)+"end\n")
	has(t, result, "[... lines 1-9000: 9000 passing ...]\nFAIL a\nagain\n[... the line above, 499 times more ...]\nINFO job 0 is done",
		"job 2 is done\n[... lines 9505-9899: 395 like those shown ...]\nINFO job 398 is done\nINFO job 399 is done\nend")
}

func TestALineThatDiffersIsKept(t *testing.T) {
	for _, c := range [][2]string{
		{"Running test_%d ... Pass", "Running test_%d ... Fail"},
		{"Running test_%d: gut in 3 s", "Running test_%d: schlecht in 3 s"},
		{"Checking docs/p%d.md: fine", "Checking docs/p%d.md: lien mort"},
		{"Checking docs/p%d.md", "Checking docs/p%d.md (ohne Titel)"},
		{"ok %[1]d - t%[1]d", "case %d went wrong, wanted status PASSED"},
		{"ok %[1]d - t%[1]d", "Running out of memory at %d"},
		{"Running test_%d...gut", "Running test_%d...schlecht"},
		{"Fetching item %d: HTTP_OK", "Fetching item %d: NOT_FOUND"},
		{"INFO job %d job_state=done", "INFO job %d job_state=lost"},
		{"INFO job %d accepted", "INFO job %d abgelehnt"},
	} {
		for _, every := range []int{300, 30, 3} {
			if every == 3 && (strings.HasPrefix(c[0], "ok") || strings.HasPrefix(c[0], "INFO")) {
				continue // Lines that many are a family of their own.
			}
			var output, wanted []string
			for i := 1; i <= 300; i++ {
				output = append(output, fmt.Sprintf(c[0], i))
				if (i+1)%every == every/2 && (every == 300 || !strings.HasPrefix(c[0], "ok")) {
					output[i-1] = fmt.Sprintf(c[1], i)
					wanted = append(wanted, output[i-1]+"\n")
				}
			}
			result := shownAfter(every == 30, t.TempDir(), "run-it", strings.Join(output, "\n")+"\n")
			if has(t, result+"\n", wanted...); every == 300 && len(result) > 1000 {
				t.Errorf("%s: got %d bytes", c[1], len(result))
			}
		}
	}
}

func TestFindingsAreNotNoise(t *testing.T) {
	for _, format := range []string{
		"src/m%d/f.py:3:1: F401 os imported but unused", "[WARNING] /src/A%d.java:[3,4] unchecked call", "key k%d has no translation at all",
	} {
		findings := numbered(format, 150)
		has(t, shown(t.TempDir(), "lint", findings+"Error: 150 problems\n"), findings)
		has(t, shownAfter(false, t.TempDir(), "lint", findings)+"\n", findings)
	}
	many := numbered("src/m%d/f.py:3:1: F401 os imported but unused", 2000)
	has(t, shown(t.TempDir(), "lint", many+"Error: 2000 problems\n"), many[:10_000], "[Whole output")
	has(t, shownAfter(false, t.TempDir(), "python3 rows.py", numbered("item %d has no owner", 9000)), numbered("item %d has no owner", 400))
}

func TestOneNewErrorAmongThousands(t *testing.T) {
	many := numbered("a.ts(%d,1): error TS2322: wrong type", 3000)
	has(t, shown(t.TempDir(), "tsc", many+"b.ts(1,1): error TS2307: no such module\n"+many), "a.ts(0,1)", "no such module", "with errors")
}

func TestManyFailuresKeepTheirNames(t *testing.T) {
	report := "not ok %d - row\n  ---\n  duration_ms: 0.4\n  error: 'BAD%[1]dZ'\n  code: 'ERR_ASSERTION'\n  stack: |-\n" + strings.Repeat("    Test.run (node:internal/test_runner/test:796:25)\n    async Test.next (node:internal/test:526:7)\n", 5) + "  ..."
	result := shown(t.TempDir(), "node --test", "TAP version 13\n"+numbered(report, 100))
	for i := range 100 {
		has(t, result, fmt.Sprintf("not ok %d -", i), fmt.Sprintf("BAD%dZ", i))
	}
}

func TestDataIsUnchanged(t *testing.T) {
	passes, rows := numbered("test_%d PASSED\r", 400), numbered("2027-01-01,ok,%d", 900)
	source, _ := os.ReadFile("classify.go")
	for script, output := range map[string]string{
		"cat a": passes, "cd x && sed -n 1,400p a | head -500": passes, "git -C x diff": passes, "pytest -v | grep PASS": passes,
		"for f in *; do /bin/cat $f; done": passes, "head a; make": passes, "cat old-mac": "a\rb\r",
		"python3 rows.py": rows, "python3 show.py": strings.Repeat(string(source)+"except ValueError:\n", 3), "./debug": numbered("item %d has no owner", 400),
	} {
		if got := shownAfter(false, t.TempDir(), script, output); got != strings.TrimSuffix(output, "\n") {
			t.Errorf("%s: got %.300q", script, got)
		}
	}
	for _, script := range []string{"pytest -v 2>&1 | tail -500", "cat >t <<E\nx\nE\npytest", "sed -i s/a/b/ t && pytest $(cat list)", "cat a | pytest | tee log"} {
		has(t, shown(t.TempDir(), script, passes), "398 passing")
	}
}

func TestLogsOfASuccessAreFolded(t *testing.T) {
	has(t, shownAfter(false, t.TempDir(), "npm i", numbered("npm warn deprecated p%d@1.0: use another", 300)+"added 300 packages\n"), "295 like those shown", "added 300")
}

func TestAnUnusualLineNeedsNoKeyword(t *testing.T) {
	noise := numbered("12:00:01 worker %d took a job", 20_000)
	has(t, Text(tempPlace(t.TempDir()), noise+"the ledger is off by one\n"+noise, limit), "the ledger is off by one")
}

func TestALineWithAnOddNumberIsKept(t *testing.T) {
	for _, c := range []struct{ usual, odd string }{
		{"INFO request id=%d status=200 latency=12ms", "INFO request id=7 status=500 latency=9000ms"},
		{"INFO request id=%d status=200 latency=12ms", "INFO request id=7 status=200 latency=9000ms"},
		{"10:00:00 INFO task %d finished exit_code=0", "10:00:00 INFO task 7 finished exit_code=137"},
		{"INFO task %d finished exit_code=1", "INFO task 7 finished exit_code=-1"},
		{"[INFO] shard %d: copied 1000 of 1000 rows", "[INFO] shard 7: copied 0 of 1000 rows"},
		{"ok  \tm/pkg%d\t0.01s\tcoverage: 91.0%% of statements", "ok  \tm/pkg7\t0.01s\tcoverage: 3.0% of statements"},
	} {
		for _, before := range []int{0, 5, 300, 9000} {
			output := numbered(c.usual, before) + c.odd + "\n" + numbered(c.usual, 200)
			result := shownAfter(before%2 == 0, t.TempDir(), "run-it", output)
			if has(t, result, c.odd); len(result) > 2000 {
				t.Errorf("%q after %d lines: got %d bytes", c.odd, before, len(result))
			}
		}
	}
	mixed := numbered("INFO GET /%[1]d status=200\nINFO GET /%[1]d status=304", 200)
	has(t, shown(t.TempDir(), "run-it", mixed+"INFO GET /7 status=500\n"+mixed), "status=500", "like those shown")
}

func TestAnOddMeasureOrNameIsKept(t *testing.T) {
	for _, c := range [][2]string{
		{"INFO shard %d wrote %d00 rows", "INFO shard 7 wrote 0 rows"},
		{"INFO shard %d wrote %d00 rows", "INFO shard 7 wrote 3 rows"},
		{"INFO account %d balance=%d.50", "INFO account 7 balance=-31.50"},
		{"INFO GET /item/%d 200 %dms", "INFO GET /item/7 200 980ms"},
		{"INFO copied f%d-%d.dat to /srv/prod/data", "INFO copied f7-7.dat to /srv/test/data"},
		{"Copying f%d-%d.dat to /srv/prod/data", "Copying f7-7.dat to /srv/test/data"},
		{"ok  \tm/p%d\t0.01s\tcoverage: %d.0%% of statements", "ok  \tm/p7\t0.01s\tcoverage: 0.0% of statements"},
	} {
		var output strings.Builder
		for i := range 400 {
			if fmt.Fprintf(&output, "10:%02d:%02d "+c[0]+"\n", i/60, i%60, i, i*7%90+10); i == 217 {
				output.WriteString("10:03:37 " + c[1] + "\n")
			}
		}
		result := shownAfter(false, t.TempDir(), "run-it", output.String())
		if has(t, result, c[1]); len(result) > 1000 {
			t.Errorf("%q: got %d bytes", c[1], len(result))
		}
	}
}

func TestTheWarningsOfAFailureAreFindings(t *testing.T) {
	for format, count := range map[string]int{"WARNING: no text for key a.label%d": 5000, "10:00:00 [WARN] table t_%d has no key": 120} {
		has(t, shown(t.TempDir(), "lint", numbered(format, count)+"Stopped.\n"), numbered(format, 120))
		has(t, shownAfter(false, t.TempDir(), "lint", numbered(format, count)), "like those shown")
	}
}

func TestAGivenLogShowsItsRareLines(t *testing.T) {
	rare := []string{"10:00:00 INFO GET /api/pay status=500", "OOMKilled", `{"level":50,"msg":"db gone"}`}
	for _, format := range []string{"10:00:00 INFO GET /api/items/%d status=200", `{"level":30,"id":%d,"msg":"served"}`} {
		noise := numbered(format, 3000)
		log := noise + strings.Join(rare, "\n"+noise) + "\n" + noise
		result := Text(tempPlace(t.TempDir()), log, limit)
		if has(t, result, rare...); len(result) > 5000 {
			t.Errorf("%s: got %d bytes", format, len(result))
		}
		has(t, shownAfter(false, t.TempDir(), "cat log", log), rare...)
	}
}

func TestLongDataKeepsItsEnds(t *testing.T) {
	rows := numbered("%d,ok", 200_000)
	result := shown(t.TempDir(), "cat rows", rows)
	if has(t, result, rows[:10_000], rows[len(rows)-10_000:]); savedIn(result) != rows {
		t.Error("the file does not hold the whole output")
	}
	diff := "diff --git a/a b/a\n" + numbered("+error: %d", 9000) + "diff --git a/b b/b\n" + numbered("+x%d", 9000)
	has(t, Text(tempPlace(t.TempDir()), diff, limit), "diff --git a/b b/b", "+x8999")
	has(t, shown(t.TempDir(), "x", "A"+strings.Repeat("é", 1<<20)+"Z"), "Aé", "éZ", "[Whole output")
}

func TestScreen(t *testing.T) {
	for output, want := range map[string]string{
		"\x1b[1;31mred\x1b(B\x1b[m \x1b]8;;http://a\x1b\\link\x1b]8;;\a": "red link",
		"10%\r20%\rdone\r\nnext":                           "done\nnext",
		"1%\rerror: a\r2%\r3%":                             "error: a\n3%",
		"a 1\nb 1\n\x1b[2A\x1b[2Ka 2\n\x1b[2Kb 2":          "a 2\nb 2",
		"|\b/\b-\bé\bok":                                   "ok",
		madeUpKey[:9] + "\x1b[1m" + madeUpKey[9:] + "\x1b": "[masked:KEY]",
	} {
		if got := shown(t.TempDir(), "x", output); got != want {
			t.Errorf("%q: got %q, want %q", output, got, want)
		}
	}
}

func TestFiles(t *testing.T) {
	dir, output := t.TempDir(), numbered("ok %d", 90_000)
	if first, again := shown(dir, "x", output), shown(dir, "x", output); first != again {
		t.Errorf("the same output gave %q and %q", first, again)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("%d files are left", len(entries))
	}
	has(t, shown("", "x", output+"FAIL last\n"), "FAIL last", "could not be saved: the disk is full")
	has(t, shown(dir, "x", strings.Repeat(strings.Repeat("y", 99)+"\n", maxSavedBytes/90)+"FAIL last\n"), "FAIL last", "The first 64 MiB are in")
}

func TestPipelineCodes(t *testing.T) {
	testenv.Need(t, "bash")
	run := func(script string) (string, int) {
		command := exec.Command("bash", "-c", script)
		command.Dir = t.TempDir()
		output, _ := command.CombinedOutput()
		return string(output), command.ProcessState.ExitCode()
	}
	report := regexp.MustCompile(`\[exit codes of the pipeline's parts: (.*)\]\n`)
	for script, want := range map[string]string{
		"(echo a; exit 3) | cat": "3 0", "false | true; echo $? # a | b": "1 0", "cd . && false |& cat >f 2>&1 || echo no": "1 0",
		"set -o pipefail\nfalse |\n cat\necho $? $LINENO": "1 0", "echo é | grep b && echo found": "0 1", "false | while read a; do :; done": "1 0",
		"yes | head -1": "", "true | true": "", "set -e; true | false || echo on; true | false && echo; echo end": "0 1",
	} {
		plain, plainCode := run(script)
		got, code := run(WithPipelineCodes(script))
		if codes := append(report.FindStringSubmatch(got), "", ""); codes[1] != want || report.ReplaceAllString(got, "") != plain || code != plainCode {
			t.Errorf("%q: got %q and %d, and without the codes %q and %d", script, got, code, plain, plainCode)
		}
	}
	for _, script := range []string{"a || b", "echo 'a | b'", "cat <<E | b\nx\nE", "a | b &", "a | b; echo ${PIPESTATUS[0]}", "a | (", "x=$(a | b)"} {
		if got := WithPipelineCodes(script); got != "" {
			t.Errorf("%q became %q", script, got)
		}
	}
}

func FuzzLog(f *testing.F) {
	f.Add("a | b", "ok 1\n\x1b[2Aerror: x\r\n\n\n\n\n\n\x1b]", uint8(40))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, script, output string, times uint8) {
		WithPipelineCodes(script)
		log := New(tempPlace(dir), script, 2000)
		defer log.Close()
		_, _ = io.WriteString(log, strings.Repeat(output, int(times)))
		if got := log.Show(times%2 == 0); !utf8.ValidString(got) || len(got) > 4*2000 {
			t.Errorf("got %d bytes: %q", len(got), got)
		}
	})
}

func BenchmarkLog(b *testing.B) {
	for name, format := range map[string]string{"tests": "test_ledger.py::test_cents[%d] PASSED    [ 50%%]", "log": "12:00:01 worker %d took a job", "numbers": "%d"} {
		output := numbered(format, 1_000_000)
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(output)))
			for b.Loop() {
				shown(b.TempDir(), "x", output)
			}
		})
	}
}
