package copies

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/errand/errand/run/workspace/git"
)

// repositoryState is the state in which a working tree's repository was copied.
type repositoryState struct {
	from, to string
	base     git.State
}

func (c *Copy) noteRepositories(repos []copiedRepository) {
	c.repos = nil
	for _, repo := range repos {
		c.repos = append(c.repos, repositoryState{repo.from, repo.to, git.At(repo.to).State()})
	}
}

// CarryGit gives the original's repositories the commits, branches, tags, HEAD and staged content that were made
// in the copy since it was last reset. It touches no working file, and no ref that has moved in the original
// meanwhile; its error names those. It starts no process if git's state in the copy is unchanged.
func (c *Copy) CarryGit(ctx context.Context) (err error) {
	for _, repo := range c.repos {
		// A .git that a command has pointed elsewhere is not the copy's repository.
		if copied := git.At(repo.to); copied.Common == filepath.Join(repo.to, gitName) {
			err = errors.Join(err, git.At(repo.from).Carry(ctx, copied, repo.base))
		}
	}
	return err
}
