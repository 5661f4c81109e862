package catalog

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// notExpected matches the ids in the SDKs' lists that hold no conversation with tools, and those that neither source has any more.
var notExpected = regexp.MustCompile(`audio|search|lyria|omni|robotics|^openai/(gpt-3\.5|gpt-4-|o1-(mini|preview)|chatgpt-4o|codex-mini|gpt-5\.1-mini)`)

func TestHasTheModelsOfTheVendorsSDKs(t *testing.T) {
	list, err := os.ReadFile("testdata/sdk-models.txt")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range strings.Split(strings.TrimSpace(string(list)), "\n")[1:] {
		vendor, id, _ := strings.Cut(name, "/")
		if entry, _ := Embedded().Find(vendor, id); isChatModel(name) && !notExpected.MatchString(name) && (entry.Prices == nil || entry.ContextWindow == 0) {
			t.Errorf("%s has no price or no window", name)
		}
	}
}

func TestNearestRelative(t *testing.T) {
	ids := strings.Fields("claude-sonnet-4-6 claude-sonnet-5-6 claude-opus-5-6 claude-haiku-5-5 gpt-5.6 gpt-6.1-sol gpt-6.1-sol-law gpt-6.3-astra " +
		"gemini-3.1-pro-preview gemini-4-neon google/gemini-4-neon qwen/qwen3.8-27b")
	for id, want := range map[string]string{
		"claude-sonnet-6": "claude-sonnet-5-6", "claude-sonnet-4-7": "claude-sonnet-4-6", "claude-haiku-5-10": "claude-haiku-5-5", "claude-sonnet-5-6:nitro": "claude-sonnet-5-6",
		"gpt-6.4-sol": "gpt-6.1-sol", "gpt-7": "gpt-6.3-astra", "gpt-7-nova": "gpt-6.3-astra", "gemini-5-pro": "gemini-3.1-pro-preview", "qwen/qwen4-27b": "qwen/qwen3.8-27b",
		"gpt-oss-120b": "", "gpt-2": "", "claude-3-opus": "", "llama-9": "", "google/gemma-5": "", "": "", "7": "",
	} {
		if got := nearestRelative(id, ids); got != want {
			t.Errorf("%s: got %q, want %q", id, got, want)
		}
	}
}

const liteLLMSample = `{"sample_spec":{"max_input_tokens":"text"},
"claude-a-1":{"litellm_provider":"anthropic","mode":"chat","supports_function_calling":true,"max_input_tokens":1000,"max_output_tokens":100,
 "supports_reasoning":true,"supports_adaptive_thinking":true,"input_cost_per_token":1e-6,"output_cost_per_token":1e-6},
"gpt-1":{"litellm_provider":"openai","mode":"chat","supports_function_calling":true,"deprecation_date":"2030-01-01","input_cost_per_token":1e-6,"output_cost_per_token":1e-6,
 "input_cost_per_token_above_272k_tokens":2e-6,"input_cost_per_token_above_272k_tokens_flex":9e-6},
"deepseek/d":{"litellm_provider":"deepseek","mode":"chat","supports_function_calling":true,"input_cost_per_token":4e-6,"output_cost_per_token":4e-6,
 "off_peak_pricing":{"input_cost_per_token":2e-6,"windows":[{"hours_utc":["10:00-01:00"],"weekdays":[1,2,3,4,5]},{"hours_utc":"00:00-00:00","weekdays":[6,7]}]}}}`

const pricesSample = `[{"id":"openai","models":[{"id":"other","prices":{}}]},{"id":"anthropic","models":[
{"id":"claude-a","match":{"and":[{"starts_with":"claude-a-1"},{"regex":"^(?!.*-tts)"}]},"prices":[{"prices":{"input_mtok":3,"output_mtok":3}},
 {"constraint":{"start_date":"2030-01-02"},"prices":{"input_mtok":{"base":5,"tiers":[{"start":200,"price":6}]},"output_mtok":3}}]},
{"id":"claude-a-2","match":{"equals":"claude-a-2"},"prices":[{"prices":{"input_mtok":7,"output_mtok":7}},
 {"constraint":{"start_time":"01:00:00Z","end_time":"04:00:00Z"},"prices":{"input_mtok":8,"output_mtok":8}}]}]}]`

func TestPrices(t *testing.T) {
	table, err := Build([]byte(liteLLMSample), []byte(`{"units":{},"providers":`+pricesSample+`}`), time.Now())
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		name, at           string
		tokens, risesAbove int
		want               float64
	}{
		{"openai/gpt-1", "2030-01-01 00:00", 272_000, 272_000, 1}, {"openai/GPT-1-2029-05-01", "2030-01-01 00:00", 272_001, 272_000, 2},
		{"anthropic/claude-a-1", "2030-01-01 23:59", 999, 0, 3}, {"anthropic/claude-a-1", "2030-01-02 00:00", 200, 200, 5}, {"anthropic/claude-a-1", "2030-01-02 00:00", 201, 200, 6},
		{"anthropic/claude-a-2", "2030-01-01 04:00", 1, 0, 7}, {"anthropic/claude-a-2", "2030-01-01 01:00", 1, 0, 8},
		// The first of January 2030 is a Tuesday.
		{"deepseek/d", "2030-01-01 09:59", 1, 0, 4}, {"deepseek/d", "2030-01-01 00:30", 1, 0, 2}, {"deepseek/d", "2030-01-06 09:00", 1, 0, 2},
	} {
		vendor, id, _ := strings.Cut(test.name, "/")
		at, _ := time.Parse("2006-01-02 15:04", test.at)
		entry, _ := Catalog{table}.Find(vendor, id)
		if got := entry.PriceAt(at, test.tokens).Input; got == nil || *got != test.want || entry.PriceRisesAbove(at) != test.risesAbove {
			t.Errorf("%+v: got %+v", test, entry)
		}
	}
	if entry, _ := (Catalog{table}).Find("anthropic", "claude-a-2"); !entry.Adaptive || entry.MaxOutput != 100 {
		t.Errorf("a model that only genai-prices has lacks its relative's traits: %+v", entry)
	}
}

func TestUpdate(t *testing.T) {
	sources := map[string]string{"/ERRAND_LITELLM_URL": liteLLMSample, "/ERRAND_GENAI_PRICES_URL": pricesSample}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, sources[r.URL.Path]) }))
	defer server.Close()
	dir, getenv := t.TempDir(), func(name string) string { return server.URL + "/" + name }
	has := func(id string) bool {
		loaded, _ := Load(dir)
		entry, _ := loaded.Find("anthropic", id)
		return entry.Prices != nil
	}
	if updated, err := Update(t.Context(), dir, getenv); err != nil || updated.Added != updated.Models || !has("claude-a-2") || !has("claude-haiku-4-5") {
		t.Fatalf("got %+v, %v", updated, err)
	}
	for _, broken := range []string{"<html>", "{}"} {
		sources["/ERRAND_LITELLM_URL"] = broken
		if _, err := Update(t.Context(), dir, getenv); err == nil || !has("claude-a-2") {
			t.Errorf("%s: got %v, or the table was lost", broken, err)
		}
	}
	for first, readable := range map[string]bool{header + "2020-01-01": true, "# errand catalogue 2, 2999-01-01": false} {
		if err := os.WriteFile(filepath.Join(dir, FileName), []byte(first+"\nanthropic/x\t{\"prices\":[{}]}\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(dir); (err == nil) != readable || has("x") || !has("claude-haiku-4-5") {
			t.Errorf("%s: got %v, or the table was used", first, err)
		}
	}
}

func FuzzBuild(f *testing.F) {
	f.Add(liteLLMSample, pricesSample)
	f.Fuzz(func(t *testing.T, liteLLM, prices string) {
		table, err := Build([]byte(liteLLM), []byte(prices), time.Now())
		for line := range strings.Lines(table) {
			name, _, isRow := strings.Cut(line, "\t")
			vendor, id, _ := strings.Cut(name, "/")
			if _, found := (Catalog{table}).row(vendor, id); err != nil || isRow && !found {
				t.Errorf("cannot read back %q: %v", line, err)
			}
		}
	})
}
