package changes

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestChangesInAFolderThatTheRunClosedAreFoundAndUndone(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	// Without its capabilities, root is bound by modes too. The thread ends with the test.
	runtime.LockOSThread()
	must(unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &new([2]unix.CapUserData)[0]))
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	must(errors.Join(os.MkdirAll(at("d/e"), 0o755), os.WriteFile(at("d/e/f"), []byte("old"), 0o644)))
	tracker := NewTracker(dir, Options{ForUndo: true})
	defer tracker.Close()
	must(tracker.Begin(t.Context()))
	must(errors.Join(os.WriteFile(at("d/e/f"), []byte("newer"), 0o644), os.WriteFile(at("d/added"), nil, 0o644), os.Chmod(at("d/e"), 0), os.Chmod(at("d"), 0)))

	set, err := tracker.Changes(t.Context())
	must(err)
	if conflicts := set.Conflicts(dir); len(set.Files) != 2 || len(set.Warnings)+len(conflicts) > 0 {
		t.Errorf("found %v, with the warnings %q and the conflicts %q", set.List(), set.Warnings, conflicts)
	}
	if info, err := os.Stat(at("d")); err != nil || info.Mode().Perm() != 0 {
		t.Errorf("looking changed the folder to %v, %v", info, err)
	}
	must(set.Revert(dir))
	if text, err := os.ReadFile(at("d/e/f")); string(text) != "old" {
		t.Errorf("the file holds %q, %v", text, err)
	}
	if _, err := os.Stat(at("d/added")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the added file is still there: %v", err)
	}
}
