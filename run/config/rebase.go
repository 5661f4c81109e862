package config

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// rebase rewrites the paths in the settings of a folder above the workspace, so that they mean the same from there.
func rebase(values map[string]any, folder, workspace string) {
	up, _ := filepath.Rel(workspace, folder)
	down, _ := filepath.Rel(folder, workspace)
	rewrite := func(section map[string]any, key string, into func(string) []string) {
		rewritten := []any{}
		for _, value := range list(section[key]) {
			text, _ := value.(string)
			// A bare name in a glob matches at any depth, wherever it starts.
			bare := !strings.HasPrefix(key, "allow_") && !strings.Contains(strings.TrimSuffix(text, "/"), "/")
			if bare || strings.HasPrefix(text, "~") || filepath.IsAbs(text) && key != "protect" && key != "edit_tests" {
				rewritten = append(rewritten, value)
				continue
			}
			for _, text := range into(text) {
				rewritten = append(rewritten, text)
			}
		}
		if section[key] != nil {
			section[key] = rewritten
		}
	}
	permissions, _ := values["permissions"].(map[string]any)
	for _, key := range []string{"allow_read", "allow_write"} {
		rewrite(permissions, key, func(name string) []string {
			relative, _ := filepath.Rel(workspace, filepath.Join(folder, name))
			return []string{relative}
		})
	}
	rewrite(permissions, "deny_paths", func(glob string) []string { return []string{filepath.ToSlash(up) + "/" + glob} })
	inWorkspace := func(glob string) (globs []string) {
		for _, plain := range alternatives(strings.TrimPrefix(path.Clean(strings.TrimPrefix(glob, folder+"/")), "/")) {
			globs = append(globs, below(strings.Split(plain, "/"), strings.Split(filepath.ToSlash(down), "/"))...)
		}
		return slices.Compact(slices.Sorted(slices.Values(globs)))
	}
	rewrite(values, "protect", inWorkspace)
	rewrite(values, "edit_tests", inWorkspace)
}

// below returns the globs that match in a folder what one glob matches from above it. Both are split at their slashes.
func below(glob, folder []string) []string {
	switch {
	case len(glob) == 0:
		return []string{"/**"} // It names the folder, or one above it.
	case len(folder) == 0:
		return []string{"/" + strings.Join(glob, "/")}
	case glob[0] == "**":
		return append(below(glob[1:], folder), below(glob, folder[1:])...)
	case doublestar.MatchUnvalidated(glob[0], folder[0]):
		return below(glob[1:], folder[1:])
	}
	return nil
}

// alternatives writes out the braces in a glob, which may hold slashes.
func alternatives(glob string) (plain []string) {
	const maxBraces = 8 // Each may double the list.
	end := strings.IndexByte(glob, '}')
	start := strings.LastIndexByte(glob[:max(end, 0)], '{')
	if start < 0 || strings.Contains(glob, `\`) || strings.Count(glob, "{") > maxBraces {
		return []string{glob}
	}
	for choice := range strings.SplitSeq(glob[start+1:end], ",") {
		plain = append(plain, alternatives(glob[:start]+choice+glob[end+1:])...)
	}
	return plain
}
