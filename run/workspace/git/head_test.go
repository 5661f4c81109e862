//go:build unix

package git

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand/errand/run/workspace/internal/treetest"
)

func TestNothingStaged(t *testing.T) {
	const history = `for i in 1 2 3; do echo $i >a; echo $i >f$i; commit; done; git branch later; git reset -q --hard HEAD~1;`
	for script, want := range map[string]bool{
		"true":                             true,
		"git checkout -q --detach":         true,
		"git pack-refs --all":              true,
		"git repack -qad --window=0":       true,
		"echo x >>a":                       true,
		"echo x >>a; git add a":            false,
		"git reset -q --soft HEAD~1":       false,
		"git merge -q --squash later":      false,
		"git cherry-pick -n later":         false,
		"git checkout -q --orphan other":   false,
		"git rm -q a; git write-tree":      false,
		"git gc -q; git reset --soft @~1":  false,
		"git update-ref HEAD later":        false,
		"rm -rf .git/objects/??; git init": false,
	} {
		for _, format := range []string{"sha1", "sha256"} {
			dir := t.TempDir()
			treetest.Sh(t, dir, "git init -q --object-format="+format+";"+history+script)
			repository := At(dir)
			if got := repository.NothingStaged(new(ReadIndex(repository.Dir))); got != want {
				t.Errorf("after %q with %s: got %v", script, format, got)
			}
		}
	}
}

func FuzzPack(f *testing.F) {
	dir := f.TempDir()
	treetest.Sh(f, dir, "git init -q; touch a; commit; git repack -qad; cp .git/objects/pack/*.idx idx; cp .git/objects/pack/*.pack pack")
	f.Add(ReadFile(filepath.Join(dir, "idx")), ReadFile(filepath.Join(dir, "pack")))
	f.Fuzz(func(t *testing.T, index, pack string) {
		offset := offsetInPack(strings.NewReader(index), readAt(strings.NewReader(index), int64(packIDsAt), 20))
		if start := packedCommitAt(strings.NewReader(pack), offset); offset < 0 || len(start) > 128 {
			t.Errorf("read %d bytes at %d", len(start), offset)
		}
	})
}
