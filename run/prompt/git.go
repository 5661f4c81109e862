package prompt

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/workspace/git"
)

const (
	// maxIndexBytes is about 2,500 files. Past it, git status would hold up the first request.
	maxIndexBytes = 256 << 10
	statusTimeout = time.Second
)

func (l *Library) gitState(ctx context.Context) string {
	dir := l.Workspace.Dir()
	repository := git.Locate(dir)
	if repository.Dir == "" {
		return "not a repository"
	}
	state := "detached HEAD"
	if branch := branchIn(repository.Dir); branch != "" {
		state = "branch " + plain(branch)
	}
	if index, err := os.Stat(filepath.Join(repository.Dir, "index")); err != nil || index.Size() > maxIndexBytes {
		return state
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	status, err := git.Command(ctx, dir, "status", "--porcelain", "-z", "--no-renames", "--ignore-submodules", "--", ".").Output()
	if err != nil {
		return state
	}
	var changed []string
	for entry := range strings.SplitSeq(string(status), "\x00") {
		if len(entry) > 3 && !l.Workspace.Hidden(filepath.Join(dir, entry[3:]), strings.HasSuffix(entry, "/")) {
			changed = append(changed, entry[3:])
		}
	}
	if len(changed) == 0 {
		return state
	}
	return state + "; uncommitted: " + listOf(changed, listedChanges)
}

// Branch returns the git branch that is checked out in dir, or "".
func Branch(dir string) string { return branchIn(git.Locate(dir).Dir) }

func branchIn(gitDir string) string {
	path := filepath.Join(gitDir, "HEAD")
	if info, err := os.Stat(path); gitDir == "" || err != nil || !info.Mode().IsRegular() {
		return ""
	}
	head, _ := config.ReadText(path, config.MaxFileBytes)
	if branch, ok := strings.CutPrefix(strings.TrimSpace(string(head)), "ref: refs/heads/"); ok {
		return branch
	}
	return ""
}
