package git

import (
	"context"
	"slices"
	"strings"
)

// Conflicted returns the paths that git ls-files lists with --unmerged or --resolve-undo. If git fails, there are none.
func Conflicted(ctx context.Context, dir, option string) (paths []string) {
	listed, _ := Ask(ctx, dir, "ls-files", "-z", option)
	for _, entry := range Items(listed) {
		_, path, _ := strings.Cut(entry, "\t")
		paths = append(paths, path)
	}
	return slices.Compact(paths) // A file has an entry for each side.
}

// Merging returns the commit that a merge in progress brings in, or "".
func Merging(dir string) string {
	repository := Locate(dir)
	if repository.Dir == "" {
		return ""
	}
	commit, _, _ := strings.Cut(ReadFile(repository.Dir, "MERGE_HEAD"), "\n")
	return commit
}

// HasMerged reports whether the merge of a commit is in progress, or has been committed.
func HasMerged(ctx context.Context, dir, commit string) bool {
	if Merging(dir) == commit {
		return true
	}
	_, err := Ask(ctx, dir, "merge-base", "--is-ancestor", "--end-of-options", commit, "HEAD")
	return err == nil
}
