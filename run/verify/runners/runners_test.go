package runners

import (
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// TestVerdicts in run/front/cli/endtoend runs each real runner. These tests have the reports that are hard to make one write.

var samples = []struct {
	name string
	read func(io.Reader) *tally
	text string
	want Report
}{
	{"a Go process that exits in a test", readGoEvents, `{"Action":"run","Package":"p","Test":"TestA"}
{"Action":"pass","Package":"p"}
{"Action":"run","Package":"q","Test":"TestB/x/y"}
FAIL	r [build failed]
`, Report{{"p", "TestA", ""}: Skipped, {Suite: "p"}: Skipped, {"q", "TestB", "/x/y"}: started, {Suite: "r"}: Failed}},
	{"a Rust binary that crashes", readLibtest, `     Running unittests src/lib.rs (target/debug/deps/a-0123456789abcdef)
test t::panics - should panic ... ok
test t::aborts ... error: test failed, to rerun pass --lib
     Running tests/own.rs (target\debug\deps\own-0123456789abcdef.exe)
error: test failed, to rerun pass --test own
   Doc-tests a
test src/lib.rs - (line 3) - compile ... ok
`, Report{{"a", "t::panics", ""}: Passed, {"a", "t::aborts", ""}: started, {Suite: "own"}: Failed, {"a", "src/lib.rs", " (doc)"}: Passed}},
	{"nextest with a retry", readNextest, "   TRY 1 FAIL [   0.003s] (───) a t::x\n   TRY 2 PASS [   0.003s] (1/2) a t::x\n     SIGSEGV [   0.1s] a::b y\n        SLOW [> 60.000s] a z\n",
		Report{{"a", "t::x", ""}: retried, {"a::b", "y", ""}: Failed}},
	{"nested TAP", tapReader(""), "TAP version 14\n# Subtest: a.js\n    # Subtest: adds\n        not ok 1 - equal\n          ---\n          ok 9 - quoted\n          ...\n" +
		"    not ok 1 - adds # time=1ms\nnot ok 1 - a.js # time=2ms\nok 2 - b.js # SKIP no\n1..2\n",
		Report{{"", "a.js", " > adds > equal"}: Failed, {"", "a.js", " > adds"}: Failed, {Name: "a.js"}: Failed, {Name: "b.js"}: Skipped}},
	{"bats", tapReader(""), "1..2\r\nnot ok 1 adds\r\n# (in test file a.bats)\r\nok 2 grows\r\n", Report{{Name: "adds"}: Failed, {Name: "grows"}: Passed}},
	{"what is not TAP", tapReader(""), "ok 200 from the server\n", nil},
	{"JUnit XML", readJUnit, junitSample, junitWant},
	{"JUnit XML as Windows saves it", readJUnit, utf16(strings.ReplaceAll(junitSample, "\n", "\r\n")), junitWant},
	{"JUnit XML with a byte-order mark", readJUnit, "\uFEFF" + junitSample, junitWant},
	{"a GoogleTest program that crashes", readGoogleTestOutput, "[ RUN      ] A/B.c/0\n\x1b[0;32m[       OK ] \x1b[mA/B.c/0 (0 ms)\n[ RUN      ] B.d\n",
		Report{{"A/B", "c/0", ""}: Passed, {"B", "d", ""}: started}},
	{"CTest", readCTestOutput, "1/3 Test #1: a b ...***Exception: SegFault  0.00 sec\n2/3 Test #2: c ...***Not Run (Disabled)   0.00 sec\n3/3 Test #3: D.e .   Passed    0.00 sec\n",
		Report{{Name: "a b"}: Failed, {Name: "c"}: Skipped, {"D", "e", ""}: Passed}},
	{"a hook's line that was cut off", readHookLines, `{"outcome":"passed","suite":"s","name":"a"}` + "\n" + `{"outcome":"pas`, Report{{"s", "a", ""}: Passed}},
}

const junitSample = `<?xml version="1.0" encoding="UTF-16"?>
<testsuites><testsuite name="s">
<testcase classname="c" name="é()"><flakyFailure/><system-out>&nbsp;</system-out></testcase>
<testcase name="b[1]"><skipped/></testcase>
<testcase classname="d" name="initializationError"><failure/></testcase>
<testcase classname="" name="m"><error message="collection failure"/></testcase>
<testcase name="cut off">`

var junitWant = Report{{"c", "é", ""}: Passed, {"s", "b", "[1]"}: Skipped, {Suite: "d"}: Failed, {Suite: "m"}: Failed}

func utf16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func TestReaders(t *testing.T) {
	for _, sample := range samples {
		if got := sample.read(strings.NewReader(sample.text)).report; !maps.Equal(got, sample.want) {
			t.Errorf("%s: %v, and not %v", sample.name, got, sample.want)
		}
	}
}

func TestAReportIsNotFollowedOutOfTheTreeOrTakenFromAnEarlierRun(t *testing.T) {
	dir, outside := t.TempDir(), filepath.Join(t.TempDir(), "secret.xml")
	write := func(path, name string) {
		if err := os.WriteFile(path, []byte(`<testcase name="`+name+`"/>`), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	watch, err := Start(Options{Dir: dir, Temp: t.TempDir(), JUnit: []string{"*.xml"}})
	if err != nil {
		t.Fatal(err)
	}
	defer watch.Close()
	write(outside, "outside")
	write(filepath.Join(dir, "own.xml"), "own")
	if err := os.Symlink(outside, filepath.Join(dir, "link.xml")); err != nil {
		t.Fatal(err)
	}
	if got := watch.Read(End{}).Report; !maps.Equal(got, Report{{Name: "own"}: Passed}) {
		t.Errorf("read %v", got)
	}
	watch.began += 60e9
	if got := watch.Read(End{}).Report; len(got) > 0 {
		t.Errorf("an old report gave %v", got)
	}
}

func FuzzReaders(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, sample := range samples {
			for test, outcome := range sample.read(strings.NewReader(text)).report {
				if test == (Test{}) || outcome == Absent {
					t.Fatalf("%s: %v has the outcome %d", sample.name, test, outcome)
				}
			}
		}
		readCTestLog(strings.NewReader(text))
	})
}

func BenchmarkReadGoEvents(b *testing.B) {
	var events strings.Builder
	for i := range 50_000 {
		for _, action := range []string{"run", "output", "output", "pass"} {
			fmt.Fprintf(&events, `{"Time":"2027-01-04T20:00:00Z","Action":%q,"Package":"p","Test":"TestA/%d"}`+"\n", action, i)
		}
	}
	for b.Loop() {
		readGoEvents(strings.NewReader(events.String()))
	}
}
