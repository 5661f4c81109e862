//go:build unix

package tree

import (
	"os"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"

	"github.com/errand/errand/run/workspace/internal/treetest"
)

func TestMain(m *testing.M) { treetest.Main(m) }

func mirrorOf(t *testing.T, from string) *Mirror {
	dir := t.TempDir()
	m := New(from, treetest.Must(os.MkdirTemp(dir, "")), filepath.Join(dir, "aside"), nil)
	treetest.Must(m.Sync(t.Context()))
	return m
}

func TestAMirrorComesBackWhateverHappensToItAndItsOriginal(t *testing.T) {
	treetest.Seeded(t, 30, func(r *rapid.T) {
		from := t.TempDir()
		treetest.Sh(r, from, treetest.RandomScript(r, "tree", 5))
		m := mirrorOf(t, from)
		for range 2 {
			original := treetest.Picture(from)
			treetest.SameTree(r, "the copy", treetest.Picture(m.To), original)
			treetest.Sh(r, m.To, treetest.RandomScript(r, "setup", 0))
			treetest.SameTree(r, "the original", treetest.Picture(from), original)

			treetest.Check(r, m.Snapshot(t.Context()))
			want := treetest.Picture(m.To)
			for range rapid.IntRange(0, 2).Draw(r, "uses") {
				if rapid.Bool().Draw(r, "all") {
					treetest.Check(r, m.PutAllAside(t.Context()))
					treetest.Sh(r, from, treetest.RandomScript(r, "original", 1))
				} else {
					treetest.Sh(r, from, treetest.RandomScript(r, "original", 1))
					treetest.Check(r, m.PutAside(t.Context()))
				}
				treetest.Sh(r, m.To, treetest.RandomScript(r, "copy", 1))
				_, err := m.Restore(t.Context(), Restoring{})
				treetest.Check(r, err)
				treetest.SameTree(r, "the snapshot", treetest.Picture(m.To), want)
			}
			treetest.Must(m.Sync(t.Context()))
		}
		treetest.SameTree(r, "the copy", treetest.Picture(m.To), treetest.Picture(from))
	})
}

func TestKeptFoldersBecomePartOfTheState(t *testing.T) {
	from := t.TempDir()
	treetest.Sh(t, from, "mkdir build; echo configured >build/cache")
	m := mirrorOf(t, from)
	treetest.Sh(t, m.To, "mkdir target other; echo a >target/a; touch target/b other/c; echo built >build/cache; echo o >build/o")
	treetest.Must(m.Restore(t.Context(), Restoring{Keep: func(path string, _ bool) bool { return filepath.Base(path) != "other" }}))
	treetest.Check(t, m.PutAside(t.Context()))
	treetest.Sh(t, m.To, "echo x >target/b; touch target/new; rm -r build")
	treetest.Must(m.Restore(t.Context(), Restoring{}))
	if got := treetest.Sh(t, m.To, "grep '' */*"); got != "build/cache:built\nbuild/o:o\ntarget/a:a\n" {
		t.Errorf("the copy holds %q", got)
	}
}

func TestOnlyGeneratedFilesAreRepointed(t *testing.T) {
	from := t.TempDir()
	treetest.Sh(t, from, `echo build >.gitignore; mkdir build; echo "cc -I$PWD/a $PWD-other /x$PWD" | tee notes >build/flags`)
	m := mirrorOf(t, from)
	want := "cc -I" + from + "/a " + from + "-other /x" + from + "\ncc -I" + m.To + "/a " + from + "-other /x" + from + "\n"
	if got := treetest.Sh(t, m.To, "cat notes build/flags"); got != want || !m.Repointed() {
		t.Errorf("the copy holds %q", got)
	}
}
