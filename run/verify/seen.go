package verify

import (
	"strings"
	"sync"

	"github.com/errand/errand/run/internal/fold"
	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/internal/text"
)

// seen holds the passages of the check's output that a model has been given.
type seen struct{ passages sync.Map }

var (
	// passageStart matches where runners begin to tell of another failure, or of their totals.
	passageStart = lazy.Regexp(`(?m)^(={5,}|_{3,} |-{3,} FAIL|---- |-{5,}\nRan |` +
		`not ok |error\b|FAILED |FAIL\b|ok \s|\s*● |\s+\d+\) |\[ERROR\] )`)
	// passing matches what differs between two runs of the same failure: times, addresses and the ids of threads.
	passing = lazy.Regexp(`\b\d+(\.\d+)? ?(ms|s|sec)\b|\b0x[0-9a-f]+|duration_ms:? [\d.]+|\d\d:\d\d:\d\d\S*|' \(\d+\) panicked`)
)

func passagesOf(output string) (passages []string) {
	start := 0
	for _, at := range append(passageStart().FindAllStringIndex(output, -1), []int{len(output)}) {
		if at[0] > start {
			passages, start = append(passages, output[start:at[0]]), at[0]
		}
	}
	return passages
}

func keyOf(passage string) string { return strings.TrimSpace(passing().ReplaceAllString(passage, "")) }

func (s *seen) add(output string) {
	for _, passage := range passagesOf(output) {
		s.passages.Store(keyOf(passage), true)
	}
}

// unseen returns the passages of an output that are new, and counts the lines of the others.
func (s *seen) unseen(output string) (fresh string, repeated int) {
	for _, passage := range passagesOf(output) {
		if _, known := s.passages.Load(keyOf(passage)); known {
			repeated += 1 + strings.Count(strings.TrimSpace(passage), "\n")
		} else {
			fresh += passage
		}
	}
	return fresh, repeated
}

func (s *seen) has(output string) bool {
	fresh, _ := s.unseen(output)
	return fresh == "" && output != ""
}

// show returns what is new in a run's output, for a model.
func (s *seen) show(outcome *result) string {
	defer s.add(outcome.Output)
	fresh, repeated := s.unseen(outcome.Output)
	if repeated == 0 {
		return outcome.forModel()
	}
	return fold.Join(fresh, prompt("seen", text.Count(repeated, "line")), outcome.saved)
}
