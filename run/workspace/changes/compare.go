package changes

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/run/internal/files"
)

// comparison turns the baseline and a later scan into a Set.
type comparison struct {
	*baseline
	set      *Set
	pairs    []pair
	arrived  []place // names that are new or have a new file behind them, ignored ones too
	departed []place // ignored names that are gone
	hidden   []place // new names that are ignored, in old folders
}

// pair is a file that changed; either side may have no entry.
type pair struct {
	path     string
	old, now place
}

func (b *baseline) compare(ctx context.Context) (*Set, error) {
	top := &folder{old: b.top}
	if err := (&scanner{root: b.root, excluded: b.excluded, watch: b.watch}).scan(ctx, top); err != nil {
		return nil, err
	}
	c := &comparison{baseline: b}
	c.set = &Set{Warnings: slices.Clone(b.warnings), within: b.within, hashBytes: b.hashBytes(), begun: b.begun}
	c.folders(ctx, b.top, top)
	if err := c.fetchLent(ctx); err != nil {
		return nil, err
	}
	if err := c.unhide(ctx); err != nil {
		return nil, err
	}
	c.findForced(top)
	var own store
	for _, p := range c.pairs {
		if ctx.Err() != nil {
			break
		}
		c.record(p, &own)
	}
	slices.SortFunc(c.set.Files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	if missing := c.set.missing(); missing != "" {
		c.set.Warnings = append(c.set.Warnings, "changed, but left out of any patch: "+missing)
	}
	c.findMoves()
	c.set.taken = time.Now().UnixNano()
	return c.set, context.Cause(ctx)
}

// folders compares one folder then and now; either may be nil.
func (c *comparison) folders(ctx context.Context, old, now *folder) {
	if old != nil && old.err != nil || ctx.Err() != nil {
		return
	}
	if now != nil && now.err != nil {
		c.set.Warnings = append(c.set.Warnings, fmt.Sprintf("changes in %q may be missing: %v", now.path, now.err))
		if now.entries == nil {
			return
		}
	}
	var before, after []entry
	if old != nil {
		before = old.entries
	}
	if now != nil {
		after = now.entries
	}
	for len(before)+len(after) > 0 {
		was, is := place{in: old}, place{in: now}
		if len(after) == 0 || len(before) > 0 && before[0].Name <= after[0].Name {
			was.entry, before = &before[0], before[1:]
		}
		if len(after) > 0 && (was.entry == nil || was.Name == after[0].Name) {
			is.entry, after = &after[0], after[1:]
		}
		c.entries(was, is)
		if was.inside() != nil || is.inside() != nil {
			c.folders(ctx, was.inside(), is.inside())
		}
	}
}

func (c *comparison) entries(old, now place) {
	if old.isFile() && now.isFile() && c.unchanged(old, now) {
		if old.Inode != now.Inode {
			c.set.replaced = append(c.set.replaced, old.Inode)
		}
		return
	}
	named := old
	if old.entry == nil {
		named = now
	}
	path := named.path()
	if old.isFile() || now.isFile() {
		c.pairs = append(c.pairs, pair{path, old, now})
	}
	if before, after := folderMode(old.entry), folderMode(now.entry); before != after {
		c.set.folders = append(c.set.folders, folderChange{path, before, after})
	}
	switch {
	case now.entry == nil:
		if old.ignored {
			c.departed = append(c.departed, old)
		}
		return
	case old.entry == nil || old.Inode != now.Inode:
		c.arrived = append(c.arrived, now)
	}
	switch {
	case !now.ignored || old.entry != nil && old.ignored:
	case old.in == nil || old.entry != nil:
		c.set.leftovers = append(c.set.leftovers, path)
	case now.Name != gitName && !now.IsSpecial():
		c.hidden = append(c.hidden, now)
	}
}

func (c *comparison) unchanged(old, now place) bool {
	if old.Stamp == now.Stamp && (old.SettledBy(c.begun) || old.image == nil) {
		return true
	}
	return old.Mode == now.Mode && c.sameContent(old, now)
}

func (c *comparison) sameContent(old, now place) bool {
	if old.image != nil {
		return old.image.matches(c.abs(now.path()), now.Stamp)
	}
	if old.Size != now.Size {
		return false
	}
	content, err := files.OpenStamped(c.abs(now.path()), now.Stamp)
	if err != nil {
		return false
	}
	defer content.Close()
	return objectID(old.in.repo.index.HashBytes, now.Size, content) == old.indexed.Object()
}

// fetchLent gets from git the old content of the changed files that have no copy.
func (c *comparison) fetchLent(ctx context.Context) error {
	lent := map[*repository][]place{}
	for _, p := range c.pairs {
		if p.old.isFile() && p.old.image == nil {
			lent[p.old.in.repo] = append(lent[p.old.in.repo], p.old)
		}
	}
	for repo, places := range lent {
		if err := repo.fetch(ctx, places, &c.store); err != nil {
			return err
		}
	}
	c.pairs = slices.DeleteFunc(c.pairs, func(p pair) bool { // the fetched form may be the one on disk
		return len(lent) > 0 && p.old.isFile() && p.now.isFile() && c.unchanged(p.old, p.now)
	})
	return nil
}

func (c *comparison) record(p pair, own *store) {
	file := File{Path: p.path}
	if p.old.isFile() {
		file.Before = own.adopt(p.old.image)
	}
	if p.now.isFile() {
		file.After = own.capture(c.abs(p.path), p.now.Stamp)
	}
	c.set.Files = append(c.set.Files, file)
}

// findMoves notes ignored files and folders that now have another name. They look new, but are the only copy.
func (c *comparison) findMoves() {
	origins := map[files.Stamp]string{}
	identity := func(s files.Stamp) files.Stamp {
		return files.Stamp{Inode: s.Inode, Modified: s.Modified, Size: s.Size}
	}
	for _, p := range c.departed {
		if p.Inode != 0 {
			origins[identity(p.Stamp)] = p.path()
		}
	}
	for _, p := range c.arrived {
		if origin, ok := origins[identity(p.Stamp)]; ok {
			c.set.moves = append(c.set.moves, move{origin, p.path()})
			delete(origins, identity(p.Stamp))
		}
	}
}
