package workspace

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// In a copy, paths into the original still turn up: in the prompt, in an activated virtual environment,
// in an editable install. Followed, they would have a check pass on code that the model did not change.

// inCopy returns the counterpart of an absolute path in the original, and any other path as it is.
func (o *Options) inCopy(path string) string {
	if o.Original == "" || (paths{o.Dir}).hold(path) {
		return path
	}
	if rel, inside := below(o.Original, path); inside {
		return filepath.Join(o.Dir, rel)
	}
	return path
}

// standInForOriginal points variables into the copy, and closes in the original what is closed in the copy.
func (o *Options) standInForOriginal() {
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
			entries[j] = o.inCopy(entries[j])
		}
		o.Env[i] = name + "=" + strings.Join(entries, string(os.PathListSeparator))
	}
	denied := slices.Clone(o.Permissions.DenyPaths)
	for _, glob := range o.Permissions.DenyPaths {
		switch {
		case filepath.IsAbs(glob):
			denied = append(denied, o.inCopy(glob))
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
