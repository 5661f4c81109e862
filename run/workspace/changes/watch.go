package changes

import (
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
)

// A removed file and a ref have no time of their own. So the run looks at them whenever it starts or stops acting.

// maxWatched bounds the folders that each look stamps, nearest to the top first. Beyond them, a removal counts as the run's.
const maxWatched = 500

// watch is what the last look found.
type watch struct {
	*baseline
	folders []*folder
	stamps  map[string]files.Stamp // It has only those that any later change would alter.
	gone    map[string]bool
	refs    map[*gitFolder]map[string]string
	holders map[*gitFolder][]string // the files and folders that change with any ref
}

func newWatch(b *baseline) *watch {
	w := &watch{
		baseline: b, folders: []*folder{b.top}, stamps: map[string]files.Stamp{}, gone: map[string]bool{},
		refs: map[*gitFolder]map[string]string{}, holders: map[*gitFolder][]string{},
	}
	for i := 0; i < len(w.folders); i++ {
		for _, e := range w.folders[i].entries {
			if e.folder != nil && !e.ignored && len(w.folders) < maxWatched {
				if w.folders = append(w.folders, e.folder); e.SettledBy(b.begun) {
					w.stamps[b.abs(e.folder.path)] = e.Stamp
				}
			}
		}
	}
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
		if touched, w.stamps[path] = true, now; !now.SettledBy(moment) {
			delete(w.stamps, path)
		}
	}
	return touched
}

// look writes to log what has been removed, and which refs have moved, since the last look.
func (w *watch) look(log io.Writer) {
	for _, f := range w.folders {
		if !w.touched(w.abs(f.path)) {
			continue
		}
		present := map[string]bool{}
		for _, entry := range files.Entries(w.abs(f.path)) {
			present[entry.Name()] = true
		}
		for i := range f.entries {
			name := f.path + f.entries[i].Name
			if present[f.entries[i].Name] || files.Exists(w.abs(name)) {
				delete(w.gone, name)
			} else if !w.gone[name] {
				w.gone[name] = true
				fmt.Fprintf(log, "%s %q\n", signRemoved, name)
			}
		}
	}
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
		w.refs[g] = now
	}
}

func (g *gitFolder) refHolders() []string {
	holders := []string{g.abs("packed-refs"), g.abs("logs/refs/stash"), g.abs("refs")}
	if git.UsesReftable(g.dir()) {
		for _, prefix := range append([]string{""}, g.own...) {
			holders = append(holders, g.abs(prefix+"reftable/tables.list"))
		}
	}
	for i := 2; i < len(holders) && i < maxWatched; i++ {
		for _, entry := range files.Entries(holders[i]) {
			if entry.IsDir() {
				holders = append(holders, filepath.Join(holders[i], entry.Name()))
			}
		}
	}
	return holders
}
