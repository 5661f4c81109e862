//go:build unix

package copies

import (
	"context"
	"strings"
	"testing"

	"github.com/errand/errand/run/workspace/internal/treetest"
)

const gitState = "git for-each-ref; git symbolic-ref -q HEAD || git rev-parse HEAD; git ls-files --stage; git fsck --no-dangling --no-progress 2>/dev/null"

func repository(t *testing.T) string {
	dir := t.TempDir()
	treetest.Sh(t, dir, "git init -q; echo one >a; echo two >b; commit; git branch old; git branch side; git pack-refs --all")
	return dir
}

func TestGitStateIsCarriedToTheOriginal(t *testing.T) {
	for name, script := range map[string]string{
		"commit":    "echo x >>a; git rm -q b; commit; git tag -am note v1; git gc -q",
		"branches":  "git branch -qD old; git checkout -qb old/new; echo x >c; commit",
		"staged":    "echo x >>a; mkdir d; echo y >'d/with space'; chmod +x b; git add -A",
		"detached":  "git checkout -q --detach; echo x >>a; commit",
		"stash":     "echo x >>a; git stash -q",
		"conflicts": "echo x >a; commit; git checkout -q side; echo y >a; commit; ! git merge -q main",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			from := repository(t)
			working := get(t, from)
			treetest.Sh(t, working.Dir, script)
			want := treetest.Sh(t, working.Dir, gitState)
			treetest.Sh(t, working.Dir, `printf '#!/bin/sh\ntouch `+from+`/ran' >.git/hooks/reference-transaction; chmod +x .git/hooks/*
				git config core.fsmonitor "$PWD/.git/hooks/reference-transaction"`)
			treetest.Check(t, working.CarryGit(t.Context(), func([]string) {}))
			treetest.Check(t, working.pool.Close())
			if got := treetest.Sh(t, from, "test ! -e ran; "+gitState); got != want {
				t.Errorf("the original has\n%s\nand the copy had\n%s", got, want)
			}
		})
	}
}

func TestWhatMovedInTheOriginalStays(t *testing.T) {
	from := repository(t)
	working := get(t, from)
	treetest.Sh(t, working.Dir, "echo x >>a; commit; git branch new")
	treetest.Sh(t, from, "echo mine >>b; commit")
	want := treetest.Sh(t, from, "git rev-parse main") + treetest.Sh(t, working.Dir, "git rev-parse new")
	if err := working.CarryGit(t.Context(), func([]string) {}); err == nil || !strings.Contains(err.Error(), "refs/heads/main") {
		t.Errorf("got %v", err)
	}
	if got := treetest.Sh(t, from, "git rev-parse main new; git status --porcelain"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCarryingNothingNeedsNoGit(t *testing.T) {
	working := get(t, repository(t))
	treetest.Sh(t, working.Dir, "echo x >>a; touch b; git status; git pack-refs --all")
	ended, cancel := context.WithCancel(t.Context())
	cancel() // No process can start under this context.
	treetest.Check(t, working.CarryGit(ended, func([]string) {}))
}
