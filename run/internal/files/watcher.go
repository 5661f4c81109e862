package files

import (
	"maps"
	"slices"
	"sync"
)

// Watcher tells which folders may have changed, so that a large tree need not be read again. A folder that the system
// cannot watch is always among them. The zero Watcher is ready, and is safe for concurrent use.
type Watcher struct {
	// Content makes a write to a file count as a change to its folder. Otherwise only names count.
	Content bool
	// Few is the size of a tree, in folders, that is not worth watching, because ending the watches can take milliseconds.
	Few int

	mu        sync.Mutex
	unwatched map[string]bool
	notifier  notifier
}

// Add has Changed report the next change to the folder at a clean path. It comes before each reading of the folder.
// A nil Watcher does nothing.
func (w *Watcher) Add(dir string) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.unwatched == nil {
		w.unwatched = map[string]bool{}
	}
	if w.Few > 0 && len(w.unwatched) >= w.Few {
		w.Few = 0
		for parent := range w.unwatched { // Only its parent's watch can tell that a folder has moved.
			w.notifier.add(parent, w.Content)
		}
	}
	if w.Few > 0 || !w.notifier.add(dir, w.Content) {
		w.unwatched[dir] = true
	}
}

// Changed returns the folders that may have changed since they were added, parents first. Each has to be added again.
func (w *Watcher) Changed() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.notifier.drain(func(dir string) { w.unwatched[dir] = true })
	defer clear(w.unwatched)
	return slices.Sorted(maps.Keys(w.unwatched))
}

// Close ends the watches.
func (w *Watcher) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.notifier.close()
}
