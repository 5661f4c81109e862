//go:build unix

package changes

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand/errand/run/workspace/internal/treetest"
)

func BenchmarkBegin(b *testing.B) {
	tracker := NewTracker(treetest.BenchTree(b), Options{ForUndo: true, Record: b.TempDir()})
	for b.Loop() {
		treetest.Check(b, tracker.Begin(b.Context()))
		b.StopTimer()
		treetest.Check(b, tracker.Close())
		b.StartTimer()
	}
}

func BenchmarkChanges(b *testing.B) {
	dir := treetest.BenchTree(b)
	tracker := NewTracker(dir, Options{ForUndo: true, Record: b.TempDir()})
	defer tracker.Close()
	treetest.Check(b, tracker.Begin(b.Context()))
	added := filepath.Join(dir, "errand-bench.txt")
	treetest.Check(b, os.WriteFile(added, []byte("new\n"), 0o600))
	defer os.Remove(added)
	for b.Loop() {
		if list := treetest.Must(tracker.Changes(b.Context())).List(); len(list) != 1 {
			b.Fatalf("%d changes", len(list))
		}
	}
}

func BenchmarkCompareMillionLines(b *testing.B) {
	text := func(line func(int) int) string {
		var text strings.Builder
		for i := range 1_000_000 {
			fmt.Fprintln(&text, "line", line(i))
		}
		return text.String()
	}
	before := text(func(i int) int { return i })
	for name, after := range map[string]string{
		"rewritten": text(func(i int) int { return -i }),
		"shuffled":  text(func(i int) int { return i * 7919 % 1_000_000 }),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Compare(before, after)
			}
		})
	}
}
