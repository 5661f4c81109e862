//go:build unix

package copies

import (
	"context"
	"errors"
	"path/filepath"
	"testing"

	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/internal/treetest"
)

func TestWorkInACopyNeverReachesTheOriginal(t *testing.T) {
	const setup = `git init -q lib; (cd lib; echo l >l; commit)
		git init -q main; cd main; mkdir sub deps; echo deps/ >.gitignore; echo one >sub/a; echo d >deps/d
		git submodule -q add ../lib lib; commit
		git worktree add -q ../linked; git -C ../linked submodule -q update --init
		git clone -q --bare . ../bare; git -C ../bare worktree add -q ../of-bare
		git config core.worktree "$PWD"
		for tree in main linked of-bare; do
			cd ../$tree; mkdir -p deps; echo d >deps/d; echo dirty >>sub/a
			ln -s "$PWD/sub/a" absolute; ln -s "../$tree/sub/a" roundabout; ln -s ../lib/l outside
		done`
	const task = `cd "$(git rev-parse --show-toplevel)"; grep -q dirty sub/a; grep -q d deps/d; grep -q l outside
		test "$(git status --porcelain -uno)" = " M sub/a"; test $(git worktree list | wc -l) = 1
		echo x >>absolute; echo x >>roundabout; echo x >>deps/d; test $(grep -c x sub/a) = 2
		if [ -f lib/l ]; then (cd lib; echo x >>l; commit); fi
		commit; git tag t; git config a.b c; git worktree prune; git gc -q --prune=now`
	const listing = "find . -printf '%p %s %C@\n'"
	for _, from := range []string{"main", "main/sub", "linked", "of-bare"} {
		t.Run(from, func(t *testing.T) {
			t.Parallel()
			all := t.TempDir()
			treetest.Sh(t, all, setup)
			before := treetest.Sh(t, all, listing)
			working := get(t, filepath.Join(all, from))
			if (from == "main/sub") != (filepath.Base(working.Dir) == "sub") {
				t.Errorf("the folder to work in is %s", working.Dir)
			}
			for range 2 {
				treetest.Sh(t, working.Dir, task)
				treetest.Check(t, working.Reset(t.Context()))
			}
			treetest.Check(t, working.pool.Close())
			if treetest.Sh(t, all, listing) != before {
				t.Error("the original changed")
			}
			treetest.Sh(t, all, "test ! -e "+working.To)
		})
	}
}

func TestCopyLeavesOut(t *testing.T) {
	top := t.TempDir()
	treetest.Sh(t, top, "git init -q; echo '*' >.gitignore; mkdir -p work/store; cd work; touch a store/db; mkfifo pipe")
	from := filepath.Join(top, "work")
	t.Setenv("TMPDIR", from)
	working := get(t, from, filepath.Join(from, "store"))
	if got := treetest.Sh(t, working.Dir, "ls -A; basename $PWD"); got != "a\nwork\n" {
		t.Errorf("the copy holds %q", got)
	}
}

func TestTrackingInACopyOfALargeRepository(t *testing.T) {
	from := t.TempDir()
	treetest.Sh(t, from, treetest.Ballast+"git init -q; mkdir sub; echo one >sub/a; echo two >sub/b; commit; git repack -qad")
	treetest.Settle(t, from)
	treetest.Sh(t, from, "cp -p sub/b was; echo TWO >sub/b; touch -r was sub/b; rm was")
	working := get(t, filepath.Join(from, "sub"))
	var set *changes.Set
	for range 2 {
		// diff-files trusts the stamps in the index, and reads no file.
		if got := treetest.Sh(t, working.Dir, "git fsck --no-progress; git diff-files --name-only"); got != "sub/b\n" {
			t.Errorf("git doubts %.100q", got)
		}
		tracker := working.NewTracker(working.Dir, changes.Options{})
		treetest.Check(t, tracker.Begin(t.Context()))
		treetest.Sh(t, working.Dir, "echo x >>a; echo x >>b; commit")
		set = treetest.Must(tracker.Changes(t.Context()))
		treetest.Check(t, tracker.Close())
		treetest.Check(t, working.Reset(t.Context()))
	}
	treetest.GitApply(t, set.Patch, from)
	if got := treetest.Sh(t, from, "cat sub/a sub/b"); got != "one\nx\nTWO\nx\n" {
		t.Errorf("the patch gave %q", got)
	}
}

func TestMain(m *testing.M) { treetest.Main(m) }

func get(t testing.TB, dir string, exclude ...string) *Copy {
	pool := NewPool(dir, Options{Exclude: exclude})
	t.Cleanup(func() { treetest.Check(t, pool.Close()) })
	return treetest.Must(pool.Get(t.Context()))
}

func TestPreparedCopiesAreReused(t *testing.T) {
	from, temp := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temp)
	treetest.Sh(t, from, "echo one >a")
	var failure error
	prepared := 0
	pool := NewPool(from, Options{Prepare: func(_ context.Context, c *Copy) error {
		prepared++
		treetest.Sh(t, c.Dir, "echo installed >dependency")
		return failure
	}})
	first := treetest.Must(pool.Get(t.Context()))
	treetest.Sh(t, first.Dir, "rm a; echo x >dependency; touch new")
	first.Release()
	again := treetest.Must(pool.Get(t.Context()))
	if got := treetest.Sh(t, again.Dir, "cat *"); again != first || prepared != 1 || got != "one\ninstalled\n" {
		t.Errorf("prepared %d times, and the copy holds %q", prepared, got)
	}
	failure = errors.New("no network")
	for range 2 {
		if _, err := pool.Get(t.Context()); !errors.Is(err, failure) || prepared != 2 {
			t.Errorf("prepared %d times, and got %v", prepared, err)
		}
		again.Release()
	}
	treetest.Check(t, pool.Close())
	if left := treetest.Sh(t, temp, "ls -A"); left != "" {
		t.Errorf("the pool left %q", left)
	}
}
