package changes

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// globs name files that are tracked even if ignored.
type globs []string

// cover reports whether a glob names the file or a folder above it. A glob with no slash names it at any depth.
func (g globs) cover(file string) bool {
	for ; file != ""; file = parent(file) {
		for _, glob := range g {
			if doublestar.MatchUnvalidated(glob, file) || doublestar.MatchUnvalidated(glob, path.Base(file)) {
				return true
			}
		}
	}
	return false
}

// reachInto reports whether an ignored folder has to be read for the globs' sake.
func (g globs) reachInto(folder string) bool {
	// Running the tests in a protected folder writes these, and that must not count as changing them.
	if name := path.Base(folder); name == "__pycache__" || name == ".pytest_cache" {
		return slices.ContainsFunc(g, func(glob string) bool { return strings.Contains(glob, name) })
	}
	return g.cover(folder) || slices.ContainsFunc(g, func(glob string) bool { return leadsInto(glob, folder) })
}

func leadsInto(glob, folder string) bool {
	for name := range strings.SplitSeq(folder, "/") {
		first, rest, deeper := strings.Cut(glob, "/")
		if deeper && (first == "**" || strings.Count(first, "{") > strings.Count(first, "}")) {
			return true
		}
		if !deeper || !doublestar.MatchUnvalidated(first, name) {
			return false
		}
		glob = rest
	}
	return true
}
