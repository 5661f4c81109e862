package endtoend

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/providers/vendors"
	"github.com/errand/errand/schemas"
)

// TestWholeConversations holds each vendor's default and newest models, at each thinking level, to the rules of the scripted server.
func TestWholeConversations(t *testing.T) {
	models := []string{
		"anthropic/claude-opus-5-6", "anthropic/claude-sonnet-5-5", "anthropic/claude-haiku-5-5", "anthropic_bedrock/global.anthropic.claude-sonnet-5-6",
		"openai/gpt-6.3-astra", "azure/gpt-6.2-sol", "gemini/gemini-4-neon", "groq/qwen/qwen3.8-27b", "cerebras/qwen-3.8-27b",
		"openrouter/openai/gpt-6.3-astra", "mistral/mistral-5-flash", "deepseek/deepseek-flash",
	}
	for _, variable := range vendors.KeyVariables() {
		if profile, err := vendors.Default(func(name string) string { return map[string]string{variable: testKey}[name] }); err == nil {
			models = append(models, profile.Ref)
		}
	}
	slices.Sort(models)
	for _, model := range slices.Compact(models) {
		t.Run(model, func(t *testing.T) {
			t.Parallel()
			for _, level := range []string{"", "none", "minimal", "low", "medium", "high", "xhigh", "max"} {
				holdConversation(t, model, level)
			}
		})
	}
}

// holdConversation reads an image, is compacted, gets the notice of its last step, and is resumed after that step's results.
func holdConversation(t *testing.T, name, level string) {
	s, step := newSite(t), 0
	model := s.model(func(request *scripted.Request) scripted.Reply {
		if len(request.Tools()) == 0 {
			return scripted.Reply{Text: "A summary."}
		}
		paths := []string{"a.png", "long.txt", "a.png", "b.txt", "b.txt", "a.png"}
		if step++; step > len(paths) {
			return scripted.Reply{Text: "All done."}
		}
		reply := scripted.Calling("read", map[string]any{"path": paths[step-1]})
		reply.Reasoning = fmt.Sprint("Step ", step)
		if step == 3 {
			reply.InputTokens = 39_000
		}
		return reply
	})
	defer model.Close()
	var picture bytes.Buffer
	s.must(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	kind, id, _ := strings.Cut(name, "/")
	profile := fmt.Sprintf("models: [{ref: m, type: %s, id: %s, api_key_env: ANTHROPIC_API_KEY, context_window: 40000}]", kind, id)
	for path, content := range map[string]string{
		"a.png": picture.String(), "b.txt": "b\n", "long.txt": strings.Repeat("a line of some twenty-five\n", 1500), "models.yaml": profile,
	} {
		s.must(os.WriteFile(filepath.Join(s.dir, path), []byte(content), 0o600))
	}
	run := func(args ...string) *schemas.Result {
		c := s.errand(model, append([]string{"--config", "models.yaml", "--model", "m", "--base-url", model.URL}, args...)...)
		c.Env = append(c.Env, "ERRAND_THINKING="+level, "AWS_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true")
		return s.result(c)
	}
	first, second := run("--max-steps", "5", "Look around."), run("--resume", "latest", "Go on.")
	if first.Status != schemas.BudgetExhausted || second.Status != schemas.Completed || len(model.Rejected())+len(first.Warnings)+len(second.Warnings) > 0 {
		t.Fatalf("at %q: %+v, then %+v; refused: %q; warned: %q", level, first.Error, second.Error, model.Rejected(), append(first.Warnings, second.Warnings...))
	}
	requests := model.Requests()
	last := requests[len(requests)-1]
	for _, want := range []string{"A summary.", "[errand]", "Go on.", "image/png"} {
		if !bytes.Contains(last.Body, []byte(want)) {
			t.Errorf("at %q, the last request lacks %s", level, want)
		}
	}
}
