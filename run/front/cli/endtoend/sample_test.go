package endtoend

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand/errand/providers/scripted"
)

// The sample's recording doubles as the script of a model on each wire.
func TestTheSampleIsFixedOnEveryWire(t *testing.T) {
	t.Parallel()
	recording, err := os.ReadFile("testdata/demo/fix-median.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	var replies []scripted.Reply
	for _, line := range bytes.Split(bytes.TrimSpace(recording), []byte("\n"))[1:] {
		reply := scripted.Reply{Reasoning: "Let me think."}
		if err := json.Unmarshal(line, &reply); err != nil {
			t.Fatal(err)
		}
		replies = append(replies, reply)
	}
	for wire, suffix := range map[string]string{"anthropic": "", "openai": "/v1", "responses": "/v1", "gemini": ""} {
		s := newSite(t)
		s.must(os.CopyFS(s.dir, os.DirFS("testdata/demo/project")))
		model := s.model(scripted.Play(replies...))
		c := s.errand(model, "--model", wire+"/m", "--base-url", model.URL+suffix, "--verify", "go test ./...", "Fix the failing test.")
		c.Env = append(c.Env, sharedCache(t))
		result := s.completes(c)
		requests := model.Requests()
		if !result.Verification.Passed || len(result.Changes) != 1 || requests[0].Wire != wire || !strings.Contains(requests[1].Results()[0], "want 2.5") {
			t.Errorf("%s: %s", wire, &c.stdout)
		}
		if size := len(requests[0].Body); size > 5000 {
			t.Errorf("%s: the first request has %d bytes", wire, size)
		}
	}
}

// sharedCache spares each test the compiling of Go's standard library in a cache of its own.
func sharedCache(t *testing.T) string {
	dir, err := os.UserCacheDir()
	if err != nil {
		dir = t.TempDir()
	}
	return "ERRAND_CACHE_DIR=" + filepath.Join(dir, "errand-tests")
}

func TestTheFirstCommandOfTheReadmeWorksWithNoKey(t *testing.T) {
	t.Parallel()
	readme, err := os.ReadFile("README.md")
	if err != nil {
		t.Fatal(err)
	}
	_, command, _ := strings.Cut(string(readme), "```sh tested\n")
	command, _, _ = strings.Cut(command, "```")
	c := &started{Cmd: exec.Command("sh", "-c", strings.Replace(command, "go run .", "errand", 1))}
	c.Env, c.Stdout = []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), sharedCache(t)}, &c.stdout
	result := newSite(t).completes(c)
	if !result.Run.Replayed || result.Verification == nil || !result.Verification.Passed || len(result.Changes) != 1 {
		t.Errorf("%s", &c.stdout)
	}
	if source, _ := os.ReadFile("testdata/demo/project/median.go"); bytes.Contains(source, []byte("middle :=")) {
		t.Error("the sample itself was changed")
	}
}
