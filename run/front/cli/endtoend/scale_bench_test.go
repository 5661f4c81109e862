//go:build unix

package endtoend

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand/errand/providers/scripted"
)

// These benchmarks run the binary at a usual size and at ten times it.

func atSizes(b *testing.B, usual int, unit string, run func(b *testing.B, size int)) {
	for _, size := range []int{usual, 10 * usual} {
		b.Run(fmt.Sprintf("%d-%s", size, unit), func(b *testing.B) { run(b, size) })
	}
}

func calling(b *testing.B, reply scripted.Reply) *scripted.Server {
	return stepping(b, 1, false, func(int) scripted.Reply { return reply })
}

// succeeds runs a program and returns its output.
func (s bench) succeeds(model *scripted.Server, program string, args ...string) string {
	s.Helper()
	c := s.command(model, program, args...)
	if err := c.Run(); err != nil {
		s.Fatalf("%v: %.2000s", err, &c.stdout)
	}
	return c.stdout.String()
}

// nest makes folders inside one another, with a file in each.
func (s bench) nest(depth int) {
	for i := range depth {
		dir := filepath.Join(s.dir, strings.Repeat("d/", i+1))
		s.must(os.Mkdir(dir, 0o755))
		s.must(os.WriteFile(filepath.Join(dir, "file"), []byte("text\n"), 0o644))
	}
}

func BenchmarkCheckOfADeepTree(b *testing.B) {
	atSizes(b, 90, "folders", func(b *testing.B, depth int) {
		s := newBench(b, 1)
		s.nest(depth)
		s.measure(b, calling(b, bash("find d -type f | xargs perl -pi -e 's/$/x/'")), nil, "--verify", "true", "Change them.")
	})
}

func BenchmarkUndoOfADeepTree(b *testing.B) {
	atSizes(b, 90, "folders", func(b *testing.B, depth int) {
		s, model := newBench(b, 1), calling(b, bash("rm -r d"))
		s.nest(depth)
		for b.Loop() {
			b.StopTimer()
			s.succeeds(model, s.binary, "Remove it.")
			b.StartTimer()
			s.succeeds(model, s.binary, "undo")
		}
	})
}

func BenchmarkMCPResult(b *testing.B) {
	atSizes(b, 4, "MB", func(b *testing.B, megabytes int) {
		s := newBench(b, 1)
		self, _ := os.Executable()
		config := filepath.Join(s.home, "mcp.json")
		s.must(os.WriteFile(config, fmt.Appendf(nil, `{"mcpServers": {"mock": {"command": %q, "env": {"MOCK_MCP": "plain"}}}}`, self), 0o644))
		s.measure(b, calling(b, scripted.Calling("mock__rows", map[string]string{"text": fmt.Sprint(megabytes)})), nil, "--mcp-config", config, "List them.")
	})
}

func BenchmarkMCPResultOverHTTP(b *testing.B) {
	atSizes(b, 4, "MB", func(b *testing.B, megabytes int) {
		s := newBench(b, 1)
		config := s.configure("mcpServers: {r: {type: http, url: %q}}", rowsOverHTTP(b, megabytes, nil))
		s.measure(b, calling(b, scripted.Calling("r__rows", "{}")), nil, config, "List them.")
	})
}

// Each patch changes a file of its own. With conflicts, every tenth changes the same line as the one before it.
func BenchmarkBatchApply(b *testing.B) {
	atSizes(b, 200, "patches", func(b *testing.B, count int) {
		s, model := newBench(b, count), stepping(b, 0, false, nil)
		s.succeeds(model, "sh", "-c", "git ls-files | xargs perl -pi -e 's/^/changed /'")
		patches := strings.Split(s.succeeds(model, "git", "diff", "--full-index"), "diff --git ")[1:]
		s.succeeds(model, "git", "checkout", "-q", ".")
		for _, kind := range []string{"clean", "conflicts"} {
			var results []byte
			dir, want := filepath.Join(s.home, kind+".patches"), count
			s.must(os.Mkdir(dir, 0o755))
			for i, patch := range patches {
				if kind == "conflicts" && i%10 == 9 {
					patch, want = strings.ReplaceAll(patches[i-1], "changed", "other"), want-1
				}
				path, _, _ := strings.Cut(strings.TrimPrefix(patch, "a/"), " ")
				s.must(os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".patch")), []byte("diff --git "+patch), 0o644))
				results = fmt.Appendf(results, `{"id": "%d", "status": "completed", "changes": [{"path": %q}]}`+"\n", i, path)
			}
			s.must(os.WriteFile(filepath.Join(s.home, kind+".jsonl"), results, 0o644))
			b.Run(kind, func(b *testing.B) {
				for b.Loop() {
					c := s.command(model, s.binary, "batch", "apply", filepath.Join(s.home, kind+".jsonl"))
					_ = c.Run() // Conflicts make it fail.
					b.StopTimer()
					var result struct{ Changes []any }
					if _ = json.Unmarshal(c.stdout.Bytes(), &result); len(result.Changes) != want {
						b.Fatalf("%.2000s", &c.stdout)
					}
					s.succeeds(model, s.binary, "undo")
					b.StartTimer()
				}
			})
		}
	})
}

// What --verify adds is the difference between each pair.
func BenchmarkCleanTree(b *testing.B) {
	atSizes(b, 2000, "files", func(b *testing.B, count int) {
		s, model := newBench(b, count), calling(b, bash("echo $$ $RANDOM >>new"))
		s.succeeds(model, "git", "gc", "-q")
		b.Run("without", func(b *testing.B) { s.measure(b, model, nil, "Add a line.") })
		b.Run("with", func(b *testing.B) { s.measure(b, model, nil, "--verify", "true", "Add a line.") })
	})
}

func BenchmarkBaselineOfLooseObjects(b *testing.B) {
	atSizes(b, 10_000, "files", func(b *testing.B, count int) {
		newBench(b, count).measure(b, calling(b, cat(0)), nil, "Read a part.")
	})
}

func BenchmarkLongOutput(b *testing.B) {
	atSizes(b, 6, "MB", func(b *testing.B, megabytes int) {
		s := newBench(b, 1)
		for name, lines := range map[string]string{"tests": "seq -f 'test_ledger.py::test_cents[%.0f] PASSED    [ 50%%]' 9999999", "numbers": "seq 99999999"} {
			b.Run(name, func(b *testing.B) {
				s.measure(b, calling(b, bash(fmt.Sprintf("%s | head -c %d000000; false", lines, megabytes))), nil, "--no-session", "Run it.")
			})
		}
	})
}

// busyTicks is the processor time of the whole machine, which has to be idle. A process's own leaves out the sandbox's.
func busyTicks(b *testing.B) float64 {
	var user, nice, system float64
	counts, _ := os.ReadFile("/proc/stat")
	if _, err := fmt.Sscanf(string(counts), "cpu %f %f %f", &user, &nice, &system); err != nil {
		b.Skip("this needs /proc/stat")
	}
	return user + nice + system
}

// The user's cache is warm, so the commands mostly read it. Inside, the time includes errand's own start.
func BenchmarkGoTestInTheSandbox(b *testing.B) {
	atSizes(b, 1, "runs", func(b *testing.B, runs int) {
		s := newBench(b, 1)
		s.must(os.WriteFile(filepath.Join(s.dir, "go.mod"), []byte("module app\n\ngo 1.24\n"), 0o644))
		s.must(os.WriteFile(filepath.Join(s.dir, "app_test.go"), []byte("package app\n\nimport \"testing\"\n\nfunc Test(*testing.T) {}\n"), 0o644))
		cache, err := exec.Command("go", "env", "GOCACHE").Output()
		s.must(err)
		script := fmt.Sprintf("for i in $(seq %d); do go test -count=1 . || exit; done; touch passed", runs)
		model, env := calling(b, bash(script)), []string{"GOCACHE=" + strings.TrimSpace(string(cache)), "GOTOOLCHAIN=local"}
		once := func(argv []string) float64 {
			c, before := s.command(model, argv[0], argv[1:]...), busyTicks(b)
			c.Env = append(c.Env, env...)
			s.must(cmp.Or(c.Run(), os.Remove(filepath.Join(s.dir, "passed"))))
			return busyTicks(b) - before
		}
		outside, inside := []string{"bash", "-c", script}, []string{s.binary, "Test it."}
		once(outside)
		var plain, sandboxed float64
		for b.Loop() {
			plain, sandboxed = plain+once(outside), sandboxed+once(inside)
		}
		b.ReportMetric(sandboxed/plain, "cpu-inside/outside")
	})
}
