package verify

import (
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/verify/checkfiles"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/schemas"
)

// editedOutside returns the tracked files that differ from HEAD and lie outside dir, by their paths from the repository's top.
func editedOutside(ctx context.Context, dir string) map[string]files.Stamp {
	repository, within := git.Enclosing(dir)
	if within == "" {
		return nil
	}
	// A repository with no commit tracks nothing yet.
	listed, _ := git.Ask(ctx, repository.Top, "diff", "--name-only", "--no-renames", "-z", "HEAD", "--", ":(exclude,literal)"+within)
	edited := map[string]files.Stamp{}
	for _, name := range git.Items(listed) {
		edited[name], _ = files.Lstat(filepath.Join(repository.Top, name))
	}
	return edited
}

// checkOutside looks at what --prepare has changed outside the workspace, which the check would see and the patch would lack.
// Only a lock file above the workspace is refused, since any other file may be the work of someone else.
func (r *Rules) checkOutside(ctx context.Context, dir string, before map[string]files.Stamp) error {
	now := editedOutside(ctx, dir)
	edited := without(slices.Sorted(maps.Keys(now)), func(name string) bool {
		stamp, known := before[name]
		return known && stamp == now[name]
	})
	_, within := git.Enclosing(dir)
	for _, name := range edited {
		if folder, _ := path.Split(name); strings.HasPrefix(within, folder) && checkfiles.AltersDependencies([]changes.File{{Path: name}}) {
			return schemas.Setup("prepare_failed", "--prepare changed %s, which is outside the workspace and would be in no patch", name).
				Fix("take that change back with git, and run errand in the folder that holds the file")
		}
	}
	if len(edited) > 0 {
		r.warn("these changed outside the workspace while --prepare ran, and are not among the changes: " + listOf(edited))
	}
	return nil
}
