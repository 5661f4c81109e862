package verify

import (
	"strings"
	"testing"

	"github.com/errand/errand/run/workspace"
)

func TestWhichCommandsNeedNotWaitForTheCheck(t *testing.T) {
	for script, want := range map[string]bool{
		"cat a | head -n 3 && sed -i -e 's/a/b/' src/*.go": true, "cd src; git diff >/dev/null; echo '$x' >>b": true, "grep -rn x /usr/include": true,
		"go build": false, "cat $HOME/x": false, "echo >~/x": false, "cp a ../b": false, "cd; touch x": false, "cp a /home/u/.ca*/errand": false,
		"find . -exec make {} +": false, "sed '1e make' a": false, "sed 's/a/b/w /home/u/.cache/errand/x' a": false, "PATH=. cat a": false, "cd /home": false,
	} {
		if onlyHandlesFiles(script, "/home/u/.cache/errand") != want {
			t.Errorf("%s: want %v", script, want)
		}
	}
}

func TestOnlyNewFailuresAreShown(t *testing.T) {
	var model seen
	model.add("--- FAIL: TestA (0.01s)\n  got 1\n--- FAIL: TestB (0.02s)\n  got 2\nFAIL\tp\t0.1s\n")
	shown := model.show(&result{Outcome: workspace.Outcome{Output: "--- FAIL: TestA (0.30s)\n  got 1\n--- FAIL: TestB (0.02s)\n  got 3\nFAIL\tp\t0.4s\n"}})
	if !strings.HasPrefix(shown, "--- FAIL: TestB (0.02s)\n  got 3\n") || strings.Contains(shown, "got 1") || !strings.Contains(shown, "3 lines") {
		t.Error(shown)
	}
}
