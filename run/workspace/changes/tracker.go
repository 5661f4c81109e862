// Package changes finds what a run did to a tree, whichever program did it, and can show it as a patch or take it back.
// It works with or without git, and only ever reads a repository. docs/tracking.md gives its rules and limits.
package changes

import (
	"cmp"
	"context"
	"crypto/sha1"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/parallel"
	"github.com/errand/errand/run/workspace/git"
)

// A tree within both of these is copied whole, which is cheaper than starting git and depends on nothing.
const (
	smallTreeFiles = 1000
	smallTreeBytes = 16 << 20
)

// Options say what a Tracker leaves out or takes in, beyond what ignore files say.
type Options struct {
	// Absolute paths that are never changes. A folder excludes its content.
	Exclude []string
	// Globs, from the workspace, for files that are tracked even if ignored.
	Watch []string
	// PatchPrefix, if not nil, starts the paths in a patch in place of the way from the top of the repository.
	PatchPrefix *string
}

// Tracker compares a tree with its baseline. Its methods are safe for concurrent use.
type Tracker struct {
	dir     string
	options Options

	mu   sync.Mutex
	base *baseline
}

// baseline is the tree as the run found it.
type baseline struct {
	*scanner
	top      *folder
	within   string // the way from the top of the repository down to the workspace
	begun    int64
	store    store
	warnings []string
}

// NewTracker touches nothing until Begin.
func NewTracker(dir string, options Options) *Tracker { return &Tracker{dir: dir, options: options} }

// Begin takes the baseline, unless there is one. Call it before anything that may write.
func (t *Tracker) Begin(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.base != nil {
		return nil
	}
	dir := files.Real(t.dir)
	b := &baseline{top: &folder{}, begun: files.Clock()}
	b.scanner = &scanner{root: files.WithSeparator(dir), excluded: pathsBelow(dir, t.options.Exclude), baseline: true}
	for _, glob := range t.options.Watch {
		b.watch = append(b.watch, path.Clean(filepath.ToSlash(glob)))
	}
	if at, within := git.Enclosing(dir); within != "" {
		b.within = within
		b.enter(b.top, at, within)
	}
	err := b.scan(ctx, b.top)
	if err == nil {
		err = b.keepContent(ctx)
	}
	if err != nil {
		b.close()
		return fmt.Errorf("record the tree before changing it: %w", err)
	}
	b.unknown, b.visible = nil, nil
	t.base = b
	return nil
}

// Changes returns how the tree now differs from the baseline. The Set outlives the Tracker.
func (t *Tracker) Changes(ctx context.Context) (*Set, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.base == nil {
		return &Set{}, nil
	}
	set, err := t.base.compare(ctx)
	if err != nil {
		return nil, fmt.Errorf("find what changed: %w", err)
	}
	if t.options.PatchPrefix != nil {
		set.within = *t.options.PatchPrefix
	}
	return set, nil
}

// Close drops the baseline. A later Begin takes a new one.
func (t *Tracker) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	base := t.base
	if base == nil {
		return nil
	}
	t.base = nil
	return base.close()
}

func (b *baseline) close() error {
	for _, repo := range b.repos {
		for _, pack := range repo.packs {
			pack.Close()
		}
	}
	return b.store.close()
}

func (b *baseline) hashBytes() int {
	if b.top.repo == nil {
		return sha1.Size
	}
	return b.top.repo.index.HashBytes
}

// keepContent copies every file that git cannot give back.
func (b *baseline) keepContent(ctx context.Context) error {
	places, err := b.filesToCopy(ctx)
	if err != nil {
		return err
	}
	err = parallel.RunAfter(ctx, serialFiles, func(c *parallel.Group) {
		for batch := range slices.Chunk(places, 128) {
			c.Count(len(batch))
			c.Go(func() {
				for _, p := range batch {
					p.image = b.store.capture(b.abs(p.path()), p.Stamp)
				}
			})
		}
	})
	var missing []string
	for _, p := range places {
		if p.image != nil && p.image.Missing != "" {
			missing = append(missing, fmt.Sprintf("%q (%s)", p.path(), p.image.Missing))
		}
	}
	if missing != nil {
		b.warnings = append(b.warnings, "no copy was kept, so changes are listed but cannot be undone, for "+someOf(missing))
	}
	return err
}

func (b *baseline) filesToCopy(ctx context.Context) ([]place, error) {
	byRepo := map[*repository][]place{}
	b.top.each(func(f *folder, e *entry) {
		if e.isFile() {
			byRepo[f.repo] = append(byRepo[f.repo], place{f, e})
		}
	})
	var places []place
	for repo, own := range byRepo {
		if repo == nil || len(own) <= smallTreeFiles && totalSize(own) <= smallTreeBytes {
			places = append(places, own...)
			continue
		}
		// lend keeps the order, so one pass finds the rest.
		lent := repo.lend(ctx, slices.Clone(own))
		for _, p := range own {
			isLent := len(lent) > 0 && lent[0] == p
			if isLent {
				lent = lent[1:]
			}
			if !isLent || !p.SettledBy(b.begun) {
				places = append(places, p)
			}
		}
	}
	if totalSize(places) > maxStoreBytes {
		slices.SortFunc(places, func(a, b place) int { return cmp.Compare(a.Size, b.Size) }) // so that few go without
	}
	return places, context.Cause(ctx)
}

func totalSize(places []place) (total int64) {
	for _, p := range places {
		total += p.Size
	}
	return total
}
