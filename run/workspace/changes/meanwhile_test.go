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
		act := func(script string) {
			done := treetest.Must(tracker.Act(context.Background()))
			treetest.Sh(t, dir, script)
			done()
			time.Sleep(20 * time.Millisecond) // Older kernels give files coarse times.
		}
		act("mkdir -p made/below; mv wide/3 wide/moved; mkdir wide/3")
		if !watched {
			tracker.base.watcher.Close()
			tracker.base.record.activity.watch.latest.each(func(f *folder, _ *entry) {
				tracker.base.watcher.Add(filepath.Join(dir, f.path))
			})
		}
		act("true")
		treetest.Sh(t, dir, "rm wide/99/file; for f in wide/98/file made/below/note wide/3/note; do echo theirs >$f; done; sleep 0.02")
		act("echo lost >wide/98/file; rm made/below/note wide/3/note")
		set := treetest.Must(tracker.Changes(context.Background()))
		treetest.Check(t, set.Revert(dir))
		treetest.Check(t, tracker.Close())
		got := treetest.Sh(t, dir, "cat wide/98/file made/below/note wide/3/note wide/3/file; ls wide/99")
		if want := "theirs\ntheirs\ntheirs\nold\n"; got != want {
			t.Errorf("watched=%t: got %q, want %q", watched, got, want)
		}
	}
}
