package copies

import (
	"context"
	"errors"
	"maps"
	"path/filepath"

	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/run/workspace/tree"
)

// repositoryState is the state in which a working tree's repository was copied.
type repositoryState struct {
	from, to string
	base     git.State
}

func (c *Copy) noteRepositories(ctx context.Context, worktrees []tree.Worktree) (err error) {
	c.repos = nil
	for _, repo := range worktrees {
		err = errors.Join(err, takeOwnRefs(ctx, git.At(repo.From), git.At(repo.To)))
		c.repos = append(c.repos, repositoryState{repo.From, repo.To, git.At(repo.To).State()})
	}
	return err
}

// takeOwnRefs gives the copy of a linked worktree its HEAD and the like. In the reftable format it came with those of the main one.
func takeOwnRefs(ctx context.Context, from, to git.Repository) error {
	if from.Dir == from.Common || !git.UsesReftable(from.Common) {
		return nil
	}
	own, err := from.Refs()
	copied, failure := to.Refs()
	for name := range copied {
		own[name] += ""
	}
	maps.DeleteFunc(own, func(name, value string) bool { return !git.OfOneWorktree(name) || copied[name] == value })
	if err = errors.Join(err, failure); err != nil {
		return err
	}
	return git.SetRefs(ctx, to.Dir, "errand: copied", own, nil)
}

// CarryGit gives the original's repositories all that git has done in the copy since it was last reset. It touches no working file,
// and nothing that has changed in the original meanwhile; its error names that. First it tells announce the refs that it will set.
func (c *Copy) CarryGit(ctx context.Context, announce func(refs []string)) (err error) {
	for _, repo := range c.repos {
		// A .git that a command has pointed elsewhere is not the copy's repository.
		if copied := git.At(repo.to); copied.Common == filepath.Join(repo.to, ".git") {
			err = errors.Join(err, git.At(repo.from).Carry(ctx, copied, repo.base, announce))
		}
	}
	return err
}
