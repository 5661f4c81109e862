package changes

import (
	"cmp"
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
)

// minObjectBytes is the size of the smallest loose object, that of an empty file.
const minObjectBytes = 15

// gitFolder is a repository's git folder as the run found it. It is tracked as a second tree,
// so that a revert needs no git and works even if the folder is gone. Only refs are compared by value,
// because git moves them between loose files and packed-refs whenever it likes.
type gitFolder struct {
	*scanner
	top  *folder
	refs map[string]string
	// The git folders of the working trees that lie outside the workspace, as prefixes of paths in this one.
	otherWorktrees []string
}

func (g *gitFolder) dir() string { return filepath.Clean(g.root) }

// scanGitFolders scans each git folder that commands can write to.
func (b *baseline) scanGitFolders(ctx context.Context, exclude []string) error {
	workspace := filepath.Clean(b.root)
	for _, repo := range b.repos {
		if at := slices.IndexFunc(b.gits, func(g *gitFolder) bool { return g.dir() == repo.Common }); at >= 0 {
			repo.kept = b.gits[at]
		} else if repo.Common != "" && (files.Within(workspace, repo.Common) || repo.Mutual()) {
			repo.kept = &gitFolder{scanner: &scanner{root: files.WithSeparator(repo.Common), baseline: true}, top: &folder{}}
			b.gits = append(b.gits, repo.kept)
		}
	}
	slices.SortFunc(b.gits, func(a, b *gitFolder) int { return strings.Compare(a.root, b.root) })
	for _, g := range b.gits {
		// A submodule's git folder lies in its parent's, and is tracked on its own.
		for _, other := range b.gits {
			exclude = append(exclude, other.dir())
		}
		g.excluded, g.tracks, g.refs = pathsBelow(g.dir(), exclude), tracksInGit, git.Refs(g.dir())
		for _, dir := range (git.Repository{Common: g.dir()}).OtherWorktrees() {
			if !slices.ContainsFunc(b.repos, func(r *repository) bool { return r.Dir == dir }) {
				g.otherWorktrees = append(g.otherWorktrees, strings.TrimPrefix(filepath.ToSlash(dir+"/"), filepath.ToSlash(g.root)))
			}
		}
		if err := g.scan(ctx, g.top); err != nil {
			return err
		}
	}
	return nil
}

// isRealFolder is false for a link in a git folder's place, which would lead to some other repository.
func isRealFolder(dir string) bool { return files.IsDir(dir) && files.Real(dir) == dir }

func isRef(name string) bool {
	return strings.HasPrefix(name, "refs/") && !strings.HasSuffix(name, ".lock")
}

func isObject(name string) bool {
	return strings.Contains("/"+name, "/objects/") && !isRef(name) && !strings.HasPrefix(name, "logs/")
}

func isIndex(name string) bool {
	return name == "index" || path.Base(name) == "index" && !isRef(name) && !strings.HasPrefix(name, "logs/")
}

func tracksInGit(name string, isDir bool) bool { return isDir || name != "packed-refs" && !isRef(name) }

func (c *comparison) compareGitFolders(ctx context.Context) error {
	for _, g := range c.gits {
		set, err := c.compareGitFolder(ctx, g)
		if err != nil {
			return err
		}
		if len(set.Files) == 0 && !slices.ContainsFunc(set.folders, func(f folderChange) bool { return f.path == "objects" || f.path == "refs" }) {
			continue
		}
		dir := g.dir()
		if below, inside := relative(c.root, dir); inside {
			dir = below
		}
		c.set.gits = append(c.set.gits, gitChanges{dir, set})
	}
	return nil
}

func (c *comparison) compareGitFolder(ctx context.Context, g *gitFolder) (*Set, error) {
	now, refs := &folder{old: g.top}, map[string]string{}
	if isRealFolder(g.dir()) {
		if err := (&scanner{root: g.root, excluded: g.excluded, tracks: tracksInGit, opener: c.closed}).scan(ctx, now); err != nil && now.err == nil {
			return nil, err
		}
		refs = git.Refs(g.dir())
	}
	inner := &comparison{baseline: &baseline{scanner: g.scanner, begun: c.begun}, set: &Set{}, periods: c.periods}
	inner.folders(ctx, g.top, now)
	set := &Set{folders: inner.set.folders}
	var own store
	for _, p := range inner.pairs {
		file := File{Path: p.path}
		if p.old.isFile() {
			file.Before = p.old.image.checked()
			c.set.noteReplaced(file) // The folder may have been moved into the tree, where a revert has to remove it.
		}
		// A new object may be somebody's commit, and harms nothing unless it was emptied. A lock that is gone must not come back.
		if file.Before == nil && isObject(p.path) && p.now.Size >= minObjectBytes || file.Before != nil && strings.HasSuffix(p.path, ".lock") {
			continue
		}
		if p.now.isFile() {
			// An editor's git status rewrites the index at any time, so its time does not say who staged what.
			file.After, file.byOthers = stampOnly(p.now.Stamp), !isIndex(p.path) && c.periods.byOthers(p.now, c.begun)
			if isIndex(p.path) || path.Base(p.path) == "HEAD" {
				file.After = own.capture(g.abs(p.path), p.now.Stamp)
			}
		}
		if !isIndex(p.path) || !sameStaged(file.Before, file.After) {
			set.Files = append(set.Files, file)
		}
	}
	if len(set.Files) > 0 {
		c.set.replaced = append(c.set.replaced, inner.set.replaced...)
		g.top.each(func(_ *folder, e *entry) {
			if e.ignored { // These hold the refs, which come back by value.
				c.set.replaced = append(c.set.replaced, e.Inode)
			}
		})
	}
	set.Files = append(set.Files, c.changedRefs(g, now, refs)...)
	slices.SortFunc(set.Files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	set.Files = g.withoutOthers(set.Files, filepath.Clean(c.root))
	return set, context.Cause(ctx)
}

func sameStaged(a, b *Image) bool {
	left, errLeft := a.text()
	right, errRight := b.text()
	return errLeft == nil && errRight == nil && git.SameStaged(left, right)
}

func refImage(refs map[string]string, name string) *Image {
	value, ok := refs[name]
	if !ok {
		return nil
	}
	return &Image{Mode: 0o644, Size: int64(len(value) + 1), data: []byte(value + "\n")}
}

func (c *comparison) changedRefs(g *gitFolder, now *folder, refs map[string]string) (changed []File) {
	both := maps.Clone(refs)
	maps.Copy(both, g.refs)
	for name := range both {
		file := File{Path: name, Before: refImage(g.refs, name), After: refImage(refs, name)}
		if file.unchanged() {
			continue
		}
		if holder := cmp.Or(now.at(name), now.find("packed-refs")); holder != nil && file.After != nil {
			file.byOthers = c.periods.byOthers(place{now, holder}, c.begun)
		}
		changed = append(changed, file)
	}
	return changed
}

// withoutOthers leaves out what was done while the run was not acting, and what was done in other working trees.
// What has been removed always stays in, since putting it back loses nothing.
func (g *gitFolder) withoutOthers(changed []File, workspace string) []File {
	byPath := map[string]File{}
	for _, file := range changed {
		byPath[file.Path] = file
	}
	theirs := map[string]bool{}
	var theirFolders []string
	for _, dir := range (git.Repository{Common: g.dir()}).OtherWorktrees() {
		prefix := strings.TrimPrefix(filepath.ToSlash(dir+"/"), filepath.ToSlash(g.root))
		branch, other := strings.TrimPrefix(git.Head(dir), "ref: "), slices.Contains(g.otherWorktrees, prefix)
		log := byPath[prefix+"logs/HEAD"]
		moved := log.After != nil && (log.Before == nil || log.After.Size > log.Before.Size)
		if link, made := byPath[prefix+"gitdir"]; made && link.Before == nil {
			if top := strings.TrimSpace(git.ReadFile(dir, "gitdir")); !files.Within(workspace, top) && files.Exists(top) {
				theirFolders, other = append(theirFolders, prefix), true
			}
		}
		if other && moved {
			for _, name := range []string{prefix + "HEAD", prefix + "logs/HEAD", prefix + "ORIG_HEAD", prefix + "COMMIT_EDITMSG", branch, "logs/" + branch} {
				theirs[name] = true
			}
		}
		// The index goes with the commit that is checked out.
		theirs[prefix+"index"] = byPath[branch].byOthers || byPath[prefix+"HEAD"].byOthers || other && len(git.ReadIndex(dir).Entries) > 0
	}
	return slices.DeleteFunc(changed, func(file File) bool {
		inTheirFolder := slices.ContainsFunc(theirFolders, func(prefix string) bool { return strings.HasPrefix(file.Path, prefix) })
		return file.After != nil && !isObject(file.Path) && (file.byOthers || theirs[file.Path] || inTheirFolder)
	})
}
