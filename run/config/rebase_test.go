package config

import (
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"pgregory.net/rapid"
)

func TestRebasedGlobsProtectTheSameFiles(t *testing.T) {
	covers := func(glob, path string) bool {
		glob = strings.TrimPrefix(glob, "/")
		return doublestar.MatchUnvalidated(glob, path) || doublestar.MatchUnvalidated(glob+"/**", path)
	}
	rapid.Check(t, func(t *rapid.T) {
		path := func(label string, least int, parts ...string) string {
			return strings.Join(rapid.SliceOfN(rapid.SampledFrom(parts), least, 3).Draw(t, label), "/")
		}
		glob, folder, file := path("glob", 2, "a", "b", "*", "**", "{a/b,c}"), path("folder", 1, "a", "b", "c"), path("file", 1, "a", "b", "c")
		values := map[string]any{"protect": glob}
		rebase(values, "/top", "/top/"+folder)
		got := slices.ContainsFunc(list(values["protect"]), func(rebased any) bool { return covers(rebased.(string), file) })
		want := false
		for name := folder + "/" + file + "/"; name != ""; name = name[:strings.LastIndexByte(name[:len(name)-1], '/')+1] {
			want = want || slices.ContainsFunc(alternatives(glob), func(plain string) bool { return covers(plain, strings.TrimSuffix(name, "/")) })
		}
		if got != want {
			t.Fatalf("%v covers the file: %v", values, got)
		}
	})
}
