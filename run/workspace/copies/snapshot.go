package copies

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/parallel"
)

// maxNeighbours is the size of the largest folder whose entries a snapshot gets links to.
const maxNeighbours = 1000

// Snapshot is a copy that can be brought back to one state, whatever has become of its original since.
//
// It keeps no second copy of that state. A file comes back from the original if that has not changed,
// and PutAside keeps the others just before the snapshot is used.
type Snapshot struct {
	*Copy

	top   *kept
	aside string
	count atomic.Int64
}

// kept is a file or folder of the state to go back to.
type kept struct {
	// original is zero if the original does not have the same content.
	original, copy files.Stamp
	// aside is where the content was put aside, or "".
	aside  string
	inside map[string]*kept
	// expendable files are build outputs, which are left out when they cannot be brought back.
	expendable bool
}

// Snapshot makes the copy as it stands the state to go back to.
func (c *Copy) Snapshot(ctx context.Context) (*Snapshot, error) {
	s := &Snapshot{Copy: c, top: &kept{}}
	var err error
	if s.aside, err = c.pool.nextDir(ctx); err != nil {
		return nil, err
	}
	s.top.copy, _ = files.Lstat(c.to)
	err = errors.Join(os.Mkdir(s.aside, 0o700), s.walk(ctx, func(g *parallel.Group) { s.record(g, c.to, s.top, c.top) }))
	c.linkNeighbours()
	waitForTick()
	return s, err
}

// Release drops the state, and gives the copy back to its pool.
func (s *Snapshot) Release() {
	_ = files.RemoveAll(s.aside) // What is left goes when the pool closes.
	s.Copy.Release()
}

func (s *Snapshot) walk(ctx context.Context, start func(*parallel.Group)) error {
	if err := parallel.RunAfter(ctx, serialFiles, start); err != nil {
		return copyFailed(ctx, err)
	}
	return nil
}

// waitForTick returns once a write would give a file another change time than any that it has now.
func waitForTick() {
	for now, tries := time.Now().UnixNano(), 0; files.Clock() <= now && tries < 40; tries++ {
		time.Sleep(500 * time.Microsecond)
	}
}

// linkNeighbours lets a relative path out of the copy, such as ../library, lead where it does from the original.
func (c *Copy) linkNeighbours() {
	entries, _ := os.ReadDir(filepath.Dir(c.origin))
	if len(entries) > maxNeighbours {
		return
	}
	for _, entry := range entries {
		_ = os.Symlink(filepath.Join(filepath.Dir(c.origin), entry.Name()), filepath.Join(filepath.Dir(c.to), entry.Name())) // The copy's own name is taken.
	}
}

func (s *Snapshot) record(g *parallel.Group, dir string, folder *kept, known *copied) {
	entries, err := files.List(dir)
	g.Fail(err)
	g.Count(len(entries))
	folder.inside = make(map[string]*kept, len(entries))
	for _, e := range entries {
		// Git's objects can be large, and a check seldom removes one.
		file := &kept{copy: e.Stamp, expendable: folder.expendable || (e.Name == "objects" && filepath.Base(dir) == gitName)}
		folder.inside[e.Name] = file
		record := cmp.Or(known.inside[e.Name], &copied{})
		if e.Mode.IsDir() {
			g.Go(func() { s.record(g, filepath.Join(dir, e.Name), file, record) })
		} else if record.copy == e.Stamp {
			file.original = record.original
		}
	}
}

// Forget takes out of the state each file that drop accepts. drop gets its path in the copy, and its original's stamp.
func (s *Snapshot) Forget(drop func(path string, original files.Stamp) bool) {
	var visit func(dir string, folder *kept)
	visit = func(dir string, folder *kept) {
		for name, file := range folder.inside {
			switch path := filepath.Join(dir, name); {
			case name == gitName:
			case file.copy.Mode.IsDir():
				visit(path, file)
			case file.original != files.Stamp{} && drop(path, file.original):
				delete(folder.inside, name)
			}
		}
	}
	visit(s.to, s.top)
}

// PutAside puts aside the files that the original no longer has. Call it before each use, while nothing writes to the original.
func (s *Snapshot) PutAside(ctx context.Context) error {
	return s.walk(ctx, func(g *parallel.Group) { s.putAsideIn(g, s.from, s.to, s.top) })
}

func (s *Snapshot) putAsideIn(g *parallel.Group, from, to string, folder *kept) {
	entries, _ := files.List(from) // A folder that is gone has none.
	originals := make(map[string]files.Stamp, len(entries))
	for _, e := range entries {
		originals[e.Name] = e.Stamp
	}
	g.Count(len(folder.inside))
	for name, file := range folder.inside {
		switch path := filepath.Join(to, name); {
		case file.expendable || file.aside != "":
		case file.copy.Mode.IsDir():
			g.Go(func() { s.putAsideIn(g, filepath.Join(from, name), path, file) })
		case file.original == files.Stamp{} || file.original != originals[name]:
			file.aside = filepath.Join(s.aside, strconv.FormatInt(s.count.Add(1), 10))
			g.Fail(copyAsIs(path, file.aside, file.copy))
		}
	}
}

func copyAsIs(from, to string, stamp files.Stamp) error {
	if stamp.IsLink() {
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return writeCopy(to, stamp, source)
}

// Restoring holds the optional parts of a Restore. Its functions may be called from several goroutines.
type Restoring struct {
	// Keep accepts the new folders that stay. They become part of the state for as long as nothing changes their files.
	Keep func(name string) bool
	// OnWritten gets each file of the state that has been written to, before it is brought back. Build outputs are left out.
	OnWritten func(path string)
}

// Restore brings the snapshot back to its state, and returns the absolute paths that differed. No process may be using it.
func (s *Snapshot) Restore(ctx context.Context, how Restoring) (changed []string, err error) {
	r := &restorer{Snapshot: s, mirror: &mirror{Copy: s.Copy}, Restoring: how}
	err = s.walk(ctx, func(g *parallel.Group) {
		r.mirror.group = g
		r.folder(s.from, s.to, s.top)
	})
	waitForTick()
	return r.changed, err
}

type restorer struct {
	*Snapshot
	mirror *mirror
	Restoring

	mu      sync.Mutex
	changed []string
}

func (r *restorer) note(path string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changed = append(r.changed, path)
}

func (r *restorer) folder(from, to string, folder *kept) {
	g := r.mirror.group
	mode, _ := files.Lstat(to)
	if mode.Mode&0o700 != 0o700 {
		g.Fail(os.Chmod(to, mode.Mode|0o700))
	}
	entries, err := files.List(to)
	g.Fail(err)
	g.Count(len(entries))
	intact := make(map[string]bool, len(entries))
	for _, e := range entries {
		file, path := folder.inside[e.Name], filepath.Join(to, e.Name)
		switch {
		case file != nil && (file.copy == e.Stamp || (file.copy.Mode.IsDir() && e.Mode.IsDir())):
			intact[e.Name] = true
		case file == nil && e.Mode.IsDir() && r.Keep != nil && r.Keep(e.Name):
			file = &kept{copy: e.Stamp, expendable: true}
			defer func() { folder.inside[e.Name] = file }() // The loop below must not visit it while it is being recorded.
			g.Go(func() { r.record(g, path, file, &copied{}) })
		default:
			if file != nil && !file.expendable && r.OnWritten != nil {
				r.OnWritten(path)
			}
			if g.Fail(files.RemoveAll(path)); file == nil {
				r.note(path)
			}
		}
	}
	for name, file := range folder.inside {
		original, path := filepath.Join(from, name), filepath.Join(to, name)
		if !intact[name] {
			r.note(path)
			if !r.bringBack(original, path, file) {
				delete(folder.inside, name)
				continue
			}
		}
		if file.copy.Mode.IsDir() {
			g.Go(func() { r.folder(original, path, file) })
		}
	}
	if mode.Mode != folder.copy.Mode || mode.Mode&0o700 != 0o700 {
		g.Fail(os.Chmod(to, folder.copy.Mode))
	}
}

// bringBack reports false for a build output whose content is gone.
func (r *restorer) bringBack(original, path string, file *kept) bool {
	var err error
	switch now, _ := files.Lstat(original); {
	case file.copy.Mode.IsDir():
		r.mirror.group.Fail(os.Mkdir(path, 0o700))
		return true
	case file.aside != "":
		err = copyAsIs(file.aside, path, file.copy)
	case file.original != files.Stamp{} && now == file.original:
		worktree, _, inGit := strings.Cut(original, string(filepath.Separator)+gitName+string(filepath.Separator))
		if !inGit {
			worktree = ""
		}
		err = r.mirror.write(source{path: original, Stamp: now}, path, worktree)
	case file.expendable:
		return false
	default:
		err = fmt.Errorf("%s changed while a check was changing its copy", original)
	}
	if err == nil {
		file.copy, err = files.Lstat(path)
	}
	r.mirror.group.Fail(err)
	return true
}

// Exceeds reports whether a copy of the pool's folder would have more files or bytes than these. It stops counting there.
func (p *Pool) Exceeds(ctx context.Context, maxFiles, maxBytes int64) bool {
	excluded := map[string]bool{files.ScratchParent(""): true}
	for _, path := range p.options.Exclude {
		if path != "" {
			excluded[files.Real(path)] = true
		}
	}
	var count, size atomic.Int64
	errTooLarge := errors.New("too large")
	var visit func(g *parallel.Group, dir string)
	visit = func(g *parallel.Group, dir string) {
		entries, _ := files.List(dir)
		g.Count(len(entries))
		for _, e := range entries {
			switch path := filepath.Join(dir, e.Name); {
			case excluded[path]:
			case count.Add(1) > maxFiles || size.Add(e.Size) > maxBytes:
				g.Fail(errTooLarge)
			case e.Mode.IsDir():
				g.Go(func() { visit(g, path) })
			}
		}
	}
	top, _ := topOf(ctx, files.Real(p.dir))
	return errors.Is(parallel.RunAfter(ctx, serialFiles, func(g *parallel.Group) { visit(g, top) }), errTooLarge)
}
