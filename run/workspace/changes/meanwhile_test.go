//go:build unix

package changes

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/errand/errand/run/workspace/internal/treetest"
)

func act(t *testing.T, tracker *Tracker, script string) {
	done := treetest.Must(tracker.Act(context.Background()))
	treetest.Sh(t, tracker.dir, script)
	done()
	time.Sleep(20 * time.Millisecond) // Older kernels give files coarse times.
}

func TestFoldersThatOthersMoveAndFilesThatTheyRemove(t *testing.T) {
	t.Parallel()
	const show = `grep -r . . | sort | tr '\n' ' '`
	for _, c := range []struct{ theirs, then, changes, undone string }{
		{"mv src lib", "true", "m:a+1-0", "./a:a ./lib/f:f ./lib/sub/g:g "},
		{"mv src lib", "", "m:a+1-0", "./a:a ./lib/f:f ./lib/sub/g:g "},
		{"mv src lib", "echo run >lib/f; rm lib/sub/g", "m:a+1-0 a:lib/f+1-0", "./a:a ./lib/f:f ./lib/sub/g:g "},
		{"mkdir new", "mv src new/", "m:a+1-0 a:new/src/f+1-0 a:new/src/sub/g+1-0 d:src/f+0-1 d:src/sub/g+0-1", "./a:a ./src/f:f ./src/sub/g:g "},
		{"rm src/f", "echo run >src/f", "m:a+1-0 m:src/f+1-1", "./a:a ./src/sub/g:g "},
	} {
		dir := t.TempDir()
		treetest.Sh(t, dir, "mkdir -p src/sub; echo a >a; echo f >src/f; echo g >src/sub/g; sleep 0.02")
		tracker := NewTracker(dir, Options{ForUndo: true, Record: t.TempDir(), Owner: "me"})
		act(t, tracker, "echo run >>a")
		treetest.Sh(t, dir, c.theirs+"; sleep 0.02")
		if c.then != "" {
			act(t, tracker, c.then)
		}
		set := treetest.Must(tracker.Changes(context.Background()))
		treetest.Check(t, set.Revert(dir))
		treetest.Check(t, tracker.Close())
		if changes, undone := summary(set), treetest.Sh(t, dir, show); changes != c.changes || undone != c.undone {
			t.Errorf("%+v: the changes are %q, and undo leaves %q", c, changes, undone)
		}
	}
}

func TestWhatOthersDoInAShortPauseSurvivesALargeTreesUndo(t *testing.T) {
	t.Parallel()
	for _, watched := range []bool{true, false} {
		dir := t.TempDir()
		for i := range 600 {
			folder := filepath.Join(dir, fmt.Sprint("wide/", i))
			treetest.Check(t, os.MkdirAll(folder, 0o755))
			treetest.Check(t, os.WriteFile(folder+"/file", []byte("old\n"), 0o644))
		}
		tracker := NewTracker(dir, Options{ForUndo: true, Record: t.TempDir(), Owner: "me"})
		act(t, tracker, "mkdir -p made/below; mv wide/3 wide/moved; mkdir wide/3")
		if !watched {
			tracker.base.watcher.Close()
			tracker.base.record.activity.watch.latest.each(func(f *folder, _ *entry) {
				tracker.base.watcher.Add(filepath.Join(dir, f.path))
			})
		}
		act(t, tracker, "true")
		treetest.Sh(t, dir, "rm wide/99/file; for f in wide/98/file made/below/note wide/3/note; do echo theirs >$f; done; sleep 0.02")
		act(t, tracker, "echo lost >wide/98/file; rm made/below/note wide/3/note")
		set := treetest.Must(tracker.Changes(context.Background()))
		treetest.Check(t, set.Revert(dir))
		treetest.Check(t, tracker.Close())
		got := treetest.Sh(t, dir, "cat wide/98/file made/below/note wide/3/note wide/3/file; ls wide/99")
		if want := "theirs\ntheirs\ntheirs\nold\n"; got != want {
			t.Errorf("watched=%t: got %q, want %q", watched, got, want)
		}
	}
}
