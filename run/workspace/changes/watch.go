package changes

import (
	"fmt"
	"io"
	"maps"
	"path"
	"path/filepath"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
)

// A removed file and a ref have no time of their own. So the run looks at them whenever it starts or stops acting.

// maxRefFolders bounds the folders of refs that each look stamps.
const maxRefFolders = 500

// watch is what the last look found.
type watch struct {
	*baseline
	latest  *folder                // the tree as it was when the run last began to act
	stale   map[string]bool        // what may have changed since then, as a scanner takes it
	stamps  map[string]files.Stamp // It has only those that any later change would alter.
	inodes  map[string]uint64      // of the folders that have come since latest was read
	gone    map[string]bool
	refs    map[*gitFolder]map[string]string
	holders map[*gitFolder][]string // the files and folders that change with any ref

	othersWork
	judged map[string]files.Stamp
	copies store
}

// othersWork is what others have left in the tree while the run was idle.
type othersWork struct {
	theirs map[string]theirFile
	// indexes has git's index, by its absolute path, as it was when they last moved a ref.
	indexes map[string]*Image
}

func newWatch(b *baseline) *watch {
	w := &watch{
		baseline: b, latest: b.top, stale: map[string]bool{}, stamps: map[string]files.Stamp{}, gone: map[string]bool{},
		inodes: map[string]uint64{},
		refs:   map[*gitFolder]map[string]string{}, holders: map[*gitFolder][]string{},
		othersWork: othersWork{map[string]theirFile{}, map[string]*Image{}}, judged: map[string]files.Stamp{},
	}
	b.top.each(func(_ *folder, e *entry) {
		if e.folder != nil && e.SettledBy(b.begun) {
			w.stamps[b.abs(e.folder.path)] = e.Stamp
		}
	})
	for _, g := range b.gits {
		w.refs[g], w.holders[g] = g.refs, g.refHolders()
		for _, path := range w.holders[g] {
			if now, _ := files.Lstat(path); now.SettledBy(b.begun) {
				w.stamps[path] = now
			}
		}
	}
	return w
}

// touched reports whether any of the paths may have changed since the last look.
func (w *watch) touched(paths ...string) (touched bool) {
	moment := files.Clock()
	for _, path := range paths {
		now, _ := files.Lstat(path)
		if before, known := w.stamps[path]; known && before == now {
			continue
		}
		touched, w.stamps[path] = true, now
		if !now.SettledBy(moment) {
			delete(w.stamps, path)
		}
	}
	return touched
}

// look writes to log what has come and gone, and which refs have moved, since the last look. log is io.Discard if the run did it.
func (w *watch) look(log io.Writer) {
	w.reviewOthersFiles(log == io.Discard)
	for _, dir := range w.watcher.Changed() {
		name := filepath.ToSlash(strings.TrimPrefix(files.WithSeparator(dir), w.root))
		w.stale[name] = true
		for above := parent(strings.TrimSuffix(name, "/")); above != "" && !w.stale[above+"/"]; above = parent(above) {
			w.stale[above+"/"] = false
		}
	}
	for name, changed := range w.stale {
		if changed && w.touched(w.abs(name)) {
			w.noteNames(name, log)
		}
	}
	w.noteMovedRefs(log)
}

// noteNames looks for folders that have come to a folder, whose files keep their old times, and for all that has gone from it.
func (w *watch) noteNames(dir string, log io.Writer) {
	present := map[string]bool{}
	for _, entry := range files.Entries(w.abs(dir)) {
		if present[entry.Name()] = true; entry.IsDir() {
			w.noteFolder(dir+entry.Name(), log)
		}
	}
	f := w.top
	if dir != "" {
		if f = f.at(strings.TrimSuffix(dir, "/")).inside(); f == nil {
			return
		}
	}
	for i := range f.entries {
		name := f.path + f.entries[i].Name
		if present[f.entries[i].Name] || files.Exists(w.abs(name)) {
			delete(w.gone, name)
		} else if !w.gone[name] {
			w.gone[name] = true
			fmt.Fprintf(log, "%s %q\n", signRemoved, name)
			if e := &f.entries[i]; log != io.Discard && w.keepIgnored && (e.isFile() || e.isKeptFile()) {
				w.theirs[name] = theirFile{} // Should the run make it again, a revert removes it.
			}
		}
	}
}

func (w *watch) noteFolder(name string, log io.Writer) {
	before, known := w.inodes[name]
	if e := w.latest.at(name); !known && e != nil {
		before, known = e.Inode, e.Mode.IsDir()
	}
	if now, err := files.Lstat(w.abs(name)); err == nil && (!known || now.Inode != before) {
		w.inodes[name] = now.Inode
		sign := signBrought
		if log == io.Discard {
			sign = signMade
		}
		fmt.Fprintf(w.record.activity.file, "%s %q\n", sign, name)
	}
}

func (w *watch) noteMovedRefs(log io.Writer) {
	for _, g := range w.gits {
		if !w.touched(w.holders[g]...) {
			continue
		}
		w.holders[g] = g.refHolders()
		now, _ := g.readRefs()
		both := maps.Clone(now)
		maps.Copy(both, w.refs[g])
		for name := range both {
			if before := w.refs[g][name]; before != now[name] {
				fmt.Fprintf(log, "%s %q\n", signMoved, strings.Join([]string{g.root, name, before, now[name]}, "\x00"))
			}
		}
		if log != io.Discard && !maps.Equal(w.refs[g], now) {
			for _, prefix := range g.own {
				if seen, err := files.Lstat(g.abs(prefix + "index")); err == nil {
					w.indexes[g.abs(prefix+"index")] = w.copies.capture(g.abs(prefix+"index"), seen)
				}
			}
		}
		w.refs[g] = now
	}
}

// untouched returns the files of the baseline that a command names by their path, and that have not changed since a moment.
func (w *watch) untouched(command []string, since int64) (names []string) {
	for _, text := range command {
		for word := range strings.FieldsFuncSeq(text, endsWord) {
			name := path.Clean(strings.TrimPrefix(word, w.root))
			if !w.top.at(name).isFile() {
				continue
			}
			if now, err := files.Lstat(w.abs(name)); err == nil && now.SettledBy(since) {
				names = append(names, name)
			}
		}
	}
	return names
}

func (g *gitFolder) refHolders() []string {
	holders := []string{g.abs("packed-refs"), g.abs("logs/refs/stash"), g.abs("refs")}
	if git.UsesReftable(g.dir()) {
		for _, prefix := range append([]string{""}, g.own...) {
			holders = append(holders, g.abs(prefix+"reftable/tables.list"))
		}
	}
	for i := 2; i < len(holders) && i < maxRefFolders; i++ {
		for _, entry := range files.Entries(holders[i]) {
			if entry.IsDir() {
				holders = append(holders, filepath.Join(holders[i], entry.Name()))
			}
		}
	}
	return holders
}
