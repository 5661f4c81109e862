package changes

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/workspace/git"
)

// unhide finds new names that are ignored only because the run changed the rules. Such a file is a change.
// Such a folder is most likely installed or built, so it stays out of the list, but a revert removes it.
func (c *comparison) unhide(ctx context.Context) error {
	if len(c.hidden) == 0 {
		return nil
	}
	edited := map[string]*Image{}
	for _, p := range c.pairs {
		if path.Base(p.path) == ignoreName {
			edited[p.path] = nil
			if p.old.isFile() && !p.old.IsLink() {
				edited[p.path] = p.old.image
			}
		}
	}
	if len(edited) == 0 && !slices.ContainsFunc(c.repos, func(r *repository) bool { return r.excludes != readExcludes(r.Common) }) {
		return nil
	}
	visible, err := c.underOldRules(ctx, edited)
	if err != nil {
		return err
	}
	var folders []string
	for _, p := range c.hidden {
		switch {
		case !visible[p.path()]:
		case p.Mode.IsDir():
			if !p.kept && !c.periods.byOthers(p, c.begun) {
				c.set.leftovers = append(c.set.leftovers, p.path())
			}
			folders = append(folders, fmt.Sprintf("%q", p.path()))
		default:
			p.ignored = false
			c.pairs = append(c.pairs, pair{path: p.path(), now: p})
		}
	}
	if folders != nil {
		c.set.Warnings = append(c.set.Warnings,
			"new folders that the run's own ignore rules leave out of the changes: "+text.List(folders, shownPaths))
	}
	return nil
}

// underOldRules judges the hidden names in a scratch tree of empty files and the ignore files as they were.
func (c *comparison) underOldRules(ctx context.Context, edited map[string]*Image) (map[string]bool, error) {
	dir, err := os.MkdirTemp("", "errand-rules-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	top := filepath.Join(c.root, strings.Repeat("../", strings.Count(c.within, "/")))
	byPath := map[string]io.Reader{gitName + "/HEAD": strings.NewReader("")}
	for _, repo := range c.repos {
		below, _ := relative(top, repo.Top)
		byPath[path.Join(below, gitName, "info/exclude")] = strings.NewReader(repo.excludes)
		byPath[path.Join(below, gitName, "config")] = strings.NewReader(git.ReadFile(filepath.Join(repo.Common, "config")))
	}
	for _, p := range c.hidden {
		name := c.within + p.path()
		for folder := name; folder != ""; {
			folder = parent(folder)
			if rules := path.Join(folder, ignoreName); byPath[rules] == nil {
				byPath[rules] = strings.NewReader(git.ReadFile(filepath.Join(top, rules)))
			}
		}
		if p.Mode.IsDir() {
			name += "/content"
		}
		byPath[name] = strings.NewReader("")
	}
	for name, old := range edited {
		if byPath[c.within+name] != nil {
			byPath[c.within+name] = old.Open()
		}
	}
	if err := writeFiles(dir, byPath); err != nil {
		return nil, err
	}
	return notIgnored(ctx, files.WithSeparator(filepath.Join(dir, c.within)), c.hidden, nil)
}
