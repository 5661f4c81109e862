package tree

import (
	"context"
	"os"
	"path/filepath"
	"strconv"

	"github.com/errand/errand/run/internal/files"
)

// Snapshot makes the copy as it stands the state to go back to.
func (m *Mirror) Snapshot(ctx context.Context) error {
	m.top.copy, _ = files.Lstat(m.To)
	p := &pass{Mirror: m}
	return p.run(ctx, func() { p.record(m.To, m.top) })
}

// record makes what a folder of the copy holds now the state of that folder.
func (p *pass) record(dir string, folder *node) {
	entries, err := files.List(dir)
	p.group.Fail(err)
	p.group.Count(len(entries))
	known := folder.inside
	folder.inside = make(map[string]*node, len(entries))
	for _, e := range entries {
		file := known[e.Name]
		if file == nil || !file.matches(e.Stamp) {
			file = &node{}
			p.sawChange(e.Changed)
		}
		// Git's objects can be large, and a check seldom removes one.
		file.copy, file.expendable = e.Stamp, folder.expendable || e.Name == "objects" && filepath.Base(dir) == gitName
		folder.inside[e.Name] = file
		if file.isDir() {
			p.group.Go(func() { p.record(filepath.Join(dir, e.Name), file) })
		}
	}
}

// Forget takes out of the state each file that drop accepts. drop gets its path in the copy, and its original's stamp.
func (m *Mirror) Forget(drop func(path string, original files.Stamp) bool) {
	var visit func(dir string, folder *node)
	visit = func(dir string, folder *node) {
		for name, file := range folder.inside {
			switch path := filepath.Join(dir, name); {
			case name == gitName:
			case file.isDir():
				visit(path, file)
			case file.original != files.Stamp{} && drop(path, file.original):
				delete(folder.inside, name)
			}
		}
	}
	visit(m.To, m.top)
}

// PutAside keeps the files of the state that the original no longer has. Call it before each use of the copy.
func (m *Mirror) PutAside(ctx context.Context) error {
	return m.putAside(ctx, func(name string, file *node) bool { return file.expendable || file.hasOriginal(name) })
}

// PutAllAside keeps every file of the state, which then comes back whatever happens to the original while the copy is in use.
func (m *Mirror) PutAllAside(ctx context.Context) error {
	return m.putAside(ctx, func(string, *node) bool { return false })
}

func (m *Mirror) putAside(ctx context.Context, skip func(name string, file *node) bool) error {
	if err := os.MkdirAll(m.aside, 0o700); err != nil {
		return err
	}
	p := &pass{Mirror: m}
	var visit func(dir string, folder *node)
	visit = func(dir string, folder *node) {
		p.group.Count(len(folder.inside))
		for name, file := range folder.inside {
			switch {
			case file.isDir():
				p.group.Go(func() { visit(filepath.Join(dir, name), file) })
			case file.copy.IsSpecial():
				delete(folder.inside, name)
			case file.aside == "" && !skip(name, file):
				file.aside = filepath.Join(m.aside, strconv.FormatInt(m.asideUsed.Add(1), 10))
				p.group.Fail(copyAsIs(filepath.Join(dir, name), file.aside, file.copy))
			}
		}
	}
	return p.run(ctx, func() { visit(m.To, m.top) })
}
