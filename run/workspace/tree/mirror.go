// Package tree keeps one folder equal to another, or to a state in which it once was.
package tree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/parallel"
	"github.com/errand/errand/run/workspace/git"
)

const (
	gitName = ".git"
	// serialFiles is how many files are handled on one goroutine before others are woken.
	serialFiles = 1000
)

// Mirror is a copy of a folder, with ignored files and git's history. It shares no file with the original that a write could reach.
//
// It remembers one state, which Sync takes from the original and Snapshot from the copy. It keeps no second copy of that state:
// a file comes back from the original if that has not changed, and PutAside keeps the others.
// No process may be using the copy during any of its methods.
type Mirror struct {
	From, To string

	aside     string
	asideUsed atomic.Int64
	excluded  map[string]bool
	top       *node
	repointed atomic.Bool
}

// node is a file or folder of the remembered state.
type node struct {
	// copy is the stamp that shows the copy to be intact. Of a folder's, only the mode counts.
	copy files.Stamp
	// original is the stamp of the file of this name in the folder dir. It is zero if that may have other content.
	original files.Stamp
	dir      string
	// aside is where the content was put aside, or "".
	aside string
	// expendable files are build outputs, which are left out when they cannot be brought back.
	expendable bool

	inside map[string]*node
	// layers are the originals of a folder, of which later ones win. Only a linked worktree's git folders have two.
	layers []string
	// worktree is set for a .git folder, and is the original working tree.
	worktree string
}

func (n *node) isDir() bool { return n.copy.Mode.IsDir() }

func (n *node) find(path string) *node {
	for name := range strings.SplitSeq(path, "/") {
		n = n.inside[name]
		if n == nil {
			break
		}
	}
	return n
}

// New returns a mirror of from in the existing folder to, and touches nothing. It keeps what it puts aside in the new folder aside.
// The copy leaves out the absolute paths in exclude, and pipes, sockets and what the user may not read.
func New(from, to, aside string, exclude []string) *Mirror {
	return &Mirror{From: from, To: to, aside: aside, excluded: realPaths(exclude), top: &node{}}
}

func realPaths(paths []string) map[string]bool {
	set := map[string]bool{}
	for _, path := range paths {
		if path != "" {
			set[files.Real(path)] = true
		}
	}
	return set
}

// Worktree is a working tree in the original, and its copy.
type Worktree struct {
	From, To string

	files *node
}

// Sync makes the copy equal to the original, and returns the working trees in it. It writes only what either side has changed.
func (m *Mirror) Sync(ctx context.Context) ([]Worktree, error) {
	m.top = &node{copy: files.Stamp{Mode: fs.ModeDir | 0o700}, inside: m.top.inside, layers: []string{m.From}}
	p := &pass{Mirror: m, syncs: true, begun: files.Clock()}
	if err := p.run(ctx, func() { p.restore(m.To, m.top) }); err != nil {
		return nil, fmt.Errorf("copy %s: %w", m.From, err)
	}
	var err error
	if m.asideUsed.Swap(0) > 0 {
		err = files.RemoveAll(m.aside)
	}
	for _, worktree := range p.worktrees {
		err = errors.Join(err, worktree.restamp())
	}
	return p.worktrees, err
}

// readOriginal makes what a folder's originals hold now the state of that folder.
func (m *Mirror) readOriginal(folder *node) error {
	inside, isGit := make(map[string]*node, len(folder.inside)), folder.worktree != ""
	for _, layer := range folder.layers {
		entries, err := files.List(layer)
		if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("read %s: %w", layer, err)
		}
		for _, e := range entries {
			path := filepath.Join(layer, e.Name)
			if e.IsSpecial() || m.excluded[path] || isGit && !carriedOver(e.Name) || ofMainWorktree(folder.layers, layer, e.Name, isGit) {
				continue
			}
			known, wanted := folder.inside[e.Name], &node{}
			switch {
			case isGit && e.IsLink() && holdsHistory(e.Name):
				return fmt.Errorf("%s is a link, so git in a copy would write to the original; use a plain clone", path)
			case e.Name == gitName && isRepository(layer):
				at := git.At(layer)
				wanted.copy.Mode, wanted.layers, wanted.worktree = fs.ModeDir|0o755, slices.Compact([]string{at.Common, at.Dir}), layer
			case e.Mode.IsDir() && isGit:
				wanted.copy.Mode, wanted.layers = e.Mode, gitLayers(folder.worktree, path)
			case e.Mode.IsDir():
				wanted.copy.Mode, wanted.layers = e.Mode, []string{path}
			case known != nil && known.original == e.Stamp:
				wanted.copy, wanted.original, wanted.dir = known.copy, e.Stamp, layer
			default:
				wanted.original, wanted.dir = e.Stamp, layer
			}
			if known != nil && wanted.isDir() {
				wanted.inside = known.inside
			}
			inside[e.Name] = wanted
		}
	}
	folder.inside = inside
	return nil
}

// Exceeds reports whether a mirror of dir would have more files or bytes than these. It stops counting there.
func Exceeds(ctx context.Context, dir string, exclude []string, maxFiles, maxBytes int64) bool {
	excluded := realPaths(exclude)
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
	return errors.Is(parallel.RunAfter(ctx, serialFiles, func(g *parallel.Group) { visit(g, dir) }), errTooLarge)
}
