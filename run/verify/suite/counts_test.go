package suite

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestCountsOfEachRunner(t *testing.T) {
	for output, want := range map[string][2]int{
		"=== 1 failed, 4 passed, 2 skipped in 0.03s ===\n":                                                                                {4, 1},
		"\x1b[32m3 passed\x1b[0m in 0.01s\r\n":                                                                                            {3, 0},
		"Ran 5 tests in 0.001s\n\nFAILED (failures=1, errors=1, skipped=1)\n":                                                             {2, 2},
		"Ran 2 tests in 0.001s\n\nOK (skipped=2)\n":                                                                                       {0, 0},
		"test result: ok. 3 passed; 0 failed; 1 ignored\ntest result: FAILED. 1 passed; 2 failed; 0 ignored\n":                            {4, 2},
		"Test Suites: 1 failed, 1 total\nTests:       1 failed, 6 passed, 7 total\n":                                                      {6, 1},
		" Test Files  2 passed (2)\n      Tests  9 passed | 1 skipped (10)\n":                                                             {9, 0},
		"  8 passing (5ms)\n  1 failing\n":                                                                                                {8, 1},
		"# tests 3\n# pass 2\n# fail 1\n":                                                                                                 {2, 1},
		"Tests run: 2, Failures: 0, Errors: 0, Skipped: 0, Time elapsed: 1 s\n[ERROR] Tests run: 9, Failures: 1, Errors: 1, Skipped: 2\n": {5, 2},
		"ok  \ta\t(cached)\nFAIL\tb\t0.01s\nok  \tc\t0.1s [no tests to run]\n?   \td\t[no test files]\nFAIL\n":                            {1, 1},
		"the log says that 3 passed and 1 failed\n":                                                                                       {0, 0},
	} {
		var counts Counts
		if _, err := io.Copy(&counts, iotest.OneByteReader(strings.NewReader(output))); err != nil || [2]int{counts.Passed, counts.Failed} != want {
			t.Errorf("%q: %+v", output, counts)
		}
	}
}

func FuzzCounts(f *testing.F) {
	f.Add("Ran 1 test in 0s\nFAILED (failures=3)\n1 passed in 0.1s\n")
	f.Fuzz(func(t *testing.T, output string) {
		var counts Counts
		if n, err := counts.Write([]byte(output)); n != len(output) || err != nil || len(counts.line) > maxSummaryBytes {
			t.Fatal(n, err)
		}
	})
}
