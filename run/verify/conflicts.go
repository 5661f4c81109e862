package verify

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/git"
)

// mayShowConflicts matches tests, their data and prose, where a conflict may be an example.
var mayShowConflicts = lazy.Regexp(`(?i)(^|[/_.-])(tests?|specs?|testdata|fixtures?|snapshots?)[/_.-]|\.(md|mdx|rst|adoc|snap|patch|diff)$`)

// mergeTraces are written to git's folder by the commands that can end in a conflict.
var mergeTraces = []string{"MERGE_HEAD", "MERGE_MSG", "AUTO_MERGE", "ORIG_HEAD", "rebase-merge", "rebase-apply"}

// checkConflicts refuses work that leaves conflict markers in a file that it changed, or a merge of its own unresolved.
func (c *Checks) checkConflicts(ctx context.Context, set *changes.Set) error {
	if set.Empty() {
		return nil
	}
	ever, merged := c.merges()
	var unmerged, marked []string
	if ever {
		listed, _ := git.Ask(ctx, c.Workspace.Dir(), "ls-files", "-z", "--unmerged") // The markers are still looked for if git fails.
		for _, entry := range git.Items(listed) {
			_, path, _ := strings.Cut(entry, "\t")
			unmerged = append(unmerged, path)
		}
		unmerged = slices.Compact(unmerged) // A file has an entry for each side.
	}
	for _, file := range set.Files {
		left := conflictsIn(file.After)
		if left > 0 && slices.Contains(unmerged, file.Path) ||
			left > 0 && left > conflictsIn(file.Before) && (merged || !mayShowConflicts().MatchString(file.Path)) {
			marked = append(marked, file.Path)
		}
	}
	var problem string
	switch {
	case marked != nil:
		problem = "conflict markers are left in " + listOf(marked)
	case unmerged != nil && merged:
		problem = "git has unmerged paths: " + listOf(unmerged)
	default:
		if unmerged != nil {
			c.warn("git still has unmerged paths from before the run: " + listOf(unmerged))
		}
		return nil
	}
	return reject(prompt("conflicts", problem), "conflict", problem, "resolve the conflicts, or take the changes back with errand undo")
}

// merges reports whether git has traces of a merge, a rebase or the like, and whether any is from this attempt.
func (c *Checks) merges() (ever, now bool) {
	dir := git.Locate(c.Workspace.Dir()).Dir
	for _, name := range mergeTraces {
		if info, err := os.Lstat(filepath.Join(dir, name)); dir != "" && err == nil {
			ever, now = true, now || info.ModTime().UnixNano() >= c.begun
		}
	}
	return ever, now
}

// conflictsIn counts the lines that open and close a conflict. Git's middle line is left out, since it also underlines headings.
func conflictsIn(image *changes.Image) (count int) {
	content, _ := textOf(image) // A larger file is left to git's list of unmerged paths.
	for line := range bytes.Lines(bytes.TrimPrefix(content, []byte("\ufeff"))) {
		if bytes.HasPrefix(line, []byte("<<<<<<< ")) || bytes.HasPrefix(line, []byte(">>>>>>> ")) {
			count++
		}
	}
	return count
}
