package run_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/run"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/schemas"
)

func TestWhatAToolInGoWritesIsListed(t *testing.T) {
	first := scripted.Calling("bash", map[string]string{"command": "echo a >a"})
	options := withModel(t, 0, scripted.Start(scripted.Play(first, calling("generate"))))
	options.Tools = []*loop.Tool{tool("generate", false, func(context.Context) string {
		time.Sleep(30 * time.Millisecond) // File times may move in ticks.
		if err := os.WriteFile(filepath.Join(options.Settings.Dir, "b"), []byte("b\n"), 0o600); err != nil {
			t.Error(err)
		}
		return "written"
	})}
	result := run.Once(t.Context(), options, run.Task{Prompt: "Go."})
	if expect(t, result, schemas.Completed); len(result.Changes) != 2 {
		t.Errorf("got %+v", result.Changes)
	}
}
