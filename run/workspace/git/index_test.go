//go:build unix

package git

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/errand/errand/run/workspace/internal/treetest"
)

func FuzzParseIndex(f *testing.F) {
	dir := f.TempDir()
	for _, version := range []string{"2", "4"} {
		treetest.Sh(f, dir, "git init -q; mkdir -p s; touch a s/b s/c; git add -A; git update-index --index-version "+version)
		if read := ReadIndex(filepath.Join(dir, ".git")); !slices.ContainsFunc(read.Entries, func(e IndexEntry) bool { return e.Path == "s/c" }) {
			f.Errorf("version %s gave %v", version, read.Entries)
		}
		f.Add(ReadFile(filepath.Join(dir, ".git/index")))
	}
	f.Fuzz(func(_ *testing.T, data string) {
		entries, extensions, _ := parseIndex(data, 20, nil)
		(&Index{HashBytes: 20, extensions: extensions}).cachedTree()
		IndexRange{Entries: entries}.Below("s/").File("b")
	})
}
