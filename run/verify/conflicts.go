package verify

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/git"
)

// mayShowConflicts matches tests, their data and prose, where a conflict may be an example.
var mayShowConflicts = lazy.Regexp(`(?i)(^|[/_.-])(tests?|specs?|testdata|fixtures?|snapshots?)[/_.-]|\.(md|mdx|rst|adoc|snap|patch|diff)$`)

// mergeTraces are in git's folder while a merge, a rebase or the like is under way.
var mergeTraces = []string{"MERGE_HEAD", "MERGE_MSG", "AUTO_MERGE", "rebase-merge", "rebase-apply"}

// checkConflicts refuses work that leaves conflict markers in a file that it changed, or a merge of its own unresolved.
func (c *Checks) checkConflicts(ctx context.Context, set *changes.Set) error {
	indexed, staged := c.gitFiles("index")
	if set.Empty() && !staged { // A conflict may change nothing but the index.
		return nil
	}
	underWay, begun := c.gitFiles(mergeTraces...)
	_, moved := c.gitFiles("ORIG_HEAD")
	merged := begun || moved
	var unmerged, marked []string
	if indexed && !git.FullyMerged(git.Locate(c.Workspace.Dir()).Dir) {
		unmerged = git.Conflicted(ctx, c.Workspace.Dir(), "--unmerged")
	}
	// The index remembers the conflicts of files that have been staged since.
	resolved := sync.OnceValue(func() []string { return git.Conflicted(ctx, c.Workspace.Dir(), "--resolve-undo") })
	for _, file := range set.Files {
		left := conflictsIn(file.After)
		if left > 0 && slices.Contains(unmerged, file.Path) || left > 0 && left > conflictsIn(file.Before) &&
			(merged || !mayShowConflicts().MatchString(file.Path) || slices.Contains(resolved(), file.Path)) {
			marked = append(marked, file.Path)
		}
	}
	var problem string
	switch {
	case marked != nil:
		problem = "conflict markers are left in " + listOf(marked)
	case unmerged != nil && (merged || staged && !underWay): // git apply leaves no trace but the index.
		problem = "git has unmerged paths: " + listOf(unmerged)
	default:
		if unmerged != nil {
			c.warn("git still has unmerged paths from before the run: " + listOf(unmerged))
		}
		return nil
	}
	return reject(prompt("conflicts", problem), "conflict", problem, "resolve the conflicts, or take the changes back with errand undo")
}

// gitFiles reports whether git's folder has any of these files, and whether one was written in this attempt.
func (c *Checks) gitFiles(names ...string) (found, written bool) {
	dir := git.Locate(c.Workspace.Dir()).Dir
	for _, name := range names {
		if info, err := os.Lstat(filepath.Join(dir, name)); dir != "" && err == nil {
			found, written = true, written || info.ModTime().UnixNano() >= c.begun
		}
	}
	return found, written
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
