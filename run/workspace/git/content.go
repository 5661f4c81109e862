package git

import (
	"cmp"
	"context"
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
)

// What is in this file writes to a repository and its files, and so is only for a copy.

// ErrNoCopy is the error for a folder that is not the top of a copied repository, as when git ignores what was copied.
var ErrNoCopy = errors.New("the copy has no repository of its own")

// inCopy keeps git from finding the user's repository, above the copy or through a .git file in it.
func inCopy(top string) error {
	if repo := At(top); !files.InScratch(repo.Top) || !files.InScratch(repo.Dir) || !files.InScratch(repo.Common) {
		return ErrNoCopy
	}
	return nil
}

// Content is the files of a working tree, as git has stored it.
type Content struct {
	// Tree names a tree or a commit.
	Tree string
	// Uncommitted is true for the content of a working tree that differs from HEAD.
	Uncommitted bool
	// submodules holds that of those that are checked out, by path. Any other is as Tree says.
	submodules map[string]Content
}

// WorkingContent stages and stores all that git does not ignore, but for the untracked files that leaveOut accepts.
func WorkingContent(ctx context.Context, top string, leaveOut func(name string) bool) (s Content, err error) {
	if err := inCopy(top); err != nil {
		return s, err
	}
	untracked, err := Ask(ctx, top, "ls-files", "-z", "--others", "--exclude-standard")
	if err != nil {
		return s, err
	}
	// A name that ends in a slash is another repository, which is no part of this one.
	added := slices.DeleteFunc(Items(untracked), func(name string) bool { return strings.HasSuffix(name, "/") || leaveOut(name) })
	if _, err = Ask(ctx, top, "add", "--update"); err == nil {
		_, err = askWith(ctx, top, strings.Join(append(added, ""), "\x00"), "update-index", "--add", "-z", "--stdin")
	}
	if err == nil {
		s.Tree, err = Ask(ctx, top, "write-tree")
	}
	if err != nil {
		return s, err
	}
	head, _ := Ask(ctx, top, "rev-parse", "HEAD^{tree}") // A new repository has none.
	s.Uncommitted, s.submodules = s.Tree != head, map[string]Content{}
	err = eachSubmodule(ctx, top, s.Tree, func(name, _ string) (err error) {
		s.submodules[name], err = WorkingContent(ctx, filepath.Join(top, name),
			func(inner string) bool { return leaveOut(path.Join(name, inner)) })
		s.Uncommitted = s.Uncommitted || s.submodules[name].Uncommitted
		return err
	})
	return s, err
}

// eachSubmodule visits the submodules of a tree that are checked out.
func eachSubmodule(ctx context.Context, top, tree string, visit func(name, commit string) error) error {
	if ReadFile(top, ".gitmodules") == "" {
		return nil
	}
	listing, err := Ask(ctx, top, "ls-tree", "-r", "-z", tree)
	for _, line := range Items(listing) {
		about, name, _ := strings.Cut(line, "\t")
		if commit, isSubmodule := strings.CutPrefix(about, "160000 commit "); isSubmodule &&
			err == nil && At(filepath.Join(top, name)).Dir != "" {
			err = visit(name, commit)
		}
	}
	return err
}

// CheckOut makes the index and the tracked files as they are in the Content, and leaves HEAD alone.
// If the tree that the index holds is given as from, only the files that differ from that are written.
func (s Content) CheckOut(ctx context.Context, top string, from ...string) error {
	if err := inCopy(top); err != nil {
		return err
	}
	if _, err := Ask(ctx, top, slices.Concat([]string{"read-tree", "--reset", "-u"}, from, []string{s.Tree})...); err != nil {
		return err
	}
	return eachSubmodule(ctx, top, s.Tree, func(name, commit string) error {
		inner := s.submodules[name]
		inner.Tree = cmp.Or(inner.Tree, commit)
		return inner.CheckOut(ctx, filepath.Join(top, name))
	})
}

// TakeBack makes the folder within, which is "" or ends in a slash, as it is in HEAD. The index must be as WorkingContent left it.
func TakeBack(ctx context.Context, top, within string) error {
	if err := inCopy(top); err != nil || within == "" {
		return cmp.Or(err, Content{Tree: "HEAD"}.CheckOut(ctx, top))
	}
	_, err := Ask(ctx, top, "restore", "--source=HEAD", "--staged", "--worktree", "--", ":(literal)"+within)
	return err
}

// Holding is how a repository holds changes.
type Holding int

// Even unstaged, a new file is known to git, so that git diff shows it.
const (
	Committed Holding = iota
	Staged
	Unstaged
)

// Hold has the repository of a copy hold the changes to its tracked files and to names, except those that leaveOut accepts.
// A commit goes on a new branch. It does nothing in a folder that is no repository, or has no commit.
func Hold(ctx context.Context, top string, as Holding, branch string, names []string, leaveOut func(name string) bool) error {
	if inCopy(top) != nil {
		return nil
	}
	changed, err := Ask(ctx, top, "diff", "--name-only", "--no-renames", "-z", "HEAD", "--")
	// A conflict that was resolved to HEAD's side is no change, and would still keep the index from being committed.
	names = slices.Concat(Items(changed), names, Conflicted(ctx, top, "--unmerged"))
	names = slices.DeleteFunc(names, leaveOut)
	if err != nil || len(names) == 0 {
		return context.Cause(ctx)
	}
	list := strings.Join(append(names, ""), "\x00")
	_, err = askWith(ctx, top, list, "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
	if err != nil || as == Staged {
		return err
	}
	if as == Unstaged {
		_, err = Ask(ctx, top, "reset", "--quiet", "--intent-to-add")
		return err
	}
	var commit string
	tree, err := Ask(ctx, top, "write-tree")
	if err == nil {
		commit, err = Ask(ctx, top, "-c", "user.name=errand", "-c", "user.email=errand@localhost",
			"commit-tree", "-p", "HEAD", "-m", "The work to check", tree)
	}
	if err == nil {
		_, err = Ask(ctx, top, "update-ref", "refs/heads/"+branch, commit)
	}
	if err == nil {
		_, err = Ask(ctx, top, "symbolic-ref", "HEAD", "refs/heads/"+branch)
	}
	return err
}
