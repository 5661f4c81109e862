package prompt

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/workspace"
)

// maxRules bounds the files that are read from one folder of rules.
const maxRules = 500

// ruleFormat is one agent's way to keep instructions that apply to some paths.
type ruleFormat struct {
	folder, suffix string
	// key holds the globs in the frontmatter.
	key string
	// alwaysWithout says that a rule without globs always applies. In the other formats it waits to be asked for.
	alwaysWithout bool
	// anyDepth says that a glob without a slash matches in every folder.
	anyDepth bool
}

var ruleFormats = []ruleFormat{
	{folder: ".claude/rules", suffix: ".md", key: "paths", alwaysWithout: true},
	{folder: ".github/instructions", suffix: ".instructions.md", key: "applyTo"},
	{folder: ".cursor/rules", suffix: ".mdc", key: "globs", anyDepth: true},
}

type rule struct {
	path, text, description string
	// globs start at the folder that holds the folder of rules.
	globs  []string
	always bool
}

// rulesIn returns the rules that a folder has for other agents.
func (l *Library) rulesIn(ctx context.Context, dir string) (rules []rule) {
	ctx = workspace.WithCaller(ctx, workspace.Caller{}) // The model has not asked for them, so a refusal is no denial.
	for _, format := range ruleFormats {
		root, read := filepath.Join(dir, format.folder), 0
		// A folder that is missing or unreadable has no rules.
		_ = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || !strings.HasSuffix(name, format.suffix) {
				return nil //nolint:nilerr // The other files can still be read.
			}
			if read++; read > maxRules {
				l.Warn(fmt.Sprintf("only the first %d rules in %s were read", maxRules, root))
				return fs.SkipAll
			}
			path := filepath.Join(root, name)
			var r rule
			content, err := l.Read(ctx, path)
			if err == nil {
				r, err = format.parse(path, content)
			}
			if err != nil {
				l.Warn(fmt.Sprintf("%s was left out: %v", path, config.Cause(err)))
			} else if r.text != "" {
				rules = append(rules, r)
			}
			return nil
		})
	}
	return rules
}

func (f ruleFormat) parse(path, content string) (r rule, err error) {
	var front frontmatter
	if r.text, err = splitFrontmatter(path, content, &front); err != nil {
		return r, err
	}
	// Copilot's rules may be for its reviews alone.
	if excluded := front.text("excludeAgent"); strings.Contains(excluded, "coding-agent") || strings.Contains(excluded, "cloud-agent") {
		return rule{}, nil
	}
	for _, glob := range splitGlobs(strings.Join(front.list(f.key), ",")) {
		if f.anyDepth && !strings.Contains(strings.TrimSuffix(glob, "/"), "/") && glob[0] != '!' {
			glob = "**/" + glob
		}
		r.globs = append(r.globs, strings.Trim(strings.TrimPrefix(glob, "./"), "/"))
	}
	r.path, r.description = path, front.text("description")
	r.always = front.isTrue("alwaysApply") || f.alwaysWithout && r.globs == nil ||
		len(r.globs) == 1 && slices.Contains([]string{"**", "**/*", "**/**"}, r.globs[0])
	return r, nil
}

// splitGlobs splits a list at the commas that are not in braces.
func splitGlobs(list string) (globs []string) {
	depth, start := 0, 0
	for i, c := range list + "," {
		switch {
		case c == '{':
			depth++
		case c == '}':
			depth = max(depth-1, 0)
		case c == ',' && (depth == 0 || i == len(list)):
			if glob := strings.Trim(list[start:i], " \t\"'"); glob != "" {
				globs = append(globs, glob)
			}
			start = i + 1
		}
	}
	return globs
}

// appliesTo lets the last glob that matches the path, or a folder above it, decide. One that starts with ! excludes.
func (r rule) appliesTo(path string) (applies bool) {
	for _, glob := range r.globs {
		glob, excludes := strings.CutPrefix(glob, "!")
		matches, _ := doublestar.Match(glob, path) // A malformed glob matches nothing, as in the other agents.
		if below, _ := doublestar.Match(glob+"/**", path); matches || below && !strings.HasSuffix(glob, "*") {
			applies = !excludes
		}
	}
	return applies
}
