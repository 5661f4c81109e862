package changes

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/schemas"
)

// gitChanges is how one git folder differs from the baseline.
type gitChanges struct {
	dir string // from the workspace, or absolute if it lies outside
	*Set
	values []File // the stashes, and refs that only git can set
}

// isState reports whether a file says what is committed, checked out or staged. Git's other files only support those.
func isState(name string) bool {
	return isRef(name) || isIndex(name) || path.Base(name) == "HEAD" && !strings.Contains(name, "logs/")
}

func (g gitChanges) list() (list []schemas.Change) {
	for _, file := range slices.Concat(g.Files, g.values) {
		if isState(file.Path) || file.Path == git.Stashes {
			list = append(list, schemas.Change{Path: path.Join(g.dir, file.Path), Action: file.Action()})
		}
	}
	if list == nil {
		list = []schemas.Change{{Path: g.dir, Action: "modified"}}
	}
	return list
}

// conflicts lists the refs, HEADs and indexes that are neither as the run left them nor as it found them.
func (g gitChanges) conflicts(workspace string) (conflicts []string) {
	dir := files.Join(files.Real(workspace), g.dir)
	if !isRealFolder(dir) { // There is no later work to lose.
		return nil
	}
	refs := g.refsNow(dir)
	for i, file := range slices.Concat(g.Files, g.values) {
		if !isState(file.Path) {
			continue
		}
		now := refImage(refs[file.Path])
		if !isRef(file.Path) && i < len(g.Files) {
			now = &Image{data: []byte(git.ReadFile(dir, file.Path))}
		}
		same := func(image *Image) bool {
			return isIndex(file.Path) && sameStaged(image, now) || sameBytes(image.Open(), now.Open())
		}
		if !same(file.After) && !same(file.Before) {
			conflicts = append(conflicts, path.Join(g.dir, file.Path))
		}
	}
	return conflicts
}

// refsNow returns the refs in dir, under the names that the changes have for them.
func (g gitChanges) refsNow(dir string) map[string]string {
	folder := &gitFolder{scanner: &scanner{root: files.WithSeparator(dir)}}
	for _, file := range g.values {
		if prefix, _ := worktreeOf(file.Path); !slices.Contains(folder.own, prefix) {
			folder.own = append(folder.own, prefix)
		}
	}
	refs, _ := folder.readRefs() // What git cannot read, it will refuse to set.

	// Changes of version 2 have the newest stash as a ref.
	if stashes := git.StashEntries(refs[git.Stashes]); len(stashes) > 0 {
		refs["refs/stash"], _, _ = strings.Cut(stashes[len(stashes)-1], " ")
	}
	return refs
}

// restoreValues comes last, because git needs the rest of its folder.
func (g gitChanges) restoreValues(dir string, aside *Aside) (err error) {
	if len(g.values) == 0 || !isRealFolder(dir) {
		return nil
	}
	ctx, now := context.Background(), g.refsNow(dir)
	byWorktree := map[string]map[string]string{}
	for _, file := range g.values {
		before := refValue(file.Before)
		err = errors.Join(err, aside.keepImage(path.Join(gitName, file.Path), file.After))
		if file.Path == git.Stashes {
			stashes := now[git.Stashes]
			err = errors.Join(err, git.SetStashes(ctx, dir, stashes, git.ChangeStashes(stashes, refValue(file.After), before)))
		} else if prefix, _ := worktreeOf(file.Path); now[file.Path] != before {
			if byWorktree[prefix] == nil {
				byWorktree[prefix] = map[string]string{}
			}
			byWorktree[prefix][strings.TrimPrefix(file.Path, prefix)] = before
		}
	}
	for prefix, values := range byWorktree {
		err = errors.Join(err, git.SetRefs(ctx, filepath.Join(dir, prefix), "errand: undo", values, nil))
	}
	return err
}

// undo restores the git folder. Objects come first, so that an undo that is cut short leaves no ref without its commit.
func (g gitChanges) undo(workspace string, aside *Aside) (spared []string, err error) {
	base, prefix := workspace, g.dir
	if filepath.IsAbs(g.dir) {
		base, prefix = filepath.Dir(g.dir), filepath.Base(g.dir)
	}
	objects, rest := &Set{}, &Set{}
	for _, f := range g.folders {
		f.path = prefix + "/" + f.path
		rest.folders = append(rest.folders, f)
	}
	for _, file := range g.Files {
		name := file.Path
		switch file.Path = prefix + "/" + name; {
		case isObject(name):
			objects.Files = append(objects.Files, file)
		case isState(name):
			rest.Files = append(rest.Files, file)
		default:
			rest.ignored = append(rest.ignored, file)
		}
	}
	err = errors.Join(clearWayTo(base, prefix, aside), objects.revert(base, "restore", aside), g.unpackRefs(base, prefix, aside))
	spared, failure := rest.Undo(base, aside)
	return spared, errors.Join(err, failure, g.restoreValues(files.Join(files.Real(workspace), g.dir), aside))
}

// clearWayTo removes a file or link that stands in the git folder's place.
func clearWayTo(base, name string, aside *Aside) error {
	root, err := os.OpenRoot(base)
	if err != nil {
		return err
	}
	defer root.Close()
	if newSurvey(base).firstNonFolder(name) != name || !files.Exists(filepath.Join(base, name)) {
		return nil
	}
	if err := aside.Keep(root, name); err != nil {
		return err
	}
	return root.Remove(name)
}

// unpackRefs takes the refs that the run made out of packed-refs, and whatever else there is no ref.
func (g gitChanges) unpackRefs(base, prefix string, aside *Aside) error {
	made := map[string]bool{}
	for _, file := range g.Files {
		made[file.Path] = file.Before == nil
	}
	name := prefix + "/packed-refs"
	packed := git.ReadFile(base, name)
	kept := git.PackedRefsWithout(packed, made)
	if kept == packed || newSurvey(base).firstNonFolder(prefix) != "" {
		return nil
	}
	root, err := os.OpenRoot(base)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := aside.Keep(root, name); err != nil {
		return err
	}
	return files.WriteIn(root, name, []byte(kept))
}
