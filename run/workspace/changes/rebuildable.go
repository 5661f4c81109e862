package changes

import (
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/text"
)

// Ignored files are kept for undo, except for what a build or an install makes again. That is most of an ignored tree.

// alwaysRebuilt reports a folder whose name is proof enough.
func alwaysRebuilt(name string) bool {
	switch name {
	case "node_modules", "bower_components", ".pnpm-store", ".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache", ".angular",
		"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".nox", ".venv", ".eggs", "site-packages", ".pixi",
		".gradle", ".stack-work", "dist-newstyle", ".zig-cache", ".dart_tool", "Pods", "DerivedData", ".ccache":
		return true
	}
	return strings.HasSuffix(name, ".egg-info")
}

// rebuiltMarkers are files by which a folder of any name says that it is a cache or an installed environment.
var rebuiltMarkers = []string{"CACHEDIR.TAG", "pyvenv.cfg", "conda-meta"}

// buildFilesFor returns the files, or their endings, beside which a folder of this name is a build's.
func buildFilesFor(name string) []string {
	switch name {
	case "target":
		return []string{"Cargo.toml", "pom.xml", "build.sbt", "project.clj"}
	case "build", "dist":
		return []string{"package.json", "pyproject.toml", "setup.py", ".gradle", ".gradle.kts", "CMakeLists.txt", "meson.build", "pubspec.yaml"}
	case "vendor":
		return []string{"go.mod", "composer.json", "Gemfile"}
	case "bin", "obj":
		return []string{".csproj", ".fsproj"}
	case "deps", "_build":
		return []string{"mix.exs", "rebar.config", "dune-project"}
	case ".build":
		return []string{"Package.swift"}
	}
	return nil
}

// rebuildable reports whether an ignored entry need not be kept.
func (s *scanner) rebuildable(p place) bool {
	if p.in.rebuildable {
		return true
	}
	if !p.Mode.IsDir() {
		return slices.Contains([]string{".pyc", ".o", ".class", ".tsbuildinfo"}, path.Ext(p.Name))
	}
	for _, ending := range buildFilesFor(p.Name) {
		for i := range p.in.entries {
			if strings.HasSuffix(p.in.entries[i].Name, ending) {
				return !isSmall(s.abs(p.path())) // Such a name is only a guess, and a small folder costs little to keep.
			}
		}
	}
	return alwaysRebuilt(p.Name) || strings.HasSuffix(p.path(), ".terraform/providers") ||
		slices.ContainsFunc(rebuiltMarkers, func(name string) bool { return files.Exists(s.abs(p.path() + "/" + name)) })
}

// A folder within both of these is kept even if it looks like a build's.
const (
	maxSmallEntries = 200
	maxSmallBytes   = 4 << 20
)

func isSmall(dir string) bool {
	var entries, size int64
	return filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if entries, size = entries+1, size+info.Size(); entries > maxSmallEntries || size > maxSmallBytes || slices.Contains(rebuiltMarkers, entry.Name()) {
			return fs.ErrExist
		}
		return nil
	}) == nil
}

// warnOfRemovedBuilds names the folders that are gone and were not kept, because they looked like a build's.
func (c *comparison) warnOfRemovedBuilds() {
	var gone []string
	for _, p := range c.departed {
		moved := func(m move) bool { return m.from == p.path() }
		if c.keepIgnored && p.Mode.IsDir() && !p.kept && buildFilesFor(p.Name) != nil && !slices.ContainsFunc(c.set.moves, moved) {
			gone = append(gone, p.path())
		}
	}
	if gone != nil {
		c.set.Warnings = append(c.set.Warnings, "removed, and not kept for undo because a build should make it again: "+text.List(gone, 5))
	}
}
