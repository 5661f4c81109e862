package policy

import (
	"path/filepath"
	"runtime"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/schemas"
)

// CheckOneGlob refuses a comma-separated list, which as one glob would match nothing and so protect nothing.
func CheckOneGlob(flag, glob string) error {
	depth := 0
	for _, c := range strings.ReplaceAll(glob, `\,`, "") {
		switch {
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		case c == ',' && depth == 0:
			return schemas.Setup("bad_flag", "%s takes one glob, and %q looks like a list", flag, glob).
				Fix(`repeat %s for each, or write \, for a comma in a name`, flag)
		}
	}
	return nil
}

func (p *Policy) findDeniedOutside() (found Paths) {
	for _, rule := range p.denied {
		if base, _ := doublestar.SplitPattern(rule.glob); !files.Within(p.Dir, filepath.FromSlash(base)) {
			matches, _ := doublestar.FilepathGlob(strings.TrimSuffix(rule.glob, "/**"), doublestar.WithNoFollow())
			found = append(found, matches...)
		}
	}
	return found
}

// anchor turns a glob into one for absolute paths. As in .gitignore, a bare name matches at any depth of the repository.
func (p *Policy) anchor(glob string) string {
	glob = strings.TrimSuffix(strings.TrimSuffix(filepath.ToSlash(glob), "/"), "/**/*")
	if !strings.Contains(glob, "/") && glob != "~" {
		up, _ := filepath.Rel(p.Dir, p.Top)
		glob = filepath.ToSlash(up) + "/**/" + glob
	}
	base, pattern := doublestar.SplitPattern(glob)
	base = files.Real(p.Abs(base))
	if !strings.ContainsAny(pattern, `*?[{\`) {
		base, pattern = files.Real(filepath.Join(base, pattern)), ""
	}
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)
	return strings.TrimSuffix(strings.TrimSuffix(escape.Replace(filepath.ToSlash(base)), "/")+"/"+pattern, "/")
}

// DeniedByFlag applies --deny-path, which holds in every mode.
func (p *Policy) DeniedByFlag(path string) *Refusal {
	for _, rule := range p.denied {
		glob, name := rule.glob, filepath.ToSlash(path)
		if runtime.GOOS != "linux" {
			glob, name = strings.ToLower(glob), strings.ToLower(name)
		}
		if doublestar.MatchUnvalidated(glob, name) || doublestar.MatchUnvalidated(glob+"/**", name) {
			return &Refusal{"the user closed this path", "a run without --deny-path " + Quote(rule.flag) + " or its entry in the deny_paths setting"}
		}
	}
	return nil
}

type denyRule struct{ flag, glob string }

func (p *Policy) parseDenied(globs []string) error {
	for _, glob := range globs {
		rule := denyRule{glob, p.anchor(glob)}
		if strings.TrimSpace(glob) == "" || !doublestar.ValidatePattern(rule.glob) {
			return schemas.Setup("bad_flag", "--deny-path %q is not a valid glob", glob).Fix("write it like 'secrets/**' or '*.pem'")
		}
		if err := CheckOneGlob("--deny-path", glob); err != nil {
			return err
		}
		p.denied = append(p.denied, rule)
	}
	return nil
}

// DeniesAny reports whether there is a --deny-path.
func (p *Policy) DeniesAny() bool { return len(p.denied) > 0 }
