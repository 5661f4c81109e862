// Package changes finds what a run did to a tree, whichever program did it, and can show it as a patch or take it back.
// It works with or without git. docs/undo.md gives its rules and limits.
package changes

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/errand/errand/run/internal/files"
)

// maxUnkept bounds the paths that AtRisk returns. Past it, their folders stand for them.
const maxUnkept = 100

// Options say what a Tracker leaves out or takes in, beyond what ignore files say.
type Options struct {
	// Absolute paths that are never changes. A folder excludes its content.
	Exclude []string
	// Globs, from the workspace, for files that are tracked even if ignored.
	Watch []string
	// Exact paths, from the workspace and with forward slashes, of more files that are tracked even if ignored.
	WatchPaths []string
	// PatchPrefix, if not nil, starts the paths in a patch in place of the way from the top of the repository.
	PatchPrefix *string

	// InPlace says that other people may write to the tree too, so that their changes have to be told from the run's.
	InPlace bool
	// ListAll keeps other people's changes in Files, for a run that may also write without calling Act. A revert still leaves them.
	ListAll bool
	// ForUndo is InPlace, and also keeps ignored files and git's own state, which a revert then restores.
	ForUndo bool
	// Record is the folder in which runs find each other, and in which Abandoned finds the baseline of one that was killed.
	Record string
	// Owner is kept in the record, for the caller's use. Without one, the baseline ends with the process.
	Owner string
}

// Tracker compares a tree with its baseline. Its methods are safe for concurrent use.
type Tracker struct {
	dir     string
	options Options

	mu    sync.Mutex
	base  *baseline
	err   error // why an abandoned baseline could not be read
	leave bool
}

// NewTracker touches nothing until Begin or Act.
func NewTracker(dir string, options Options) *Tracker { return &Tracker{dir: dir, options: options} }

// Begin takes the baseline, unless there is one. Every change from now on counts as the run's.
func (t *Tracker) Begin(ctx context.Context, about ...string) error {
	_, err := t.Act(ctx, about...)
	return err
}

// Act takes the baseline, unless there is one, before a write or a command that ends when done is called.
// What changes while nothing is acting is someone else's. about is the command or the path, which decides where the time cannot.
func (t *Tracker) Act(ctx context.Context, about ...string) (done func(), err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.base == nil {
		b := &baseline{}
		if err := cmp.Or(b.take(ctx, files.Real(t.dir), t.options), context.Cause(ctx)); err != nil {
			b.close(false)
			return nil, fmt.Errorf("record the tree before changing it: %w", err)
		}
		t.base = b
	}
	if t.base.record == nil {
		return func() {}, nil
	}
	return t.base.record.activity.start(about), nil
}

// AtRisk reports whether a baseline for undo keeps some files only as hard links, which a write in place would spoil.
// It also returns the absolute paths of what it could not keep at all.
func (t *Tracker) AtRisk() (linked bool, unkept []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.base == nil || !t.base.keepIgnored {
		return false, nil
	}
	unkept = slices.Clone(t.base.unkept)
	for shortened := true; shortened && len(unkept) > maxUnkept; {
		shortened = false
		for i, path := range unkept {
			if dir := filepath.Dir(path); len(dir) >= len(t.base.root) {
				unkept[i], shortened = dir, true
			}
		}
		slices.Sort(unkept)
		unkept = slices.Compact(unkept)
	}
	return t.base.record.linked.Load(), unkept
}

// Owner returns Options.Owner.
func (t *Tracker) Owner() string { return t.options.Owner }

// Changes returns how the tree now differs from the baseline. The Set outlives the Tracker,
// except for the old content of large ignored files and of git's packs, which Encode keeps.
func (t *Tracker) Changes(ctx context.Context) (*Set, error) { return t.compare(ctx, true) }

// ChangesToFiles is Changes without the reading of git's own folders, which only a revert needs.
func (t *Tracker) ChangesToFiles(ctx context.Context) (*Set, error) { return t.compare(ctx, false) }

func (t *Tracker) compare(ctx context.Context, withGit bool) (*Set, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.base == nil || t.err != nil {
		return &Set{dir: t.dir}, t.err
	}
	var others othersWork
	if r := t.base.record; r != nil && r.killedAt != 0 {
		time.Sleep(min(lastWrites, time.Until(time.Unix(0, r.killedAt)))) // The run's last processes may still be writing.
	} else if r != nil {
		others = r.activity.catchUp()
	}
	set, err := t.base.compare(ctx, others, withGit)
	if err != nil {
		return nil, fmt.Errorf("find what changed: %w", err)
	}
	if t.options.PatchPrefix != nil {
		set.within = *t.options.PatchPrefix
	}
	return set, nil
}

// Leave has Close leave the record for Abandoned to find, because the changes could not be stored.
func (t *Tracker) Leave() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.leave = true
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
	return base.close(t.leave)
}
