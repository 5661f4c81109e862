package endtoend

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/schemas"
)

func (s site) economy(model *scripted.Server, args ...string) *started {
	c := s.errand(model, append(args, "--economy")...)
	c.Env = append(c.Env, "ERRAND_RETRY_DELAY=1ms", "OPENAI_API_KEY="+testKey, "GEMINI_API_KEY="+testKey, "GROQ_API_KEY="+testKey)
	return c
}

const pricedProfile = "models: [{ref: m, type: %s, id: %s, input_cost_per_million: 2, output_cost_per_million: 0}]"

func TestEconomyCostsFollowTheReportedTier(t *testing.T) {
	t.Parallel()
	for kind, id := range map[string]string{"openai": "gpt-5.1", "responses": "gpt-5.1", "gemini": "gemini-3.8-flash", "anthropic": "claude-sonnet-5-6"} {
		for tier, cost := range map[string]float64{"flex": 0.001, "default": 0.002} {
			if kind == "anthropic" && tier == "default" {
				continue
			}
			s := newSite(t)
			// A tier without room answers 429 or 503 for a while, and that must not end the run.
			busy := slices.Repeat([]scripted.Reply{{Status: 503}}, map[bool]int{true: 1, false: 9}[kind == "anthropic"])
			model := s.model(scripted.Play(append(busy, scripted.Reply{Text: "Done.", InputTokens: 1000, Tier: tier})...))
			result := s.result(s.economy(model, s.configure(pricedProfile, kind, id), "--model", "m", "Go."))
			if result.Status != schemas.Completed || math.Abs(*result.Usage.CostUSD-cost) > 1e-9 || (len(result.Warnings) > 0) != (tier == "default") {
				t.Errorf("%s at %s: %+v, $%v, %q", kind, tier, result.Error, *result.Usage.CostUSD, result.Warnings)
			}
			if body := model.Requests()[0].Body; !bytes.Contains(body, []byte(`ier":"flex"`)) && !bytes.Contains(body, []byte(`"ttl":"1h"`)) {
				t.Errorf("%s was sent %s", kind, body)
			}
		}
	}
}

func TestEconomyIsObeyedOrRefused(t *testing.T) {
	s := newSite(t)
	model := s.model(scripted.Play(scripted.Reply{Status: 400, Text: "Invalid service_tier argument: this model does not support it"}))
	for name, code := range map[string]string{"groq/openai/gpt-oss-120b": "bad_flag", "responses/gpt-5.1": "bad_request"} {
		if result := s.result(s.economy(model, "--model", name, "Go.")); result.Error == nil || result.Error.Code != code {
			t.Errorf("%s: %+v", name, result.Error)
		}
	}
}

func TestAKilledBatchDoesNotPayTwice(t *testing.T) {
	t.Parallel()
	const tasks = 3
	s := newSite(t)
	var lines strings.Builder
	for i := range tasks {
		fmt.Fprintf(&lines, `{"id": "t%d", "prompt": "The same."}`+"\n", i)
	}
	file, out := filepath.Join(s.home, "tasks.jsonl"), filepath.Join(s.home, "out.jsonl")
	s.must(os.WriteFile(file, []byte(lines.String()), 0o600))

	// The kill comes while the second step is being submitted, before its batch has an id.
	submitting, killed := make(chan struct{}, tasks), make(chan struct{})
	model := s.model(func(request *scripted.Request) scripted.Reply {
		if len(request.Results()) == 0 {
			return bash("echo made >made; echo took 0.$RANDOM s at $(date +%T) in $PWD")
		}
		submitting <- struct{}{}
		<-killed
		return scripted.Reply{Text: "Done."}
	})
	first := s.economy(model, "batch", file, "--out", out)
	s.must(first.Start())
	<-submitting
	s.must(first.Process.Kill())
	_ = first.Wait()
	close(killed)
	s.await("the submission", func() bool { return sum(model.BatchSizes()) == len(model.Requests()) })

	s.must(s.economy(model, "batch", file, "--out", out).Run())
	results, _ := os.ReadFile(out)
	if len(model.Requests()) != 2*tasks || bytes.Count(results, []byte(`"path":"made"`)) != tasks {
		t.Errorf("%d requests in batches of %v gave %s", len(model.Requests()), model.BatchSizes(), results)
	}
	if left, _ := os.ReadDir(filepath.Join(s.home, ".config", "errand", "batches")); len(left) > 0 {
		t.Errorf("%d journals are left", len(left))
	}
}

func sum(numbers []int) (total int) {
	for _, n := range numbers {
		total += n
	}
	return total
}
