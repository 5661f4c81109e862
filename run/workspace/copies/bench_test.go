//go:build unix

package copies

import (
	"testing"

	"github.com/errand/errand/run/workspace/internal/treetest"
)

func BenchmarkCopy(b *testing.B) {
	dir := treetest.BenchTree(b)
	for b.Loop() {
		get(b, dir)
	}
}

func BenchmarkReset(b *testing.B) {
	working := get(b, treetest.BenchTree(b))
	for b.Loop() {
		treetest.Check(b, working.Reset(b.Context()))
	}
}
