package changes

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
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

const stashLog = "logs/refs/stash"

// gitFolder is a repository's git folder as the run found it. It is tracked as a second tree, so that a revert works even if the
// folder is gone. Refs and stashes are compared by value, because git moves them between its files whenever it likes.
type gitFolder struct {
	*scanner
	top  *folder
	refs map[string]string
	// The git folders of the working trees inside and outside the workspace, as prefixes of paths in this one.
	own, otherWorktrees []string
}

func (g *gitFolder) dir() string { return filepath.Clean(g.root) }

func (g *gitFolder) prefixOf(dir string) string {
	return strings.TrimPrefix(filepath.ToSlash(dir+"/"), filepath.ToSlash(g.root))
}

func (g *gitFolder) noteOwn(repos []*repository) {
	for _, repo := range repos {
		if repo.Common == g.dir() {
			g.own = append(g.own, g.prefixOf(repo.Dir))
		}
	}
}

// readRefs also has those refs of the run's linked worktrees that are not files.
func (g *gitFolder) readRefs() (map[string]string, error) {
	refs, err := git.Refs(g.dir())
	for _, prefix := range g.own {
		if prefix != "" && git.UsesReftable(g.dir()) {
			own, failure := git.Refs(g.abs(prefix))
			err = cmp.Or(err, failure)
			if own["HEAD"] == "" {
				err = cmp.Or(err, fs.ErrNotExist)
			}
			for name, value := range own {
				if git.OfOneWorktree(name) {
					refs[prefix+name] = value
				}
			}
		}
	}
	return refs, err
}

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
		g.noteOwn(b.repos)
		g.excluded, g.tracks = pathsBelow(g.dir(), exclude), tracksInGit
		var unreadable error
		g.refs, unreadable = g.readRefs()
		if unreadable != nil { // Their files are kept all the same.
			clear(g.refs)
		}
		for _, dir := range (git.Repository{Common: g.dir()}).OtherWorktrees() {
			if !slices.ContainsFunc(b.repos, func(r *repository) bool { return r.Dir == dir }) {
				g.otherWorktrees = append(g.otherWorktrees, g.prefixOf(dir))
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

func tracksInGit(name string, isDir bool) bool {
	return isDir || name != "packed-refs" && name != stashLog && !isRef(name)
}

func (c *comparison) compareGitFolders(ctx context.Context) error {
	for _, g := range c.gits {
		set, err := c.compareGitFolder(ctx, g)
		if err != nil {
			return err
		}
		vital := func(f folderChange) bool { return f.path == "objects" || f.path == "refs" }
		if len(set.Files)+len(set.values) == 0 && !slices.ContainsFunc(set.folders, vital) {
			continue
		}
		if below, inside := relative(c.root, set.dir); inside {
			set.dir = below
		}
		c.set.gits = append(c.set.gits, set)
	}
	return nil
}

func (c *comparison) compareGitFolder(ctx context.Context, g *gitFolder) (gitChanges, error) {
	now, refs, unreadable := &folder{old: g.top}, map[string]string{}, fs.ErrNotExist
	if isRealFolder(g.dir()) {
		err := (&scanner{root: g.root, excluded: g.excluded, tracks: tracksInGit, opener: c.closed}).scan(ctx, now)
		if err != nil && now.err == nil {
			return gitChanges{}, err
		}
		refs, unreadable = g.readRefs()
	}
	inner := &comparison{baseline: &baseline{scanner: g.scanner, begun: c.begun}, set: &Set{}, periods: periods{all: c.periods.all}}
	inner.folders(ctx, g.top, now)
	set := gitChanges{dir: g.dir(), Set: &Set{folders: inner.set.folders}}
	var own store
	for _, p := range inner.pairs {
		file := File{Path: p.path}
		if p.old.isFile() {
			file.Before = p.old.image.checked()
			if staged := c.others.indexes[g.abs(p.path)]; staged != nil {
				file.Before = staged
			}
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
	// Only git can change one ref in a reftable. If it can no longer read that, all of its files come back instead.
	inTables := g.top.at("reftable/tables.list") != nil
	if inTables && (unreadable != nil || refs["HEAD"] == "" || g.refs["HEAD"] == "") {
		refs = nil
	}
	c.keepOwn(g, &set, now, refs, inTables)
	return set, context.Cause(ctx)
}

func sameStaged(a, b *Image) bool {
	left, errLeft := a.text()
	right, errRight := b.text()
	return errLeft == nil && errRight == nil && git.SameStaged(left, right)
}

func refImage(value string) *Image {
	if value == "" {
		return nil
	}
	return &Image{Mode: 0o644, Size: int64(len(value) + 1), data: []byte(value + "\n")}
}

func refValue(image *Image) string {
	text, _ := image.text() // It is in memory.
	return strings.TrimSuffix(text, "\n")
}

// keepOwn adds the run's changes to refs, unless refs is nil, and takes out the files that are someone else's.
func (c *comparison) keepOwn(g *gitFolder, set *gitChanges, now *folder, refs map[string]string, inTables bool) {
	authors, spared := c.authorsOf(g), map[string]bool{}
	var changed []File
	if refs != nil {
		changed = c.changedRefs(authors, now, refs, spared)
	}
	for _, file := range set.Files {
		if path.Base(file.Path) == "HEAD" && file.byOthers {
			spared[file.Path] = true
		}
	}
	inKeptTable := func(name string) bool {
		list := path.Join(path.Dir(name), "tables.list")
		return refs != nil && path.Base(path.Dir(name)) == "reftable" && g.top.at(list) != nil && now.at(list) != nil
	}
	set.Files = slices.DeleteFunc(set.Files, func(file File) bool {
		wholeTable := refs == nil && strings.Contains("/"+file.Path, "/reftable/")
		return !isObject(file.Path) && !wholeTable && (inKeptTable(file.Path) || !authors.ownsFile(file, spared))
	})
	set.folders = slices.DeleteFunc(set.folders, func(f folderChange) bool {
		prefix, private := worktreeOf(f.path + "/")
		return private && slices.Contains(authors.theirs, prefix) && !slices.Contains(authors.wrecked, prefix)
	})
	for _, file := range changed {
		if inTables || file.Path == git.Stashes {
			set.values = append(set.values, file)
		} else {
			set.Files = append(set.Files, file)
		}
	}
	slices.SortFunc(set.Files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	c.set.left = append(c.set.left, authors.left...)
}

// changedRefs returns the run's changes to refs, and notes in spared the refs that someone else has changed.
func (c *comparison) changedRefs(a *gitAuthors, now *folder, refs map[string]string, spared map[string]bool) (changed []File) {
	before := maps.Clone(a.refs)
	for _, m := range c.periods.moved {
		switch {
		case m.dir != a.root:
		case m.name == git.Stashes:
			before[m.name] = git.ChangeStashes(before[m.name], m.from, m.to)
		default:
			before[m.name], spared[m.name] = m.to, true
		}
	}
	both := maps.Clone(refs)
	maps.Copy(both, before)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		value := refs[name]
		// Nobody has watched the refs since a run was killed, so the time of their files has to do.
		holder := cmp.Or(now.at(name), now.at("reftable/tables.list"), now.find("packed-refs"))
		if name == git.Stashes {
			value, holder = a.ownStashes(before[name], value), cmp.Or(now.at(stashLog), holder)
		}
		afterKill := holder != nil && value != "" && c.record.killedAt != 0 && holder.Changed > c.record.killedAt
		if value != before[name] && !afterKill && (name == git.Stashes || a.ownsRef(name, value == "")) {
			a.movedByRun[name] = true
			changed = append(changed, File{Path: name, Before: refImage(before[name]), After: refImage(value)})
			continue
		}
		spared[name] = spared[name] || value != before[name]
		if spared[name] && strings.HasPrefix(name, "refs/") {
			if value == "" && a.refs[name] != "" {
				name += fmt.Sprintf(" (deleted, was %.12s)", a.refs[name])
			}
			a.left = append(a.left, name)
		}
	}
	return changed
}
