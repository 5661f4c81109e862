package changes

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
)

// Where other working trees or other runs use a git folder, the time of a change does not say whose it is.
// A change then counts as the run's only if it is in the run's own working tree, or one of its commands asked for it.

const (
	refVerbs      = "branch checkout switch tag update-ref symbolic-ref rebase worktree fetch push notes replace"
	remoteVerbs   = "fetch pull push remote update-ref"
	removingFlags = "-d -D -qd -qD --delete --prune -p"
	removingVerbs = "prune remove rename update-ref drop pop clear expire push"
)

// gitAuthors judges the changes in one git folder.
type gitAuthors struct {
	*gitFolder
	periods    periods
	others     othersWork
	shared     bool
	movedByRun map[string]bool
	// These are prefixes of paths in the git folder: those of other working trees, and of them the ones that have been wrecked.
	theirs, wrecked []string
	// These are the branches that are or were checked out, here and elsewhere.
	here, elsewhere []string
	branches        map[string]string // by prefix, what is checked out now
	// left names the refs and settings that a revert will leave, for the user.
	left []string
}

func (c *comparison) authorsOf(g *gitFolder) *gitAuthors {
	a := &gitAuthors{
		gitFolder: g, periods: c.periods, others: c.others, theirs: slices.Clone(g.otherWorktrees),
		branches: map[string]string{}, movedByRun: map[string]bool{},
	}
	for _, dir := range (git.Repository{Common: g.dir()}).OtherWorktrees() {
		top := strings.TrimSpace(git.ReadFile(dir, "gitdir"))
		if prefix := g.prefixOf(dir); prefix != "" && g.top.at(prefix+"gitdir") == nil {
			top = files.Join(dir, top)
			if !files.Within(filepath.Clean(c.root), top) && files.Exists(top) {
				a.theirs = append(a.theirs, prefix)
			}
		}
	}
	a.shared = len(a.theirs) > 0 || names(a.periods.peers, "git")
	if !a.shared {
		return a
	}
	for _, prefix := range a.theirs {
		a.elsewhere = append(a.elsewhere, a.branchNow(prefix), g.branchBefore(prefix))
		// A working tree that was removed on purpose has gone with its part of the git folder.
		if !files.Exists(g.abs(prefix+"HEAD")) && (prefix == "" || files.Exists(files.Join(g.abs(prefix), g.textBefore(prefix+"gitdir")))) {
			a.wrecked = append(a.wrecked, prefix)
		}
	}
	if len(a.periods.peers) == 0 || names(a.periods.all, "git") {
		for _, prefix := range g.own {
			a.here = append(a.here, a.branchNow(prefix), g.branchBefore(prefix))
		}
	}
	return a
}

func (a *gitAuthors) branchNow(prefix string) string {
	if _, known := a.branches[prefix]; !known {
		a.branches[prefix] = git.Branch(a.abs(prefix))
	}
	return a.branches[prefix]
}

func (g *gitFolder) textBefore(name string) string {
	if e := g.top.at(name); e != nil {
		text, _ := e.image.text()
		return strings.TrimSpace(text)
	}
	return ""
}

func (g *gitFolder) branchBefore(prefix string) string {
	if head, asked := g.refs[prefix+"HEAD"]; asked {
		return strings.TrimPrefix(head, "ref: ")
	}
	return strings.TrimPrefix(g.textBefore(prefix+"HEAD"), "ref: ")
}

// worktreeOf returns the prefix of the working tree that a file or ref belongs to, if it is not common to all.
func worktreeOf(name string) (prefix string, private bool) {
	if parts := strings.SplitN(name, "/", 3); len(parts) == 3 && parts[0] == "worktrees" {
		return "worktrees/" + parts[1] + "/", true
	}
	return "", git.OfOneWorktree(name)
}

// removes reports whether the run can have removed a ref. Putting one back loses nothing, so little is needed to show that.
func (a *gitAuthors) removes() bool {
	all := a.periods.all
	withFlag := func(verb string) bool { return names(all, verb, removingFlags) }
	return len(a.wrecked) > 0 || names(all, "git", removingVerbs) || names(all, "packed-refs") || names(all, "refs", "rm mv find") ||
		names(all, "remote", "rm") || slices.ContainsFunc([]string{"branch", "tag", "fetch", "pull", "replace"}, withFlag)
}

// renames asks more than removes does, because a commit has -m too.
func (a *gitAuthors) renames(branch string) bool {
	return names(a.periods.all, branch, "branch") && names(a.periods.all, branch, "-m -M --move")
}

func (a *gitAuthors) ownsRef(name string, removed bool) bool {
	switch prefix, private := worktreeOf(name); {
	case !a.shared || a.periods.all == nil || len(a.wrecked) > 0 && removed:
		return true
	case private:
		return !slices.Contains(a.theirs, prefix) && len(a.here) > 0
	case slices.Contains(a.here, name):
		return true
	case removed && slices.Contains(a.elsewhere, name):
		return names(a.periods.all, name, removingFlags, removingVerbs, "rm mv find") || a.renames(name) || names(a.periods.all, "packed-refs")
	case removed:
		return a.removes() || a.renames(name)
	case slices.Contains(a.elsewhere, name):
		return false
	case strings.HasPrefix(name, "refs/remotes/"):
		return names(a.periods.all, "git", remoteVerbs)
	}
	return names(a.periods.all, name, refVerbs) || strings.HasPrefix(name, "refs/notes/") && names(a.periods.all, "git", "notes")
}

// ownStashes returns the stashes as they would be now if only the run had changed them.
func (a *gitAuthors) ownStashes(before, now string) string {
	if !a.shared || a.periods.all == nil {
		return now
	}
	old, present := git.StashEntries(before), git.StashEntries(now)
	own := slices.DeleteFunc(slices.Clone(old), func(entry string) bool { return !slices.Contains(present, entry) && a.removes() })
	for _, entry := range present {
		// Git words the message "WIP on BRANCH: ..." or "On BRANCH: ...".
		start, _, _ := strings.Cut(entry, ": ")
		branch := "refs/heads/" + start[strings.LastIndexByte(start, ' ')+1:]
		theirs := slices.Contains(a.elsewhere, branch) || !slices.Contains(a.here, branch) && !names(a.periods.all, branch, refVerbs) &&
			(!strings.HasSuffix(start, "(no branch)") || slices.Contains(a.elsewhere, ""))
		switch {
		case slices.Contains(old, entry):
		case theirs:
			a.left = append(a.left, fmt.Sprintf("the stash %.10s", entry))
		default:
			own = append(own, entry)
		}
	}
	return strings.Join(own, "\n")
}

// ownsFile judges a file that is neither a ref nor an object. spared has the refs that are someone else's.
func (a *gitAuthors) ownsFile(file File, spared map[string]bool) bool {
	name := file.Path
	prefix, private := worktreeOf(name)
	ref, isLog := strings.CutPrefix(name, "logs/")
	switch {
	case private && slices.Contains(a.theirs, prefix):
		return slices.Contains(a.wrecked, prefix) || a.breaksWorktree(file, prefix)
	case isLog && spared[ref]:
		return false
	case a.others.indexes[a.abs(name)] != nil && file.After != nil && !spared[prefix+"HEAD"] && a.movedByRun[a.branchNow(prefix)]:
		return true // The index goes back with the branch, to where someone else left both.
	case private && file.After == nil && !isIndex(name) && path.Base(name) != "HEAD", isIndex(name) && file.After != nil:
		// The index, and the end of a merge or a rebase, go with the commit that is checked out.
		return !spared[prefix+"HEAD"] && !spared[a.branchNow(prefix)] && (file.After == nil || len(a.here) > 0 || !a.shared)
	case file.After == nil: // Putting it back loses nothing.
		return true
	}
	return a.wroteFile(file)
}

// breaksWorktree reports whether a file that git never removes or empties is gone or empty. Putting it back loses nothing.
func (a *gitAuthors) breaksWorktree(file File, prefix string) bool {
	vital := slices.Contains([]string{"HEAD", "index", "gitdir", "commondir"}, strings.TrimPrefix(file.Path, prefix))
	return vital && file.Before != nil && (file.After == nil || file.After.Size == 0) && files.IsDir(a.abs(prefix))
}

// wroteFile reports whether the run's commands account for the new content of a file.
func (a *gitAuthors) wroteFile(file File) bool {
	name := file.Path
	_, private := worktreeOf(name)
	ref, isLog := strings.CutPrefix(name, "logs/")
	switch {
	case file.byOthers:
		return false
	case !a.shared || a.periods.all == nil:
		return true
	case private:
		return len(a.here) > 0
	case isLog:
		return a.ownsRef(ref, false) || file.Before != nil && file.After.Size < file.Before.Size
	case name == "config" && names(a.periods.all, "git", "remote -u --set-upstream-to --track") && a.mayWriteConfig(),
		names(a.periods.all, name) && (name != "config" || a.mayWriteConfig()):
		return true
	}
	if !strings.Contains(name, "/") || path.Dir(name) == "hooks" {
		a.left = append(a.left, name)
	}
	return false
}

// mayWriteConfig is false if every command was confined, because the sandbox protects git's config.
func (a *gitAuthors) mayWriteConfig() bool { return names(a.periods.all, Unconfined) }

// Unconfined is the word that Act is given for a command that no sandbox holds.
const Unconfined = "\x00unconfined"
