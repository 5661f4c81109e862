//go:build unix

package changes

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/errand/errand/run/workspace/internal/treetest"
)

func TestRevertAndPatchOnRandomTrees(t *testing.T) {
	scratch := t.TempDir()
	treetest.Seeded(t, 60, func(t *rapid.T) {
		dir := treetest.Must(os.MkdirTemp(scratch, ""))
		defer os.RemoveAll(dir)
		treetest.Sh(t, dir, treetest.RandomScript(t, "tree", 6))
		during := ""
		if kind := rapid.IntRange(0, 9).Draw(t, "repository"); kind > 3 {
			if kind == 5 {
				treetest.Sh(t, dir, treetest.Ballast)
			}
			treetest.Sh(t, dir, "git init -q; commit; git repack -qad\n"+treetest.RandomScript(t, "dirt", 0))
			if kind == 5 {
				treetest.Settle(t, dir)
			}
			during = rapid.SampledFrom([]string{"", "commit", "git stash -qu", "git reset -q --hard", "commit; git gc -q --prune=now"}).Draw(t, "git")
		}
		before := treetest.Picture(dir)
		set := track(t, dir, Options{}, treetest.RandomScript(t, "run", 1)+during+"\ntrue")
		after := treetest.Picture(dir)
		revert(t, set, dir)
		treetest.SameTree(t, "reverted", treetest.Picture(dir), before)
		if conflicts := set.ApplyConflicts(dir); conflicts != nil {
			t.Fatalf("conflicts in the reverted tree: %q", conflicts)
		}
		treetest.Check(t, set.Apply(dir))
		treetest.SameTree(t, "applied", treetest.Picture(dir), after)
		both := track(t, dir, Options{}, treetest.RandomScript(t, "second run", 1)).Following(set)
		last := treetest.Picture(dir)
		revert(t, both, dir)
		treetest.SameTree(t, "both reverted", treetest.Picture(dir), before)
		treetest.Check(t, both.Apply(dir))
		treetest.SameTree(t, "both applied", treetest.Picture(dir), last)
		revert(t, both, dir)
		// No patch can say that an empty folder goes, so git cannot put a file in place of a folder that holds one.
		treetest.Sh(t, dir, "find . -mindepth 1 -type d -empty -not -path './.git/*' -delete")
		treetest.GitApply(t, set.Patch, dir)
		treetest.SameTree(t, "patched", asGitSees(treetest.Picture(dir)), asGitSees(after))
	})
}

func TestDiffIsMinimalAndRebuildsTheText(t *testing.T) {
	treetest.Seeded(t, 500, func(t *rapid.T) {
		lines := rapid.SliceOfN(rapid.SampledFrom([]string{"a\n", "a\n", "a\n", "b\n", "c\n", "d\n", "e\n"}), 0, 60)
		old, now := lines.Draw(t, "old"), lines.Draw(t, "new")
		diff := rebuilds(t, old, now)
		common := make([]int, len(now)+1)
		for _, line := range old {
			previous := slices.Clone(common)
			for j := range now {
				if common[j+1] = max(common[j], previous[j+1]); line == now[j] {
					common[j+1] = previous[j] + 1
				}
			}
		}
		if kept := common[len(now)]; diff.Added != len(now)-kept || diff.Removed != len(old)-kept {
			t.Fatalf("+%d -%d, but %d lines can stay", diff.Added, diff.Removed, kept)
		}
	})
}

func rebuilds(t treetest.Failer, old, now []string) *Diff {
	diff := Compare(strings.Join(old, ""), strings.Join(now, ""))
	var rebuilt []string
	at := 0
	for hunk := range diff.Hunks() {
		rebuilt = append(rebuilt, old[at:hunk.OldSkipped]...)
		for _, line := range hunk.Lines {
			if line.Op != '-' {
				rebuilt = append(rebuilt, line.Text)
			}
		}
		at = hunk.OldSkipped + hunk.OldLines
	}
	if rebuilt = append(rebuilt, old[at:]...); !slices.Equal(rebuilt, now) {
		t.Fatalf("the hunks give %.300q, want %.300q", strings.Join(rebuilt, ""), strings.Join(now, ""))
	}
	return diff
}

func TestDiffOfWidelyDifferentTexts(t *testing.T) {
	var old, thinned, shuffled []string
	for i := range 200_000 {
		old = append(old, fmt.Sprintln(i%1000))
		shuffled = append(shuffled, fmt.Sprintln(i*i%997))
		if i%50 != 0 || i%1000 == 0 && i%3 == 0 {
			thinned = append(thinned, old[i])
		}
	}
	if diff := rebuilds(t, old, thinned); diff.Added != 0 || diff.Removed != len(old)-len(thinned) {
		t.Errorf("scattered removals count as +%d -%d", diff.Added, diff.Removed)
	}
	rebuilds(t, old, shuffled)
	rebuilds(t, shuffled[:3000], old)
}
