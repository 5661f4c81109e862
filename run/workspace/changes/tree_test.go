//go:build unix

package changes

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/errand/errand/run/workspace/internal/treetest"
)

// asGitSees drops folders, and all of a mode but the owner's right to execute.
func asGitSees(tree map[string]string) map[string]string {
	files := map[string]string{}
	for name, state := range tree {
		if mode, content, _ := strings.Cut(state, " "); !strings.ContainsAny(mode[:len(mode)-9], "dp") {
			files[name] = fmt.Sprintf("link=%t x=%t %s", mode[0] == 'L', mode[len(mode)-7] == 'x', content)
		}
	}
	return files
}

// track returns what the script changes, after a trip through Encode and Decode.
func track(t treetest.Failer, dir string, options Options, script string) *Set {
	t.Helper()
	tracker := NewTracker(dir, options)
	treetest.Check(t, tracker.Begin(context.Background()))
	treetest.Sh(t, dir, script)
	set, err := tracker.Changes(context.Background())
	treetest.Check(t, err)
	treetest.Check(t, tracker.Close())
	var stored bytes.Buffer
	treetest.Check(t, set.Encode(&stored, ""))
	return treetest.Must(Decode(&stored, ""))
}

func summary(set *Set) string {
	var items []string
	for _, change := range set.List() {
		items = append(items, fmt.Sprintf("%c:%s+%d-%d", change.Action[0], change.Path, change.AddedLines, change.RemovedLines))
	}
	return strings.Join(items, " ")
}

func revert(t treetest.Failer, set *Set, dir string) {
	t.Helper()
	if conflicts := set.Conflicts(dir); conflicts != nil {
		t.Fatalf("conflicts in an untouched tree: %q", conflicts)
	}
	treetest.Check(t, set.Revert(dir))
}

func TestMain(m *testing.M) { treetest.Main(m) }
