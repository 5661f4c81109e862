package workspace

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/errand/errand/run/workspace/git"
)

const (
	protectedReason = "the repository's hooks and config, and errand's settings, are protected"
	// gitPatience bounds git's own quick answers, which a FIFO in place of a file would hold up for ever.
	gitPatience = 10 * time.Second
)

// repositoryFacts are looked up on first use.
type repositoryFacts struct {
	location  func() git.Repository
	protected func() paths
}

func (w *Workspace) repository() git.Repository { return w.facts.Load().location() }

// protected returns the files that decide what git and errand run, whether they exist or not.
func (w *Workspace) protected() paths { return w.facts.Load().protected() }

func (w *Workspace) forgetRepository() {
	w.facts.Store(&repositoryFacts{
		location:  sync.OnceValue(func() git.Repository { return git.Locate(w.dir) }),
		protected: sync.OnceValue(w.findProtected),
	})
}

func (w *Workspace) findProtected() paths {
	repo := w.repository()
	list := append(repo.Controls(), filepath.Join(w.dir, "errand.yaml"), filepath.Join(w.dir, ".errand"))
	word := "hookspath"
	for _, path := range w.policy.resolveAll([]string{"~/.gitconfig", "~/.config/git/config"}) {
		list = append(list, path)
		if text, _ := (place{filepath.Dir(path), filepath.Base(path)}).read(maxEnvFile); strings.Contains(strings.ToLower(string(text)), word) {
			word = "" // which every config contains
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), gitPatience)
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
		if path := w.Abs(setting.Value); !(paths{path}).hold(w.dir) && path != os.DevNull {
			list = append(list, path)
		}
	}
	list = append(list, w.policy.resolveAll(list)...) // a link and its target both count
	slices.Sort(list)
	return slices.Compact(list)
}

// disarmNewRepositories takes the programs out of repositories that commands have made in the workspace.
// The user's next git status would enter one that is in the index, and run its file monitor outside the sandbox.
func (w *Workspace) disarmNewRepositories(s *session) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), gitPatience)
	defer cancel()
	tree := w.walk(func() bool { return false })
	found := tree.repositories
	if repo := w.repository(); repo.Dir != "" && repo.Top != w.dir {
		found = append(found, git.At(repo.Top))
	}
	found = git.WithSubmodules(ctx, found...) // the walk leaves out node_modules, which git does not
	for _, dir := range tree.bare {
		if !slices.Contains(s.tree.bare, dir) {
			found = append(found, git.Bare(dir))
		}
	}
	for _, repo := range found {
		err = errors.Join(err, repo.Disarm(ctx, func(path string) bool {
			return s.writable.hold(path) && !slices.Contains(s.tree.protected, path)
		}))
	}
	return err
}
