package verify

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
)

// checkBranch is the branch on which the clean tree has the work. The user's own stays where it was, for the check to compare with.
const checkBranch = "errand-check"

// repositoryTops remembers the top of each folder's repository, so that no folder is asked twice.
type repositoryTops map[string]string

func (tops repositoryTops) of(dir string) string {
	top, known := tops[dir]
	if !known {
		if top = git.At(dir).Top; top == "" && filepath.Dir(dir) != dir {
			top = tops.of(filepath.Dir(dir))
		}
		tops[dir] = top
	}
	return top
}

// commit has the clean tree hold its changes as a commit, as a checkout in CI would. laid are the paths that a trial has written.
func (t *cleanTree) commit(ctx context.Context, laid []string) error {
	hold := git.Committed
	switch uncommitted := t.suite.ListsChanges() && !t.suite.WantsNoChanges(); {
	case uncommitted && t.suite.ReadsStaged():
		hold = git.Staged
	case uncommitted:
		hold = git.Unstaged
	}
	byRepository, tops := map[string][]string{t.top: nil}, repositoryTops{}
	for _, name := range laid {
		path := filepath.Join(t.dir(), name)
		top := tops.of(filepath.Dir(path))
		name, _ = files.Below(top, path)
		byRepository[top] = append(byRepository[top], filepath.ToSlash(name))
	}
	// A submodule comes before the repository that holds it.
	for _, top := range slices.Backward(slices.Sorted(maps.Keys(byRepository))) {
		err := git.Hold(ctx, top, hold, checkBranch, byRepository[top], func(name string) bool {
			// In a commit the check could read what is closed to it.
			inWorkspace, _ := filepath.Rel(t.dir(), filepath.Join(top, name))
			return t.source.Workspace.Hidden(filepath.Join(t.source.Workspace.Dir(), inWorkspace), false)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
