//go:build unix

package copies

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/errand/errand/run/workspace/internal/treetest"
)

func TestASnapshotComesBackWhateverHappensToItAndItsOriginal(t *testing.T) {
	treetest.Seeded(t, 15, func(r *rapid.T) {
		from := t.TempDir()
		treetest.Sh(r, from, treetest.RandomScript(r, "tree", 3))
		snapshot, err := get(t, from).Snapshot(t.Context())
		treetest.Check(r, err)
		want := treetest.Picture(snapshot.Dir)
		for range 2 {
			treetest.Sh(r, from, treetest.RandomScript(r, "original", 1))
			treetest.Check(r, snapshot.PutAside(t.Context()))
			treetest.Sh(r, snapshot.Dir, treetest.RandomScript(r, "copy", 1))
			_, err := snapshot.Restore(t.Context(), Restoring{})
			treetest.Check(r, err)
			treetest.SameTree(r, "the snapshot", treetest.Picture(snapshot.Dir), want)
		}
	})
}

func TestASnapshotKeepsBuildOutputsUntilTheyChange(t *testing.T) {
	snapshot, err := get(t, t.TempDir()).Snapshot(t.Context())
	treetest.Check(t, err)
	treetest.Sh(t, snapshot.Dir, "mkdir target other; touch target/a target/b other/c")
	treetest.Must(snapshot.Restore(t.Context(), Restoring{Keep: func(name string) bool { return name == "target" }}))
	treetest.Check(t, snapshot.PutAside(t.Context()))
	treetest.Sh(t, snapshot.Dir, "echo x >target/b; touch target/new")
	treetest.Must(snapshot.Restore(t.Context(), Restoring{}))
	if got := treetest.Sh(t, snapshot.Dir, "find . -type f"); got != "./target/a\n" {
		t.Errorf("the snapshot holds %q", got)
	}
}

func TestOnlyGeneratedFilesAreRepointed(t *testing.T) {
	from := t.TempDir()
	treetest.Sh(t, from, `echo build >.gitignore; mkdir build; echo "cc -I$PWD/a $PWD-other /x$PWD" | tee notes >build/flags`)
	working := get(t, from)
	want := "cc -I" + from + "/a " + from + "-other /x" + from + "\ncc -I" + working.Dir + "/a " + from + "-other /x" + from + "\n"
	if got := treetest.Sh(t, working.Dir, "cat notes build/flags"); got != want || !working.Repointed() {
		t.Errorf("the copy holds %q", got)
	}
}
