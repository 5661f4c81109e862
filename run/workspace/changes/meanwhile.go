package changes

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/errand/errand/run/internal/files"
)

// What other people save while the model thinks is in no baseline, and the run's next command may destroy it. So it is copied first.

// theirFile is a file as someone else left it.
type theirFile struct {
	seen  files.Stamp
	image *Image // It is nil if they removed the file.
	// overwritten says that the run has since changed or removed it.
	overwritten bool
}

// copyOthersFiles keeps each file that someone else has changed since the baseline.
func (w *watch) copyOthersFiles() {
	if len(w.stale) == 0 {
		return
	}
	now := &folder{old: w.latest}
	again := &scanner{
		root: w.root, excluded: w.excluded, watch: w.watch, named: w.named, keepIgnored: w.keepIgnored, watcher: w.watcher, stale: w.stale,
	}
	if again.scan(context.Background(), now) != nil {
		return // The comparison at the end reports it.
	}
	w.latest, w.stale = now, map[string]bool{}
	now.forgetOld()
	brought := len(w.inodes) > 0 // The files of a folder that has been moved keep their times.
	clear(w.inodes)
	if !w.keepIgnored {
		return
	}
	acted := sync.OnceValue(w.record.periods)
	now.each(func(f *folder, e *entry) {
		if e.Changed <= w.begun && !brought || !e.isFile() && !e.isKeptFile() {
			return
		}
		name := f.path + e.Name
		if old := w.top.at(name); w.judged[name] != e.Stamp && (old == nil || old.Stamp != e.Stamp) {
			w.judged[name] = e.Stamp
			if acted().byOthers(place{f, e}, w.begun) {
				w.theirs[name] = theirFile{seen: e.Stamp, image: w.copies.capture(w.abs(name), e.Stamp)}
			}
		}
	})
}

// reviewOthersFiles notes which of them the run has overwritten. One that changes while the run is idle is no longer worth keeping.
func (w *watch) reviewOthersFiles(wasActing bool) {
	for name, file := range w.theirs {
		if now, _ := files.Lstat(w.abs(name)); now == file.seen || file.overwritten {
			continue
		}
		file.overwritten = true
		if wasActing {
			w.theirs[name] = file
		} else {
			delete(w.theirs, name)
		}
	}
}

// recordOverwritten has a revert bring back the files of others that the run went on to change, in place of the baseline's.
// It returns those of them that are not among the changes.
func (c *comparison) recordOverwritten(top *folder) (paths []string) {
	for _, name := range slices.Sorted(maps.Keys(c.others.theirs)) {
		theirs, file := c.others.theirs[name], File{Path: name}
		if now := top.at(name); now == nil || now.Mode.IsDir() {
			if theirs.image == nil {
				continue
			}
			file.byOthers = c.periods.removedByOthers(name) && !theirs.overwritten
		} else if now.Stamp == theirs.seen {
			continue
		} else {
			dir := &folder{path: name[:len(name)-len(now.Name)]}
			file.After, file.byOthers = stampOnly(now.Stamp), c.periods.byOthers(place{dir, now}, c.begun)
		}
		file.Before = theirs.image
		c.set.ignored = append(slices.DeleteFunc(c.set.ignored, func(f File) bool { return f.Path == name }), file)
		if at := slices.IndexFunc(c.set.Files, func(f File) bool { return f.Path == name }); at >= 0 {
			c.set.Files[at].byOthers = true
		} else {
			paths = append(paths, name)
		}
	}
	return paths
}
