//go:build unix

package changes

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// benchTree is the folder that ERRAND_BENCH_TREE names, or a new repository of 200 files. A file is added to it and removed.
func benchTree(b *testing.B) string {
	if dir := os.Getenv("ERRAND_BENCH_TREE"); dir != "" {
		return dir
	}
	dir := b.TempDir()
	sh(b, dir, "git init -q; for i in $(seq 200); do mkdir -p p$((i%10)); seq $i 400 >p$((i%10))/f$i.txt; done; commit")
	return dir
}

func BenchmarkBegin(b *testing.B) {
	tracker := NewTracker(benchTree(b), Options{})
	for b.Loop() {
		check(b, tracker.Begin(b.Context()))
		check(b, tracker.Close())
	}
}

func BenchmarkChanges(b *testing.B) {
	dir := benchTree(b)
	tracker := NewTracker(dir, Options{})
	defer tracker.Close()
	check(b, tracker.Begin(b.Context()))
	added := filepath.Join(dir, "errand-bench.txt")
	check(b, os.WriteFile(added, []byte("new\n"), 0o600))
	defer os.Remove(added)
	for b.Loop() {
		if list := must(tracker.Changes(b.Context())).List(); len(list) != 1 {
			b.Fatalf("%d changes", len(list))
		}
	}
}

func BenchmarkCopy(b *testing.B) {
	dir := benchTree(b)
	for b.Loop() {
		must(Copy(b.Context(), dir, b.TempDir()))
	}
}

func BenchmarkReset(b *testing.B) {
	working := must(Copy(b.Context(), benchTree(b), b.TempDir()))
	for b.Loop() {
		check(b, working.Reset(b.Context()))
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
