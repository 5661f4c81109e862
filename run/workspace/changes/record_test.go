//go:build unix

package changes

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"

	"github.com/errand/errand/run/workspace/internal/treetest"
)

// trackForUndo returns what the script changes, as a later process would find it after a kill and then read it from the store.
func trackForUndo(t treetest.Failer, dir, record, script string) *Set {
	t.Helper()
	tracker := NewTracker(dir, Options{ForUndo: true, Record: record, Owner: "me"})
	treetest.Check(t, tracker.Begin(context.Background()))
	treetest.Sh(t, dir, script)
	if live := Abandoned(record, dir); live != nil {
		t.Fatalf("a live run was taken for abandoned")
	}
	tracker.Leave()
	treetest.Check(t, tracker.Close())
	found := Abandoned(record, dir)
	if len(found) != 1 || found[0].Owner() != "me" {
		t.Fatalf("found %d records", len(found))
	}
	var stored bytes.Buffer
	treetest.Check(t, treetest.Must(found[0].Changes(context.Background())).Encode(&stored, record+"/large"))
	treetest.Check(t, found[0].Close())
	return treetest.Must(Decode(&stored, record+"/large"))
}

func TestUndoOfIgnoredFilesOnRandomTrees(t *testing.T) {
	t.Parallel()
	scratch := t.TempDir()
	treetest.Seeded(t, 20, func(t *rapid.T) {
		dir, record := treetest.Must(os.MkdirTemp(scratch, "")), treetest.Must(os.MkdirTemp(scratch, ""))
		treetest.Sh(t, dir, `printf 'a\nb/\nwith*\n' >.gitignore; touch marker`+"\n"+treetest.RandomScript(t, "tree", 6))
		before := treetest.Picture(dir)
		set := trackForUndo(t, dir, record, "rm marker\n"+treetest.RandomScript(t, "run", 1))
		for range 2 { // The second time finds it all done.
			revert(t, set, dir)
			treetest.SameTree(t, "reverted", treetest.Picture(dir), before)
		}
	})
}

func TestUndoOfRepositoriesInARepository(t *testing.T) {
	t.Parallel()
	all, record := t.TempDir(), t.TempDir()
	treetest.Sh(t, all, `git init -q lib; (cd lib; echo l >l; commit); git init -q top; cd top; git submodule -q add ../lib; commit
		(cd lib; git checkout -qb unpushed; echo x >>l; commit)`)
	const state = "git for-each-ref; git status --porcelain; git -C lib for-each-ref; git -C lib fsck --no-progress; cat lib/l"
	dir := filepath.Join(all, "top")
	before := treetest.Sh(t, dir, state)
	revert(t, trackForUndo(t, dir, record, "rm -rf .git lib; ln -s ../lib/.git .git"), dir)
	if after := treetest.Sh(t, dir, state); after != before {
		t.Errorf("got\n%s\nwant\n%s", after, before)
	}
	revert(t, trackForUndo(t, dir, record, "echo n >n; git add n; find .git/objects -type f -newer lib/l -exec chmod u+w {} + -exec truncate -s 0 {} +; mv .git moved"), dir)
	if after := treetest.Sh(t, dir, state); after != before {
		t.Errorf("after a move, got\n%s\nwant\n%s", after, before)
	}
	treetest.Sh(t, all, "test $(git -C lib for-each-ref | wc -l) = 1")
}

func TestWhatABuildMakesIsNotKept(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	treetest.Sh(t, dir, `printf 'node_modules\ntarget\nbuild\n' >.gitignore; touch Cargo.toml; mkdir -p node_modules target build env/lib
		echo '*' >env/.gitignore; touch env/pyvenv.cfg env/lib/a node_modules/a target/a build/results; truncate -s 5M build/large
		touch target/CACHEDIR.TAG pyvenv.cfg`)
	set := trackForUndo(t, dir, t.TempDir(), "rm */a env/lib/a build/results")
	if got := set.Reverts(); len(got) != 1 || got[0].Path != "build/results" {
		t.Errorf("a revert takes back %v", got)
	}
}

func TestLookingAtARepositoryIsNoChange(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	treetest.Sh(t, dir, "git init -q; echo __pycache__ >.gitignore; echo one >a; commit")
	set := trackForUndo(t, dir, t.TempDir(), "touch a; git status; git pack-refs --all; mkdir __pycache__; touch __pycache__/a")
	if set.Undoable() {
		t.Errorf("a revert takes back %v", set.Reverts())
	}
}

func TestAnIgnoredFileThatChangedSinceIsLeft(t *testing.T) {
	t.Parallel()
	dir, aside := t.TempDir(), NewAside(t.TempDir(), "test")
	treetest.Sh(t, dir, "echo '*.db' >.gitignore; echo old >dev.db; echo one >a")
	set := trackForUndo(t, dir, t.TempDir(), "rm dev.db; echo two >a")
	treetest.Sh(t, dir, "echo later >dev.db")
	spared, err := set.Undo(dir, aside)
	if got := treetest.Sh(t, dir, "cat a dev.db; cd "+aside.Dir()+"; cat a dev.db.before"); err != nil || len(spared) != 1 || got != "one\nlater\ntwo\nold\n" {
		t.Errorf("got %q, %q, %v", got, spared, err)
	}
}

func FuzzSavedBaseline(f *testing.F) {
	dir, parent := f.TempDir(), f.TempDir()
	treetest.Sh(f, dir, "git init -q --template=; echo one >a; commit")
	tracker := NewTracker(dir, Options{ForUndo: true, Record: parent})
	treetest.Check(f, tracker.Begin(f.Context()))
	f.Add(treetest.Must(os.ReadFile(filepath.Join(tracker.base.record.dir, baselineName))))
	treetest.Check(f, tracker.Close())
	f.Fuzz(func(t *testing.T, data []byte) {
		b := &baseline{scanner: &scanner{}, record: &record{dir: t.TempDir()}}
		treetest.Check(t, os.WriteFile(filepath.Join(b.record.dir, baselineName), data, 0o600))
		if _, err := b.load(); err == nil {
			treetest.Check(t, b.save(""))
		}
	})
}

func TestADatabaseInUseIsNotHalfReverted(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	treetest.Sh(t, dir, "printf 'data\n*.db*\n' >.gitignore; mkdir data; for f in data/a data/b data/c x.db y.db; do echo old >$f; done")
	set := trackForUndo(t, dir, t.TempDir(), "rm data/c; for f in data/a data/b x.db x.db-wal y.db y.db-wal; do echo the-run >$f; done")
	treetest.Sh(t, dir, "echo later | tee data/a x.db")
	revert(t, set, dir)
	if got := treetest.Sh(t, dir, "cat data/* *.db* | xargs"); got != "later the-run old later the-run old\n" {
		t.Errorf("got %q", got)
	}
}
