package changes

import (
	"path"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
)

// Ignored files are kept for undo, except for what a build or an install makes again. That is most of an ignored tree.
// A name such as build or vendor is no proof of that.

// alwaysRebuilt reports a folder whose name is proof enough.
func alwaysRebuilt(name string) bool {
	switch name {
	case "node_modules", "bower_components", ".pnpm-store", ".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache", ".angular",
		"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".nox", ".eggs", "site-packages", ".pixi",
		".gradle", ".stack-work", "dist-newstyle", ".zig-cache", ".dart_tool", "Pods", "DerivedData", ".ccache":
		return true
	}
	return strings.HasSuffix(name, ".egg-info")
}

// rebuiltMarkers are files by which a folder of any name says that it is a cache or an installed environment.
var rebuiltMarkers = []string{"CACHEDIR.TAG", "pyvenv.cfg", "conda-meta"}

// rebuildable reports whether an ignored entry need not be kept.
func (s *scanner) rebuildable(p place) bool {
	if p.in.rebuildable {
		return true
	}
	if !p.Mode.IsDir() {
		return slices.Contains([]string{".pyc", ".o", ".class", ".tsbuildinfo"}, path.Ext(p.Name))
	}
	return alwaysRebuilt(p.Name) || strings.HasSuffix(p.path(), ".terraform/providers") ||
		slices.ContainsFunc(rebuiltMarkers, func(name string) bool { return files.Exists(s.abs(p.path() + "/" + name)) })
}

// noteBuilds names the folders that the run made or removed, and that a revert leaves as they are because they are a build's.
func (c *comparison) noteBuilds() {
	if !c.keepIgnored {
		return
	}
	for _, p := range slices.Concat(c.departed, c.hidden) {
		name := p.path()
		handled := slices.Contains(c.set.leftovers, name) ||
			slices.ContainsFunc(c.set.moves, func(m move) bool { return m.from == name || m.to == name })
		// Running a test is enough to make a cache, and that is no run to take back.
		cache := strings.HasSuffix(strings.Trim(p.Name, "_"), "cache")
		if p.Mode.IsDir() && !p.kept && !handled && !cache && !c.periods.byOthers(p, c.begun) && !c.periods.removedByOthers(name) {
			c.set.builds = append(c.set.builds, name)
		}
	}
}
