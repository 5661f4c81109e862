package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
)

const separator = string(filepath.Separator)

// Paths is a list of absolute paths, each of which stands for all that is in it too.
type Paths []string

// Holder returns the first of ps that is path or holds it, or "".
func (ps Paths) Holder(path string) string {
	for _, dir := range ps {
		if files.Within(dir, path) {
			return dir
		}
	}
	return ""
}

// Hold reports whether one of ps is path or holds it.
func (ps Paths) Hold(path string) bool { return ps.Holder(path) != "" }

// Within returns those of ps that are dir or lie in it.
func (ps Paths) Within(dir string) Paths {
	return slices.DeleteFunc(slices.Clone(ps), func(path string) bool { return !files.Within(dir, path) })
}

// Abs returns the absolute form of a path that may start with ~, or at the workspace.
func (p *Policy) Abs(path string) string {
	if rest, ok := strings.CutPrefix(path+"/", "~/"); ok && p.Home != "" {
		path = filepath.Join(p.Home, rest)
	}
	if !filepath.IsAbs(path) {
		return filepath.Join(p.Dir, path)
	}
	path = filepath.Clean(path)
	if rel, inside := files.Below(p.given, path); inside && p.given != p.Dir {
		return filepath.Join(p.Dir, rel)
	}
	return path
}

// ResolveAll returns the paths in absolute form and without symbolic links.
func (p *Policy) ResolveAll(list []string) (resolved Paths) {
	for _, path := range list {
		if path != "" {
			resolved = append(resolved, files.Real(p.Abs(path)))
		}
	}
	return resolved
}

// gitFolder returns the first .git on the way to path, or "".
func gitFolder(path string) string {
	for start, end := 0, 0; start < len(path); start = end + 1 {
		name, _, _ := strings.Cut(path[start:], separator)
		end = start + len(name)
		if strings.EqualFold(name, ".git") {
			return path[:end]
		}
	}
	return ""
}
