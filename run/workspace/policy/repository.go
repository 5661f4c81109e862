package policy

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
)

// GitTimeout bounds git's own quick answers, which a FIFO in place of a file would hold up for ever.
const GitTimeout = 10 * time.Second

// repositoryFacts are looked up on first use.
type repositoryFacts struct {
	location  func() git.Repository
	protected func() Paths
}

// Repository returns the repository that the workspace lies in.
func (p *Policy) Repository() git.Repository { return p.facts.Load().location() }

// Protected returns the files that decide what git and errand run, whether they exist or not.
func (p *Policy) Protected() Paths { return p.facts.Load().protected() }

// ForgetRepository has the repository looked up again, after the caller's own command may have changed it.
func (p *Policy) ForgetRepository() {
	p.facts.Store(&repositoryFacts{
		location:  sync.OnceValue(func() git.Repository { return git.Locate(p.Dir) }),
		protected: sync.OnceValue(p.findProtected),
	})
}

// projectSettings returns where the next run looks for the project's settings, MCP servers and plugins.
func (p *Policy) projectSettings() Paths {
	return Paths{
		filepath.Join(p.Dir, "errand.yaml"), filepath.Join(p.Dir, "errand.yml"),
		filepath.Join(p.Dir, ".mcp.json"), filepath.Join(p.Dir, ".errand"),
	}
}

func (p *Policy) findProtected() Paths {
	repo := p.Repository()
	list := append(repo.Controls(), p.projectSettings()...)
	word := "hookspath"
	for _, path := range p.ResolveAll([]string{"~/.gitconfig", "~/.config/git/config"}) {
		list = append(list, path)
		if strings.Contains(strings.ToLower(git.ReadFile(path)), word) {
			word = "" // Every config contains the empty word, so each is read.
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), GitTimeout)
	defer cancel()
	for _, setting := range repo.Settings(ctx, word) {
		base := repo.Common
		if setting.Key == "core.hookspath" {
			base = repo.Top
		} else if !strings.HasPrefix(setting.Key, "include") || !strings.HasSuffix(setting.Key, ".path") {
			continue
		}
		if !filepath.IsAbs(setting.Value) && !strings.HasPrefix(setting.Value, "~") {
			setting.Value = filepath.Join(base, setting.Value)
		}
		if path := p.InCopy(p.Abs(setting.Value)); !files.Within(path, p.Dir) && path != os.DevNull {
			list = append(list, path)
		}
	}
	list = append(list, p.ResolveAll(list)...) // A link and its target both count.
	slices.Sort(list)
	return slices.Compact(list)
}
