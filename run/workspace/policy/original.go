package policy

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
)

// In a copy, paths into the original still turn up: in the prompt, in an activated virtual environment,
// in an editable install. Followed, they would have a check pass on code that the model did not change.

// inCopy returns the counterpart of an absolute path in the original, and any other path as it is.
func inCopy(original, copied, path string) string {
	if original == "" || files.Within(copied, path) {
		return path
	}
	if rel, inside := files.Below(original, path); inside {
		return filepath.Join(copied, rel)
	}
	return path
}

// redirectToCopy points variables into the copy, and closes in the original what is closed in the copy.
func (o *Options) redirectToCopy() {
	if o.Original == "" {
		return
	}
	o.Env = slices.Clone(o.Env)
	for i, variable := range o.Env {
		name, value, _ := strings.Cut(variable, "=")
		if name == "HOME" || name == "TMPDIR" || !strings.Contains(value, o.Original) {
			continue
		}
		entries := filepath.SplitList(value)
		for j := range entries {
			entries[j] = inCopy(o.Original, o.Dir, entries[j])
		}
		o.Env[i] = name + "=" + strings.Join(entries, string(os.PathListSeparator))
	}
	denied := slices.Clone(o.Permissions.DenyPaths)
	for _, glob := range o.Permissions.DenyPaths {
		switch {
		case filepath.IsAbs(glob):
			denied = append(denied, inCopy(o.Original, o.Dir, glob))
		case !strings.Contains(strings.TrimSuffix(glob, "/"), "/"):
			denied = append(denied, filepath.Join(o.Original, "**", glob))
		case !strings.HasPrefix(glob, "~"):
			denied = append(denied, filepath.Join(o.Original, glob))
		}
	}
	o.Permissions.DenyPaths = denied
	if !slices.Contains(o.Permissions.AllowRead, ".env") {
		o.Private = append(slices.Clone(o.Private), filepath.Join(o.Original, ".env"))
	}
}

// InCopy returns the counterpart in the workspace of an absolute path in its original, and any other path as it is.
func (p *Policy) InCopy(path string) string { return inCopy(p.Original, p.given, path) }

// Copied returns the folder that was copied and its copy: the tops of their repositories, if the whole of one was.
func (p *Policy) Copied() (original, copied string) {
	outer, within := git.Enclosing(p.Original)
	if inner, same := git.Enclosing(p.Dir); within != "" && within == same {
		return outer.Top, inner.Top
	}
	return p.Original, p.Dir
}

// WithCounterparts adds, for each path in a copied repository or in its original, the same path in the other.
// What is closed in one must be closed in both.
func (p *Policy) WithCounterparts(paths Paths) Paths {
	if p.Original == "" {
		return paths
	}
	original, copied := p.Copied()
	all := slices.Clone(paths)
	for _, path := range paths {
		other := inCopy(original, copied, path)
		if below, inside := files.Below(copied, path); inside {
			other = filepath.Join(original, below)
		}
		if other != path && files.Exists(other) {
			all = append(all, other)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// RedirectText points every mention of the original in a server's argument or variable into the copy.
func (p *Policy) RedirectText(text string) string {
	if p.Original == "" {
		return text
	}
	original, copied := p.Copied()
	// The copy is matched first, because it may lie in the original.
	mention := regexp.MustCompile(`(^|[^\w.-])(?:` + regexp.QuoteMeta(copied) + "|" + regexp.QuoteMeta(original) + `)($|[^\w.-])`)
	if before, path, found := strings.Cut(text, "/"); found && !mention.MatchString(text) && (before == "" || strings.HasSuffix(before, "=")) {
		if target := files.Real("/" + path); files.Within(original, target) { // It reaches the original through a link.
			return before + inCopy(original, copied, target)
		}
	}
	return mention.ReplaceAllString(text, "${1}"+strings.ReplaceAll(copied, "$", "$$")+"${2}")
}
