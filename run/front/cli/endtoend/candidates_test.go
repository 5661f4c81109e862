package endtoend

import (
	"encoding/json"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/schemas"
)

func (s site) candidates(model *scripted.Server, args ...string) *started {
	c := s.errand(model, args...)
	c.Env = append(c.Env, "GORACE=halt_on_error=1")
	return c
}

func TestCandidatesShareOnePromptCacheAndThenRunAtOnce(t *testing.T) {
	t.Parallel()
	const count, delay = 4, 300 * time.Millisecond
	var mu sync.Mutex
	var arrived []time.Time
	prefixes, working := map[string]bool{}, sync.WaitGroup{}
	working.Add(count)
	s := newSite(t)
	model := s.model(func(request *scripted.Request) scripted.Reply {
		if strings.Contains(string(request.Body), "tool_result") {
			working.Done()
			working.Wait() // Candidates that took turns would never get past this.
			return scripted.Reply{Text: "Done."}
		}
		mu.Lock()
		defer mu.Unlock()
		prefix, _ := json.Marshal([]any{request.JSON()["tools"], request.JSON()["system"]})
		arrived, prefixes[string(prefix)] = append(arrived, time.Now()), true
		return scripted.Reply{Calls: bash("echo work > file").Calls, Delay: schemas.Duration(delay)}
	})
	result := s.completes(s.candidates(model, "--candidates", "4", "--verify", "true", "--timeout", "2m", "Work."))
	if len(result.Candidates) != count || len(prefixes) != 1 || arrived[1].Sub(arrived[0]) < delay {
		t.Errorf("%d prefixes, sent at %v: %+v", len(prefixes), arrived, result.Candidates)
	}
}

func TestCandidatesKeepTheOneThatFinishedBeforeASignal(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	model := s.model(func(request *scripted.Request) scripted.Reply {
		switch {
		case request.JSON()["model"] == "slow":
			return scripted.Reply{Text: "So far", Stall: true}
		case strings.Contains(string(request.Body), "tool_result"):
			return scripted.Reply{Text: "Done."}
		}
		return bash("echo work > file")
	})
	c := s.candidates(model, "--candidate-model", "anthropic/slow", "--candidate-model", "anthropic/quick", "--verify", "test -f file",
		"--events", "events", "Work.")
	s.must(c.Start())
	s.await("the check", s.holds("events", `"passed":true`))
	s.must(c.Process.Signal(syscall.SIGTERM))
	result := s.result(c)
	if result.Error != nil || result.Candidates[0].Status != schemas.Interrupted || !result.Candidates[1].Chosen ||
		!s.holds("file", "work")() {
		t.Errorf("%s", &c.stdout)
	}
}

func TestCandidatesStayWithinOneBudget(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	model := s.model(func(request *scripted.Request) scripted.Reply {
		return bash("echo " + strings.Repeat("x", request.Index) + " >> file")
	})
	result := s.result(s.candidates(model, "--candidates", "3", "--max-steps", "10", "Work."))
	sum := 0
	for _, candidate := range result.Candidates {
		sum += candidate.Usage.Steps
	}
	if result.Status != schemas.BudgetExhausted || result.Usage.Steps != 10 || sum != 10 || len(result.Changes) != 1 {
		t.Errorf("%+v", result)
	}
}
