//go:build litellm

// Package litellmcheck runs a task through a real LiteLLM proxy. Start it with the script beside it.
package litellmcheck

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/schemas"
)

// The port is free, since the check has a network namespace of its own.
const proxy, proxyKey = "http://127.0.0.1:4000", "sk-made-up-gateway-key-0123456789"

func script(request *scripted.Request) scripted.Reply {
	reply := scripted.Reply{Text: "All done."}
	switch request.Index % 3 {
	case 0:
		reply = scripted.Calling("write", map[string]any{"path": "a.txt", "content": "one\n"})
	case 1:
		reply = scripted.Calling("read", map[string]any{"path": "a.txt"})
	}
	if request.Wire != "openai" {
		reply.Reasoning = "The next step is clear."
	}
	reply.InputTokens, reply.CachedTokens = 1000, 600
	return reply
}

func startProxy(t *testing.T, upstream string) {
	home := t.TempDir()
	config := "general_settings: {master_key: " + proxyKey + "}\nlitellm_settings: {telemetry: false}\nmodel_list:\n"
	for model, base := range map[string]string{"anthropic/claude-sonnet-5-5": upstream, "openai/gpt-6.1-sol": upstream + "/v1", "gemini/gemini-3.8-flash": upstream + "/v1beta"} {
		config += fmt.Sprintf("- {model_name: %s, litellm_params: {model: %s, api_base: %q, api_key: made-up}}\n", filepath.Base(model), model, base)
	}
	if err := os.WriteFile(filepath.Join(home, "config.yaml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), "litellm", "--config", "config.yaml", "--host", "127.0.0.1", "--port", "4000")
	var log strings.Builder
	command.Dir, command.Stdout, command.Stderr = home, &log, &log
	command.Env = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "LITELLM_LOCAL_MODEL_COST_MAP=True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS=True", "LITELLM_TELEMETRY=False"}
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _ = command.Wait(); t.Failed() { // The test's context has ended it.
			t.Log(log.String())
		}
	})
	for range 300 {
		if response, err := http.Get(proxy + "/health/liveliness"); err == nil {
			response.Body.Close()
			return
		}
		time.Sleep(time.Second)
	}
	t.Fatal("LiteLLM did not start")
}

func TestThroughLiteLLM(t *testing.T) {
	upstream := scripted.Start(script)
	defer upstream.Close()
	startProxy(t, upstream.URL)
	for model, wire := range map[string]string{
		"anthropic/claude-sonnet-5-5": "anthropic", "openai/claude-sonnet-5-5": "anthropic", "openai/gpt-6.1-sol": "responses", "openai/gemini-3.8-flash": "gemini",
	} {
		t.Run(model, func(t *testing.T) {
			before, refusedBefore := len(upstream.Requests()), len(upstream.Rejected())
			command := exec.Command("errand", "--model", model, "--expect-changes", "Write a.txt.")
			command.Dir = t.TempDir()
			command.Env = []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"),
				"ANTHROPIC_BASE_URL=" + proxy, "ANTHROPIC_AUTH_TOKEN=" + proxyKey, "OPENAI_BASE_URL=" + proxy + "/v1", "OPENAI_API_KEY=" + proxyKey}
			output, err := command.Output()
			var result schemas.Result
			if err != nil || json.Unmarshal(output, &result) != nil || len(result.Warnings) > 0 || result.Usage.CacheReadTokens != 3*600 {
				t.Errorf("got %v: %s", err, output)
			}
			requests, refused := upstream.Requests()[before:], upstream.Rejected()[refusedBefore:]
			if len(requests) != 3 || len(refused) > 0 {
				t.Fatalf("the model got %d requests, and refused %q", len(requests), refused)
			}
			if last := requests[2]; last.Wire != wire || wire == "anthropic" && strings.Count(string(last.Body), "cache_control") < 2 {
				t.Errorf("the last request is not in the format %s, or lacks cache markers: %s", wire, last.Body)
			}
		})
	}
}
