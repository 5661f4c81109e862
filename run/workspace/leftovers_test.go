//go:build unix

package workspace

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestOnlyTheTempFoldersOfDeadRunsAreSwept(t *testing.T) {
	parent, old := t.TempDir(), time.Now().Add(-time.Hour)
	for _, name := range []string{"errand-1", "errand-2", "errand-3", "errand-notes"} {
		check(t, os.Mkdir(filepath.Join(parent, name), 0o700))
		if name != "errand-3" {
			check(t, os.Chtimes(filepath.Join(parent, name), old, old))
		}
	}
	live, _ := lockFolder(filepath.Join(parent, "errand-2"))
	defer live.Close()
	sweep(parent)
	if left, _ := filepath.Glob(parent + "/*"); len(left) != 3 || exists(filepath.Join(parent, "errand-1")) {
		t.Errorf("left %q", left)
	}
}
