package tree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/parallel"
)

// Restoring holds the optional parts of a Restore. Its functions may be called from several goroutines.
type Restoring struct {
	// Keep accepts the folders that stay as they are, and so become part of the state.
	// The files in a new one are part of it only for as long as nothing changes them.
	Keep func(path string, isNew bool) bool
	// OnWritten gets each file of the state that has been written to, before it is brought back. Build outputs are left out.
	OnWritten func(path string)
}

// Restore brings the copy back to its state, and returns the absolute paths that differed.
func (m *Mirror) Restore(ctx context.Context, how Restoring) (changed []string, err error) {
	p := &pass{Mirror: m, Restoring: how}
	err = p.run(ctx, func() { p.restore(m.To, m.top) })
	return p.changed, err
}

// pass is one walk over the copy.
type pass struct {
	*Mirror
	Restoring
	group *parallel.Group
	// syncs says that the state of each folder is first read from the original. Then begun is when the pass began.
	syncs bool
	begun int64

	mu        sync.Mutex
	newest    int64 // It is the latest change time among the stamps that the pass has taken.
	changed   []string
	worktrees []Worktree
}

func (p *pass) run(ctx context.Context, walk func()) error {
	err := parallel.RunAfter(ctx, serialFiles, func(group *parallel.Group) {
		p.group = group
		walk()
	})
	// Within the tick of its last change, a file could be edited and keep its stamp.
	for tries := 0; files.Clock() <= p.newest && tries < 40; tries++ {
		time.Sleep(500 * time.Microsecond)
	}
	return err
}

func (p *pass) sawChange(at int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.newest = max(p.newest, at)
}

func (p *pass) differed(path string) {
	if !p.syncs {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.changed = append(p.changed, path)
	}
}

func (n *node) matches(seen files.Stamp) bool {
	return n.copy == seen || n.isDir() && seen.Mode.IsDir()
}

func (n *node) hasOriginal(name string) bool {
	if n.original == (files.Stamp{}) {
		return false
	}
	now, _ := files.Lstat(filepath.Join(n.dir, name))
	return now == n.original
}

// restore makes the folder dir of the copy hold what its state does.
func (p *pass) restore(dir string, folder *node) {
	if p.syncs {
		if err := p.readOriginal(folder); err != nil {
			p.group.Fail(err)
			return
		}
		if repository := folder.inside[gitName]; repository != nil && repository.worktree != "" {
			p.mu.Lock()
			p.worktrees = append(p.worktrees, Worktree{From: repository.worktree, To: dir, files: folder})
			p.mu.Unlock()
		}
	}
	seen, _ := files.Lstat(dir)
	closed := seen.Mode&0o700 != 0o700
	if closed {
		p.group.Fail(os.Chmod(dir, seen.Mode|0o700))
	}
	intact, kept := p.prune(dir, folder)
	p.group.Count(len(folder.inside))
	for name, file := range folder.inside {
		path := filepath.Join(dir, name)
		switch {
		case p.group.Stopped():
			return
		case !intact[name] && !p.bringBack(path, file, folder.worktree != ""):
			delete(folder.inside, name)
		case kept[name]:
			p.group.Go(func() { p.record(path, file) })
		case file.isDir():
			p.group.Go(func() { p.restore(path, file) })
		}
	}
	if closed || seen.Mode != folder.copy.Mode {
		p.group.Fail(os.Chmod(dir, folder.copy.Mode))
	}
}

// prune removes from a folder whatever differs from the state. It returns the names that stay, and those of them that Keep accepts.
func (p *pass) prune(dir string, folder *node) (intact, kept map[string]bool) {
	entries, err := files.List(dir)
	p.group.Fail(err)
	intact, kept = make(map[string]bool, len(entries)), map[string]bool{}
	for _, e := range entries {
		switch file, path := folder.inside[e.Name], filepath.Join(dir, e.Name); {
		case e.Mode.IsDir() && (file == nil || file.isDir()) && p.Keep != nil && p.Keep(path, file == nil):
			intact[e.Name], kept[e.Name] = true, true
			if file == nil {
				folder.inside[e.Name] = &node{copy: e.Stamp, expendable: true}
			}
		case file == nil:
			p.differed(path)
			p.group.Fail(files.RemoveAll(path))
		case file.matches(e.Stamp):
			intact[e.Name] = true
		default:
			if !file.expendable && p.OnWritten != nil {
				p.OnWritten(path)
			}
			p.group.Fail(files.RemoveAll(path))
		}
	}
	return intact, kept
}

// bringBack makes a file or folder that the copy lacks. It reports false if that is to be left out of the state.
func (p *pass) bringBack(path string, file *node, inGit bool) bool {
	p.differed(path)
	var err error
	switch name := filepath.Base(path); {
	case file.isDir():
		if file.inside == nil {
			file.inside = map[string]*node{}
		}
		p.group.Fail(os.Mkdir(path, 0o700))
		return true
	case file.aside != "":
		err = copyAsIs(file.aside, path, file.copy)
	case p.syncs || file.hasOriginal(name):
		err = p.write(source{filepath.Join(file.dir, name), file.original}, path, inGit)
	case file.expendable:
		return false
	default:
		err = fmt.Errorf("the original of %s changed while the copy was being changed too", path)
	}
	if p.syncs && errors.Is(err, errUnreadable) {
		return false
	}
	if p.syncs && file.original.Changed >= p.begun {
		file.original = files.Stamp{} // A further edit of the original might not show in its stamp.
	}
	if err == nil {
		file.copy, err = files.Lstat(path)
		p.sawChange(file.copy.Changed)
	}
	p.group.Fail(err)
	return true
}
