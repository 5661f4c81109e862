package walk

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
)

const maxIncludeDepth = 4

// inherited returns the rules that reach root from above it.
func inherited(top, root string) *ruleSet {
	chain := []string{root} // from root up to the top of its repository, or else of its project
	for dir := root; !files.Exists(filepath.Join(dir, ".git")); dir = filepath.Dir(dir) {
		if filepath.Dir(dir) == dir {
			chain = chain[:max(slices.Index(chain, top), 0)+1]
			break
		}
		chain = append(chain, filepath.Dir(dir))
	}
	rules := repositoryRules(chain[len(chain)-1])
	for i := len(chain) - 1; i > 0; i-- {
		rules = rules.withFolder(chain[i])
		if rules.ignores(chain[i-1], filepath.Base(chain[i-1]), true) {
			rules = nil
		}
	}
	return rules
}

// repositoryRules returns the global excludes and, if dir is the top of a repository, its own.
func repositoryRules(dir string) *ruleSet {
	home, _ := os.UserHomeDir()
	settings := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git")
	configs := []string{filepath.Join(settings, "config"), filepath.Join(home, ".gitconfig")}
	if named := os.Getenv("GIT_CONFIG_GLOBAL"); named != "" {
		configs = []string{named}
	}
	gitDir := commonDir(dir)
	excludes := filepath.Join(settings, "ignore")
	for _, config := range append(configs, filepath.Join(gitDir, "config")) {
		excludes = cmp.Or(excludesFile(config, maxIncludeDepth), excludes)
	}
	return (*ruleSet)(nil).with(dir, resolve(dir, excludes)).with(dir, filepath.Join(gitDir, "info", "exclude"))
}

// commonDir finds the git folder, which a linked worktree or a submodule only points to.
func commonDir(dir string) string {
	gitDir := filepath.Join(dir, ".git")
	if target, ok := strings.CutPrefix(readText(gitDir), "gitdir:"); ok {
		gitDir = resolve(dir, strings.TrimSpace(target))
	}
	return resolve(gitDir, strings.TrimSpace(readText(filepath.Join(gitDir, "commondir"))))
}

// excludesFile reads core.excludesFile from a git config file. Asking git would cost more than most walks.
func excludesFile(config string, depth int) (found string) {
	section := ""
	for line := range strings.Lines(readText(config)) {
		line = strings.TrimSpace(line)
		if header, ok := strings.CutPrefix(line, "["); ok {
			section, line, _ = strings.Cut(header, "]")
		}
		key, value, _ := strings.Cut(line, "=")
		value = strings.TrimSpace(value)
		if quoted, ok := strings.CutPrefix(value, `"`); ok {
			value, _, _ = strings.Cut(quoted, `"`)
		} else {
			value = strings.TrimSpace(value[:strings.IndexAny(value+"#", "#;")])
		}
		switch name := strings.ToLower(section + "." + strings.TrimSpace(key)); {
		case name == "core.excludesfile":
			found = value
		case name == "include.path" && depth > 0:
			found = cmp.Or(excludesFile(resolve(filepath.Dir(config), value), depth-1), found)
		}
	}
	return found
}

func resolve(dir, path string) string {
	if below, ok := strings.CutPrefix(path, "~/"); ok {
		dir, _ = os.UserHomeDir()
		path = below
	}
	return files.Join(dir, path)
}
