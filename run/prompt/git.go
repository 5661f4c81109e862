package prompt

import (
	"cmp"
	"context"
	"io/fs"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/run/workspace/walk"
)

const (
	// maxIndexBytes is about 2,500 files. Past it, git status would hold up the first request.
	maxIndexBytes = 256 << 10
	statusTimeout = time.Second
)

// operations are known by a name in the git folder. A rebase may be in the middle of one of the others.
var operations = []struct{ marker, name string }{
	{"rebase-merge", "rebase"}, {"rebase-apply", "rebase or git am"},
	{"MERGE_HEAD", "merge"}, {"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"},
}

func (l *Library) gitState(ctx context.Context) string {
	dir := l.Workspace.Dir()
	repository, within := git.Enclosing(dir)
	if repository.Dir == "" {
		return "not a repository"
	}
	state := "detached HEAD"
	if branch := branchIn(repository.Dir); branch != "" {
		state = "branch " + plain(branch)
	}
	for _, operation := range operations {
		if files.Exists(filepath.Join(repository.Dir, operation.marker)) {
			state += "; a " + operation.name + " is in progress"
			break
		}
	}
	if index, _ := files.Lstat(filepath.Join(repository.Dir, "index")); index.Size > maxIndexBytes || looksCommitted(ctx, repository, dir) {
		return state
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	status, err := git.Command(ctx, dir, "status", "--porcelain", "-z", "--no-renames", "--ignore-submodules", "--", ".").Output()
	if err != nil {
		return state
	}
	var conflicts, changed []string
	listed := map[string]bool{} // A file can be both staged for deletion and untracked.
	for entry := range strings.SplitSeq(string(status), "\x00") {
		if len(entry) <= 3 {
			continue
		}
		name := cmp.Or(strings.TrimPrefix(entry[3:], within), "./") // Git's paths start at the top of the repository.
		if listed[name] || l.Workspace.Hidden(filepath.Join(dir, name), strings.HasSuffix(name, "/")) {
			continue
		}
		listed[name] = true
		if code := entry[:2]; strings.Contains(code, "U") || code == "AA" || code == "DD" {
			conflicts = append(conflicts, name)
		} else {
			changed = append(changed, name)
		}
	}
	if len(conflicts) > 0 {
		state += "; conflicts: " + listOf(conflicts, listedChanges)
	}
	if len(changed) == 0 {
		return state
	}
	return state + "; uncommitted: " + listOf(changed, listedChanges)
}

// looksCommitted reports whether dir holds just the files in git's index, untouched, with nothing staged.
// That is the usual state in CI, and finding it out costs a fraction of starting git.
func looksCommitted(ctx context.Context, repository git.Repository, dir string) bool {
	index, top := git.ReadIndex(repository.Dir), files.WithSeparator(repository.Top)
	if !repository.NothingStaged(&index) || !strings.HasPrefix(files.WithSeparator(dir), top) {
		return false
	}
	all := git.IndexRange{Entries: index.Entries}
	var found atomic.Int64
	err := walk.Files(ctx, dir, nil, func(path string, _ fs.DirEntry) error {
		if stamp, err := files.Lstat(path); err != nil || !index.Describes(all.File(filepath.ToSlash(path[len(top):])), stamp) {
			return fs.ErrExist
		}
		found.Add(1)
		return nil
	})
	return err == nil && int(found.Load()) == len(all.Below(filepath.ToSlash(files.WithSeparator(dir)[len(top):])).Entries)
}

// Branch returns the git branch that is checked out in dir, or "".
func Branch(dir string) string { return branchIn(git.Locate(dir).Dir) }

func branchIn(gitDir string) string {
	if gitDir == "" {
		return ""
	}
	head := files.ReadText(filepath.Join(gitDir, "HEAD"), config.MaxFileBytes)
	if branch, ok := strings.CutPrefix(strings.TrimSpace(head), "ref: refs/heads/"); ok {
		return branch
	}
	return ""
}
