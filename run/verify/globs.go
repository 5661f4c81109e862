package verify

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/schemas"
)

// Globs are the paths that a flag names.
type Globs struct {
	// Globs are as the caller wrote them.
	Globs []string
	// Patterns match whole paths from the workspace's root. Each glob has two: one for itself, and one for what is below it.
	Patterns []string
}

// ReadGlobs reads a flag's globs for the workspace dir. As in .gitignore, a glob with no slash
// applies at any depth, and a folder covers what is in it.
func ReadGlobs(flag string, globs []string, dir string) (Globs, error) {
	found := Globs{Globs: globs}
	for _, glob := range globs {
		pattern := strings.TrimPrefix(path.Clean(strings.TrimPrefix(glob, dir+"/")), "/")
		if glob == "" || !doublestar.ValidatePattern(pattern) || strings.HasPrefix(pattern+"/", "../") {
			return found, schemas.Setup("bad_flag", "%s %q is not a glob inside the workspace", flag, glob).
				Fix("write it like 'tests/**' or '*_test.go'")
		}
		if err := workspace.CheckOneGlob(flag, glob); err != nil {
			return found, err
		}
		if !strings.Contains(strings.TrimSuffix(glob, "/"), "/") {
			pattern = path.Join("**", pattern)
		}
		found.Patterns = append(found.Patterns, pattern, path.Join(pattern, "**"))
	}
	return found, nil
}

// Unmatched returns the globs that match nothing in dir, which are likely slips.
func (p Globs) Unmatched(ctx context.Context, dir string) (globs []string) {
	for i, glob := range p.Globs {
		found := errors.New("found")
		err := doublestar.GlobWalk(os.DirFS(dir), p.Patterns[2*i], func(string, fs.DirEntry) error { return found }, doublestar.WithNoFollow())
		if !errors.Is(err, found) && ctx.Err() == nil {
			globs = append(globs, glob)
		}
	}
	return globs
}

// Has reports whether a slash-separated path from the workspace's root matches.
func (p Globs) Has(file string) bool {
	return slices.ContainsFunc(p.Patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, file) })
}
