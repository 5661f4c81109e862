package changes

import (
	"cmp"
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/parallel"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/workspace/git"
)

// A tree within both of these is copied whole, which is cheaper than starting git and depends on nothing.
const (
	smallTreeFiles = 1000
	smallTreeBytes = 16 << 20
)

// baseline is the tree as the run found it.
type baseline struct {
	*scanner
	top      *folder
	within   string // the way from the top of the repository down to the workspace
	begun    int64
	store    *store
	warnings []string
	listAll  bool

	record *record // It is nil where nobody else writes, as in a copy.

	refs map[string]string // It is set only in place, where git's state is not kept.

	// Only a baseline that is for undo has these.
	gits   []*gitFolder
	unkept []string // the absolute paths of files that could not be kept
}

func (b *baseline) take(ctx context.Context, dir string, options Options) (err error) {
	b.top, b.begun, b.store = &folder{}, files.Clock(), &store{}
	b.scanner = &scanner{
		root: files.WithSeparator(dir), excluded: pathsBelow(dir, options.Exclude), baseline: true, keepIgnored: options.ForUndo,
	}
	for _, glob := range options.Watch {
		b.watch = append(b.watch, path.Clean(filepath.ToSlash(glob)))
	}
	b.listAll = options.ListAll
	b.named = map[string]bool{}
	for _, file := range options.WatchPaths {
		b.named[file] = true
		for folder := parent(file); folder != ""; folder = parent(folder) {
			b.named[folder+"/"] = true
		}
	}
	if options.ForUndo || options.InPlace {
		if b.record, err = newRecord(options, dir); err != nil {
			return err
		}
		b.watcher = &files.Watcher{Content: true}
		defer func() { b.record.activity.watch = newWatch(b) }()
	}
	if options.ForUndo {
		b.store.path = filepath.Join(b.record.dir, contentName)
	}
	if at, within := git.Enclosing(dir); within != "" {
		b.within = within
		b.enter(b.top, at, within)
	}
	if err := b.scan(ctx, b.top); err != nil {
		return err
	}
	b.unknown, b.visible = nil, nil
	if !options.ForUndo {
		if options.InPlace {
			b.refs = b.readRefs()
		}
		return b.keepContent(ctx)
	}
	if err := b.scanGitFolders(ctx, options.Exclude); err != nil {
		return err
	}
	if err := b.keepContent(ctx); err != nil {
		return err
	}
	return b.save(options.Owner)
}

func (b *baseline) close(leave bool) error {
	for _, repo := range b.repos {
		for _, pack := range repo.packs {
			pack.Close()
		}
	}
	var err error
	if b.watcher != nil {
		b.watcher.Close()
	}
	if b.record != nil {
		err = b.record.close(leave)
	}
	if b.keepIgnored { // The store's file stays open for as long as a Set needs it.
		return err
	}
	return errors.Join(err, b.store.close())
}

func (b *baseline) readRefs() (refs map[string]string) {
	if b.top.repo != nil {
		refs, _ = git.Refs(b.top.repo.Common) // Refs that cannot be read count as changed.
	}
	return refs
}

func (b *baseline) hashBytes() int {
	if b.top.repo == nil {
		return sha1.Size
	}
	return b.top.repo.index.HashBytes
}

// original is a file whose content has to be kept.
type original struct {
	path string // absolute
	*entry
}

// keepContent keeps every file that git cannot give back.
func (b *baseline) keepContent(ctx context.Context) error {
	originals := b.filesToKeep(ctx)
	var total int64
	for _, file := range originals {
		total += file.Size
	}
	if total > copyBudget { // The smallest go first, so that few go without a copy.
		slices.SortFunc(originals, func(a, b original) int { return cmp.Compare(a.Size, b.Size) })
	}
	err := parallel.RunAfter(ctx, serialFiles, func(group *parallel.Group) {
		for batch := range slices.Chunk(originals, 128) {
			group.Count(len(batch))
			group.Go(func() {
				for _, file := range batch {
					if b.keepIgnored {
						file.image = b.record.keep(file.path, &file.Stamp, b.store)
					} else {
						file.image = b.store.capture(file.path, file.Stamp)
					}
				}
			})
		}
	})
	var missing []string
	for _, file := range originals {
		if file.image != nil && file.image.Missing != "" && files.Exists(file.path) {
			missing = append(missing, fmt.Sprintf("%q (%s)", strings.TrimPrefix(file.path, b.root), file.image.Missing))
			b.unkept = append(b.unkept, file.path)
		}
	}
	if missing != nil {
		b.warnings = append(b.warnings, "no copy was kept, so changes cannot be undone, for "+text.List(missing, shownPaths))
	}
	return err
}

func (b *baseline) filesToKeep(ctx context.Context) (originals []original) {
	add := func(s *scanner, p place) { originals = append(originals, original{s.abs(p.path()), p.entry}) }
	for _, g := range b.gits {
		g.top.each(func(f *folder, e *entry) {
			if e.isFile() {
				add(g.scanner, place{f, e})
			}
		})
	}
	byRepo := map[*repository][]place{}
	b.top.each(func(f *folder, e *entry) {
		if e.isFile() {
			byRepo[f.repo] = append(byRepo[f.repo], place{f, e})
		} else if e.isKeptFile() {
			add(b.scanner, place{f, e})
		}
	})
	for repo, own := range byRepo {
		if repo != nil && (len(own) > smallTreeFiles || totalSize(own) > smallTreeBytes) {
			for _, p := range repo.storedInGit(ctx, slices.Clone(own)) {
				p.object = p.indexed.Object()
			}
		}
		for _, p := range own {
			if p.object == "" || !p.SettledBy(b.begun) {
				add(b.scanner, p)
			}
		}
	}
	return originals
}

func totalSize(places []place) (total int64) {
	for _, p := range places {
		total += p.Size
	}
	return total
}
