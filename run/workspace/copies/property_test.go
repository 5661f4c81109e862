//go:build unix

package copies

import (
	"context"
	"os"
	"testing"

	"pgregory.net/rapid"

	"github.com/errand/errand/run/workspace/internal/treetest"
)

func TestResetOnRandomTrees(t *testing.T) {
	scratch := t.TempDir()
	treetest.Seeded(t, 25, func(t *rapid.T) {
		from := treetest.Must(os.MkdirTemp(scratch, ""))
		treetest.Sh(t, from, treetest.RandomScript(t, "tree", 6))
		working := treetest.Must(newCopy(context.Background(), from, treetest.Must(os.MkdirTemp(scratch, "")), nil))
		for range 2 {
			want := treetest.Picture(from)
			treetest.SameTree(t, "copy", treetest.Picture(working.Dir), want)
			treetest.Sh(t, working.Dir, treetest.RandomScript(t, "task", 1))
			treetest.SameTree(t, "original", treetest.Picture(from), want)
			treetest.Sh(t, from, treetest.RandomScript(t, "user", 0))
			treetest.Check(t, working.Reset(context.Background()))
		}
		treetest.SameTree(t, "copy", treetest.Picture(working.Dir), treetest.Picture(from))
	})
}
