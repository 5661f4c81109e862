//go:build unix

package changes

import (
	"path/filepath"
	"testing"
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
			sh(t, all, setup)
			before := sh(t, all, listing)
			to := filepath.Join(t.TempDir(), "copy")
			working := must(Copy(t.Context(), filepath.Join(all, from), to))
			if (from == "main/sub") != (filepath.Base(working.Dir) == "sub") {
				t.Errorf("the folder to work in is %s", working.Dir)
			}
			for range 2 {
				sh(t, working.Dir, task)
				check(t, working.Reset(t.Context()))
			}
			check(t, working.Remove())
			if sh(t, all, listing) != before {
				t.Error("the original changed")
			}
			sh(t, all, "test ! -e "+to)
		})
	}
}

func TestCopyLeavesOut(t *testing.T) {
	top := t.TempDir()
	sh(t, top, "git init -q; echo '*' >.gitignore; mkdir -p work/store; cd work; touch a store/db; mkfifo pipe")
	from := filepath.Join(top, "work")
	working := must(Copy(t.Context(), from, filepath.Join(from, "copy"), filepath.Join(from, "store")))
	if got := sh(t, working.Dir, "ls -A; basename $PWD"); got != "a\ncopy\n" {
		t.Errorf("the copy holds %q", got)
	}
	if _, err := Copy(t.Context(), from, top); err == nil {
		t.Error("copied into a folder that is in use")
	}
}

func TestTrackingInACopyOfALargeRepository(t *testing.T) {
	from := t.TempDir()
	sh(t, from, ballast+"git init -q; mkdir sub; echo one >sub/a; echo two >sub/b; commit; git repack -qad")
	settle(t, from)
	sh(t, from, "cp -p sub/b was; echo TWO >sub/b; touch -r was sub/b; rm was")
	working := must(Copy(t.Context(), filepath.Join(from, "sub"), t.TempDir()))
	var set *Set
	for range 2 {
		// diff-files trusts the stamps in the index, and reads no file.
		if got := sh(t, working.Dir, "git fsck --no-progress; git diff-files --name-only"); got != "sub/b\n" {
			t.Errorf("git doubts %.100q", got)
		}
		tracker := working.NewTracker(working.Dir, Options{})
		check(t, tracker.Begin(t.Context()))
		sh(t, working.Dir, "echo x >>a; echo x >>b; commit")
		set = must(tracker.Changes(t.Context()))
		check(t, tracker.Close())
		check(t, working.Reset(t.Context()))
	}
	apply(t, set, from)
	if got := sh(t, from, "cat sub/a sub/b"); got != "one\nx\nTWO\nx\n" {
		t.Errorf("the patch gave %q", got)
	}
}
