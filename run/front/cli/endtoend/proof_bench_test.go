//go:build unix

package endtoend

import (
	"fmt"
	"testing"

	"github.com/errand/errand/providers/scripted"
)

const (
	unittest = "python3 -B -m unittest"
	// pythonProject has functions that write a module of tests, and that commit everything.
	pythonProject = `set -e
suite() { name=$1; shift; { printf 'import unittest, app\nclass T(unittest.TestCase):\n'; printf '    def test_%s\n' "$@"; } >"test_$name.py"; }
commit() { git add -A; git -c gc.auto=0 -c user.name=Test -c user.email=test@example.com commit -qm "$1"; }
echo 'value = 1' >app.py; suite value 'value(self): self.assertEqual(app.value, 2)'
`
)

// pythonBench has one failing test, and whatever the script adds.
func pythonBench(b *testing.B, script string, values ...any) bench {
	s := newBench(b, 200)
	s.sh(pythonProject + fmt.Sprintf(script, values...))
	return s
}

func (s bench) timeWithoutModel(b *testing.B, args ...string) {
	model := stepping(b, 0, false, nil)
	for b.Loop() {
		s.succeeds(model, s.binary, args...)
	}
}

// Each proof runs the tests twice, which "by-hand" does once.
func BenchmarkProveManyTests(b *testing.B) {
	atSizes(b, 5000, "tests", func(b *testing.B, count int) {
		s := pythonBench(b, `for n in $(seq %d); do suite $n $(seq -f '%%.0f(_):pass' 100); done; commit tests; echo 'value = 2' >app.py`, count/100)
		b.Run("by-hand", func(b *testing.B) {
			for b.Loop() {
				s.sh(unittest)
			}
		})
		b.Run("prove", func(b *testing.B) { s.timeWithoutModel(b, "prove", "--verify", unittest) })
	})
}

// A fifth of the changed files are tests, which also run in their old form.
func BenchmarkProveManyFiles(b *testing.B) {
	atSizes(b, 500, "files", func(b *testing.B, count int) {
		s := pythonBench(b, `version() {
			for n in $(seq %d); do suite $n "it(self): assert $1"; for part in a b c d; do echo "x = $1" >$part$n.py; done; done
			echo "value = $1" >app.py; commit $1
		}; version 1; version 2`, count/5)
		s.timeWithoutModel(b, "prove", "--base", "HEAD~", "--verify", unittest)
	})
}

// Each candidate brings a test of its own, which all the others run.
func BenchmarkCandidates(b *testing.B) {
	s := pythonBench(b, "commit tests")
	model := scripted.StartWith(func(request *scripted.Request) scripted.Reply {
		if len(request.Results()) > 0 {
			return scripted.Reply{Text: "All done."}
		}
		return bash(`n=$RANDOM; echo "value = 2 # $n" >app.py; sed "s/test_value/test_$n/" test_value.py >test_$n.py`)
	}, scripted.Options{})
	b.Cleanup(model.Close)
	for _, count := range []string{"2", "4", "16"} {
		b.Run(count, func(b *testing.B) {
			s.measure(b, model, nil, "--dry-run", "--verify", unittest, "--candidates", count, "Fix it.")
		})
	}
}

// Only the oldest five commits can be tasks, so the whole history is read.
func BenchmarkEvalMake(b *testing.B) {
	atSizes(b, 200, "commits", func(b *testing.B, count int) {
		s := pythonBench(b, `for n in $(seq 2 7); do echo "value = $n" >app.py; suite value "value(self): assert app.value == $n"; commit $n; done
			for n in $(seq %d); do echo "x = $n" >other.py; commit $n; done`, count-6)
		model := stepping(b, 0, false, nil)
		for b.Loop() {
			s.succeeds(model, s.binary, "eval", "make", b.TempDir(), "--commits", fmt.Sprint(count), "--verify", unittest)
		}
	})
}
