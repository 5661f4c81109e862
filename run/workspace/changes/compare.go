package changes

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/text"
)

// comparison turns the baseline and a later scan into a Set.
type comparison struct {
	*baseline
	set      *Set
	closed   *opener
	periods  periods
	others   othersWork
	pairs    []pair
	ignored  []pair  // the kept files among the ignored ones
	arrived  []place // names that are new or have a new file behind them, ignored ones too
	departed []place // ignored names that are gone
	hidden   []place // new names that are ignored, in old folders
}

// pair is a file that changed; either side may have no entry.
type pair struct {
	path     string
	old, now place
}

func (b *baseline) compare(ctx context.Context, others othersWork, withGit bool) (*Set, error) {
	top, closed := &folder{old: b.top}, &opener{}
	defer closed.closeAll()
	again := scanner{root: b.root, excluded: b.excluded, watch: b.watch, named: b.named, keepIgnored: b.keepIgnored, opener: closed}
	if err := again.scan(ctx, top); err != nil {
		return nil, err
	}
	c := &comparison{baseline: b, periods: b.record.periods(), closed: closed, others: others}
	c.set = &Set{Warnings: slices.Clone(b.warnings), dir: filepath.Clean(b.root), within: b.within, hashBytes: b.hashBytes(), begun: b.begun}
	c.folders(ctx, b.top, top)
	if err := c.fetchFromGit(ctx); err != nil {
		return nil, err
	}
	if err := c.unhide(ctx); err != nil {
		return nil, err
	}
	c.findForced(top)
	if err := c.findUnignored(ctx, top); err != nil {
		return nil, err
	}
	var own store
	for _, p := range c.pairs {
		if ctx.Err() != nil {
			break
		}
		c.recordFile(p, &own)
	}
	slices.SortFunc(c.set.Files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	if missing := c.set.missing(); missing != "" {
		c.set.Warnings = append(c.set.Warnings, "changed, but left out of any patch: "+missing)
	}
	c.recordIgnored()
	c.findMoves()
	c.noteBuilds()
	c.warnOfOthers(c.recordOverwritten(top))
	if withGit {
		c.set.unkept = c.set.unkept || b.refs != nil && !maps.Equal(b.refs, b.readRefs())
		if err := c.compareGitFolders(ctx); err != nil {
			return nil, err
		}
	}
	c.set.taken = time.Now().UnixNano()
	return c.set, context.Cause(ctx)
}

func (c *comparison) warnOfOthers(overwritten []string) {
	slices.SortFunc(c.set.theirs, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	var theirs, mixed []string
	for _, file := range c.set.theirs {
		theirs = append(theirs, file.Path)
	}
	for _, file := range c.set.Files {
		if file.byOthers && !c.listAll {
			mixed = append(mixed, file.Path)
		}
	}
	warn := func(paths []string, message string) {
		if paths != nil {
			c.set.Warnings = append(c.set.Warnings, message+text.List(paths, shownPaths))
		}
	}
	warn(theirs, "left out of the changes, because someone else changed them during the run: ")
	warn(mixed, "these changes may include what someone else did during the run, which undo and rollback keep: ")
	warn(overwritten, "the run overwrote or removed what someone else had saved meanwhile, which undo and rollback bring back: ")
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
	if !c.keepIgnored && c.ignoredDiffers(old, now) {
		c.set.unkept = true
	}
	if (old.isFile() && now.isFile() || old.isKeptFile() && now.isKeptFile()) && c.unchanged(old, now) {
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
	if old.isKeptFile() || now.isKeptFile() {
		c.ignored = append(c.ignored, pair{path, old, now})
	}
	if before, after := folderMode(old.entry), folderMode(now.entry); before != after && !c.folderByOthers(old, now) {
		c.set.folders = append(c.set.folders, folderChange{path, before, after, named.ignored})
	}
	c.noteNames(path, old, now)
}

// ignoredDiffers reports an ignored name that the run added, removed or wrote to.
func (c *comparison) ignoredDiffers(old, now place) bool {
	if now.entry == nil {
		return old.ignored
	}
	return now.ignored && now.Name != gitName && (old.entry == nil || old.Stamp != now.Stamp) && !c.periods.byOthers(now, c.begun)
}

// noteNames notes what may turn out to have been moved, hidden, or left in a new folder.
func (c *comparison) noteNames(path string, old, now place) {
	switch {
	case now.entry == nil:
		if old.ignored && old.Name != gitName && (!old.kept || old.image != nil && old.image.Missing != "") ||
			old.Name == gitName && !c.keepIgnored {
			c.departed = append(c.departed, old)
		}
		return
	case old.entry == nil || old.Inode != now.Inode:
		c.arrived = append(c.arrived, now)
	}
	switch {
	case !now.ignored || old.entry != nil && old.ignored:
	case old.in == nil || old.entry != nil:
		if !now.kept && !c.periods.byOthers(now, c.begun) {
			c.set.leftovers = append(c.set.leftovers, path)
		}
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
	return objectID(old.in.repo.index.HashBytes, now.Size, content) == old.object
}

// fetchFromGit gets from git the old content of the changed files that have no copy.
func (c *comparison) fetchFromGit(ctx context.Context) error {
	inGit := map[*repository][]place{}
	for _, p := range c.pairs {
		if p.old.isFile() && p.old.image == nil {
			inGit[p.old.in.repo] = append(inGit[p.old.in.repo], p.old)
		}
	}
	for repo, places := range inGit {
		if err := repo.fetch(ctx, places, c.store); err != nil {
			return err
		}
	}
	c.pairs = slices.DeleteFunc(c.pairs, func(p pair) bool { // the fetched form may be the one on disk
		return len(inGit) > 0 && p.old.isFile() && p.now.isFile() && c.unchanged(p.old, p.now)
	})
	return nil
}

func (c *comparison) recordFile(p pair, own *store) {
	file := File{Path: p.path}
	if p.old.isFile() {
		file.Before = own.adopt(p.old.image)
	}
	by := theRun
	if p.now.isFile() {
		by = c.periods.author(p.now, c.begun)
	} else if c.periods.removedByOthers(p.path) {
		by = others
	}
	file.byOthers = by != theRun
	if by == others && !c.listAll {
		c.set.theirs = append(c.set.theirs, file)
		return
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
			c.set.moves = append(c.set.moves, move{origin, p.path(), p.Inode})
			delete(origins, identity(p.Stamp))
		}
	}
}

// recordIgnored notes the changes to ignored files. Their new content is not kept, since a revert needs only to recognise it.
func (c *comparison) recordIgnored() {
	listed := map[string]bool{}
	for _, p := range c.pairs {
		// An ignored file that git has been made to track is listed as new, so a revert removes it and has to put it back.
		listed[p.path] = p.now.isFile()
		if p.old.entry == nil {
			if old := c.top.at(p.path); old.isKeptFile() {
				c.set.ignored = append(c.set.ignored, File{Path: p.path, Before: old.image.checked(), After: stampOnly(p.now.Stamp)})
			}
		}
	}
	var lost []string
	for _, p := range c.ignored {
		file := File{Path: p.path, group: c.groupOf(p.path)}
		if listed[p.path] {
			continue
		}
		if p.old.isKeptFile() {
			file.Before = p.old.image.checked()
		}
		if p.now.isKeptFile() {
			file.After, file.byOthers = stampOnly(p.now.Stamp), c.periods.byOthers(p.now, c.begun)
		} else {
			file.byOthers = c.periods.removedByOthers(p.path)
		}
		if file.Before != nil && file.Before.Missing != "" && !file.byOthers {
			lost = append(lost, fmt.Sprintf("%q (%s)", p.path, file.Before.Missing))
		}
		c.set.ignored = append(c.set.ignored, file)
	}
	if lost != nil {
		c.set.Warnings = append(c.set.Warnings,
			"these ignored files were changed or removed, and cannot be restored: "+text.List(lost, shownPaths))
	}
}

// stampOnly returns an image that is recognised by its size and time.
func stampOnly(seen files.Stamp) *Image {
	image := imageOf(seen)
	image.Missing = "not kept"
	return image
}

// at returns the entry at a slash-separated path below f, or nil.
func (f *folder) at(path string) (e *entry) {
	for name := range strings.SplitSeq(path, "/") {
		e = f.find(name)
		f = e.inside()
	}
	return e
}

// folderByOthers reports a folder that someone else removed, or a new one in which all is someone else's.
func (c *comparison) folderByOthers(old, now place) bool {
	if old.entry != nil {
		return now.entry == nil && c.periods.removedByOthers(old.path())
	}
	theirs := c.periods.byOthers(now, c.begun)
	if theirs && now.folder != nil {
		now.folder.each(func(f *folder, e *entry) { theirs = theirs && c.periods.byOthers(place{f, e}, c.begun) })
	}
	return theirs
}

// groupOf returns the outermost ignored folder that holds a path, or else the database whose journal it is, or else the path.
func (c *comparison) groupOf(path string) string {
	f := c.top
	for name := range strings.SplitSeq(parent(path), "/") {
		e := f.find(name)
		if e != nil && e.ignored {
			return f.path + name
		}
		f = e.inside()
	}
	for _, ending := range []string{"-wal", "-shm", "-journal"} {
		path = strings.TrimSuffix(path, ending)
	}
	return path
}
