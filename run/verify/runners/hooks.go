package runners

import (
	"encoding/json"
	"io"
	"path/filepath"
)

// Python and Node load a hook as they start. It waits for a runner, and writes one JSON line for each outcome.
// The folders in hooks have a file for each runner.

var pythonPrograms = []string{"python", "python3", "pytest", "coverage"}

func (w *Watch) pythonPath() string { return filepath.Join(w.Hooks, "python") }

// askPython reaches pytest and unittest, also behind tox and nox. Shims put the hook back where a Makefile replaces the variable.
func askPython(w *Watch) []string {
	setup := []string{prepend("PYTHONPATH", w.pythonPath(), ":")}
	if w.Mentions("PYTHONPATH") {
		for _, program := range pythonPrograms {
			setup = append(setup, w.shim(program))
		}
	}
	return setup
}

func (w *Watch) nodeOption() string {
	return `--require "` + filepath.ToSlash(filepath.Join(w.Hooks, "node", "hook.cjs")) + `"`
}

// askNode reaches node:test, jest, vitest and mocha. A shim puts the hook back where a package's script replaces the variable.
func askNode(w *Watch) []string {
	setup := []string{prepend("NODE_OPTIONS", w.nodeOption(), " ")}
	if w.Mentions("NODE_OPTIONS") {
		setup = append(setup, w.shim("node"))
	}
	return setup
}

func readHooks(w *Watch) []*tally { return each(w.reports, "hook-*", readHookLines) }

func readHookLines(source io.Reader) *tally {
	found := &tally{}
	outcomes := map[string]Outcome{"started": started, "skipped": Skipped, "passed": Passed, "failed": Failed}
	for line := range lines(source) {
		var event struct {
			Test
			Outcome string `json:"outcome"`
		}
		if json.Unmarshal([]byte(line), &event) == nil && outcomes[event.Outcome] != Absent {
			found.add(event.Test, outcomes[event.Outcome])
		}
		found.forgiven = found.forgiven || line == forgiven
	}
	return found
}

// forgiven is the line that a hook or a shim adds to its report when it has set the runner's exit code to 0.
const forgiven = "errand: forgiven"
