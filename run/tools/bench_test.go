//go:build unix

package tools

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/errand/errand/run/workspace"
)

// reportCPU starts to count processor time, which other work on the machine disturbs less than the clock.
func reportCPU(b *testing.B, who int) (stop func()) {
	used := func() float64 {
		var usage syscall.Rusage
		if err := syscall.Getrusage(who, &usage); err != nil {
			b.Fatal(err)
		}
		return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e6
	}
	start := used()
	return func() { b.ReportMetric((used()-start)/float64(b.N), "cpu-ms/op") }
}

// largeTree opens $ERRAND_BENCH_TREE, or else the Go toolchain's source.
func largeTree(b *testing.B) *bench {
	dir := os.Getenv("ERRAND_BENCH_TREE")
	if dir == "" {
		root, err := exec.Command("go", "env", "GOROOT").Output()
		if err != nil {
			b.Skip(err)
		}
		dir = filepath.Join(strings.TrimSpace(string(root)), "src")
	}
	return newBench(b, nil, func(o *workspace.Options) { o.Dir = dir })
}

// beside times a tool and then ripgrep on the same job.
func beside(b *testing.B, name, tool string, arguments args, ripgrep ...string) {
	tree := largeTree(b)
	tree.gives(tool, arguments) // fills the page cache for both
	b.Run(name+"/errand", func(b *testing.B) {
		defer reportCPU(b, syscall.RUSAGE_SELF)()
		for b.Loop() {
			tree.gives(tool, arguments)
		}
	})
	b.Run(name+"/rg", func(b *testing.B) {
		defer reportCPU(b, syscall.RUSAGE_CHILDREN)()
		for b.Loop() {
			command := exec.Command("rg", append([]string{"--hidden", "--no-require-git", "--no-ignore-parent", "-n"}, append(ripgrep, tree.w.Dir())...)...)
			if _, err := command.Output(); command.ProcessState == nil {
				b.Skip(err)
			}
		}
	})
}

// Each pattern has few matches, so that both programs read the whole tree.
func BenchmarkGrep(b *testing.B) {
	for name, pattern := range map[string]string{
		"literal": "ErrShortWritten", "common letters": "intersession", "any case": "(?i)deadline expired",
		"regex": `func \w+Cookies\(`, "alternatives": "FIXME!|HACKY|frobnicate", "no literal": `\b[a-z]{9}\d{7}\s`,
	} {
		beside(b, name, "grep", args{"pattern": pattern}, pattern)
	}
}

func BenchmarkGlob(b *testing.B) {
	beside(b, "name", "glob", args{"pattern": "**/*.{md,json}"}, "--files", "-g", "*.{md,json}")
}

func BenchmarkProjectMap(b *testing.B) {
	tree, warm := largeTree(b), b.TempDir()
	run := func(cacheDir string) {
		tree.tools = New(tree.w, cacheDir).Tools()
		tree.gives("project_map", args{"query": "parse the cookie header"})
	}
	run(warm)
	b.Run("cold", func(b *testing.B) {
		for b.Loop() {
			run(b.TempDir())
		}
	})
	b.Run("warm", func(b *testing.B) {
		for b.Loop() {
			run(warm)
		}
	})
}
