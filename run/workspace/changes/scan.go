package changes

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/parallel"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/run/workspace/walk"
)

const (
	gitName    = ".git"
	ignoreName = ".gitignore"
	// serialFiles is how many files are read on one goroutine before others are woken.
	serialFiles = 1000
	// fewNames is how many names cost less to look up one by one than to list.
	fewNames = 8
)

// entry is a name in a folder.
type entry struct {
	files.Entry
	ignored bool
	kept    bool            // ignored, and kept for undo all the same
	folder  *folder         // what is inside, if that was read
	image   *Image          // in a baseline, the content once it is held
	indexed *git.IndexEntry // in a baseline, what git's index says
	object  string          // in a baseline, the id of the content if git can give it back
}

// isFile reports a tracked file or symbolic link. A nil entry is an absent one.
func (e *entry) isFile() bool { return e != nil && !e.ignored && !e.Mode.IsDir() }

func (e *entry) isKeptFile() bool { return e != nil && e.ignored && e.kept && !e.Mode.IsDir() }

func (e *entry) inside() *folder {
	if e == nil {
		return nil
	}
	return e.folder
}

type folder struct {
	path    string  // from the workspace, with a final slash; empty for the workspace
	entries []entry // by name
	err     error   // why it could not be read
	old     *folder // the same folder in the baseline
	repo    *repository
	index   git.IndexRange

	ignored     bool
	sameNames   bool // It holds git's objects and has not been touched, so it need not be listed again.
	rebuildable bool // what is ignored in it is not kept
}

func (f *folder) find(name string) *entry {
	if f == nil {
		return nil
	}
	i, found := slices.BinarySearchFunc(f.entries, name, func(e entry, name string) int { return strings.Compare(e.Name, name) })
	if !found {
		return nil
	}
	return &f.entries[i]
}

// each visits every entry below f, folders before their content.
func (f *folder) each(visit func(*folder, *entry)) {
	for i := range f.entries {
		visit(f, &f.entries[i])
		if below := f.entries[i].folder; below != nil {
			below.each(visit)
		}
	}
}

// forgetOld lets go of the tree that f was compared with.
func (f *folder) forgetOld() {
	if f == nil || f.old == nil {
		return
	}
	f.old = nil
	for i := range f.entries {
		f.entries[i].folder.forgetOld()
	}
}

// scanner stamps every file of a tree. What git's index or the baseline knows needs no ignore rule,
// so the rules are only read if other names turn up, and only on the way to those.
type scanner struct {
	root        string // with a final separator
	excluded    map[string]bool
	watch       globs
	named       map[string]bool // It has Options.WatchPaths, and their folders with a final slash.
	baseline    bool
	keepIgnored bool
	// opener, if set, opens the folders that were not closed in the baseline.
	opener *opener
	// tracks, if set, decides in place of the ignore rules.
	tracks func(path string, isDir bool) bool
	// watcher, if set, is given each folder that is read.
	watcher *files.Watcher
	// stale, if set, has the only old folders that are read again: true for one that changed, and false for those above it.
	stale map[string]bool

	mu      sync.Mutex
	unknown []place
	visible map[string]bool // what the rules leave in, at and below the unknown names; nil until they are read
	repos   []*repository
}

type place struct {
	in *folder
	*entry
}

func (p place) path() string { return p.in.path + p.Name }

func (s *scanner) abs(path string) string { return s.root + filepath.FromSlash(path) }

func (s *scanner) scan(ctx context.Context, top *folder) error {
	if err := parallel.RunAfter(ctx, serialFiles, func(c *parallel.Group) { s.read(c, top) }); err != nil {
		return err
	}
	if top.err != nil {
		return fmt.Errorf("read %s: %w", s.root, top.err)
	}
	if len(s.unknown) == 0 {
		return nil
	}
	var err error
	if s.visible, err = notIgnored(ctx, s.root, s.unknown, s.excluded); err != nil {
		return err
	}
	return parallel.RunAfter(ctx, serialFiles, func(c *parallel.Group) {
		for _, p := range s.unknown {
			s.judge(c, p, s.visible[p.path()])
		}
	})
}

func (s *scanner) read(c *parallel.Group, f *folder) {
	entries := s.list(f)
	c.Count(len(entries))
	if len(s.excluded) > 0 {
		entries = slices.DeleteFunc(entries, func(e entry) bool { return s.excluded[f.path+e.Name] })
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.Name, b.Name) })
	f.entries = entries
	// A project may have its virtual environment in its own top folder, among its data.
	project := f.path == "" || slices.ContainsFunc(f.index.Entries, func(e git.IndexEntry) bool { return path.Base(e.Path) != ignoreName })
	f.rebuildable = f.rebuildable || s.keepIgnored && !project &&
		slices.ContainsFunc(rebuiltMarkers, func(name string) bool { return f.find(name) != nil })
	if s.baseline && s.tracks == nil && f.find(gitName) != nil {
		if at := git.At(filepath.Clean(s.abs(f.path))); at.Dir != "" {
			s.enter(f, at, "")
		}
	}
	for i := range entries {
		s.sort(c, place{f, &entries[i]})
	}
}

func (s *scanner) list(f *folder) []entry {
	if f.sameNames {
		return s.byName(f.old)
	}
	if s.stale != nil && f.old != nil && !s.stale[f.path] {
		return slices.Clone(f.old.entries)
	}
	s.watcher.Add(filepath.Clean(s.abs(f.path)))
	listed, err := files.List(s.abs(f.path))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		f.err = err
		return s.byName(f.old)
	}
	entries := make([]entry, len(listed))
	for i := range listed {
		entries[i].Entry = listed[i]
	}
	return entries
}

// byName stamps the names that a folder had. A folder that cannot be listed may still let programs open its files.
func (s *scanner) byName(old *folder) (entries []entry) {
	if old == nil {
		return nil
	}
	for _, e := range old.entries {
		if seen, err := files.Lstat(s.abs(old.path + e.Name)); err == nil {
			entries = append(entries, entry{Entry: files.Entry{Name: e.Name, Stamp: seen}})
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil
		}
	}
	return entries
}

// enter notes that f is at the given path within a repository.
func (s *scanner) enter(f *folder, at git.Repository, within string) {
	f.repo = openRepository(at)
	f.index = git.IndexRange{Entries: f.repo.index.Entries}.Below(within)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.repos = append(s.repos, f.repo)
}

// sort decides whether an entry is tracked, or leaves it for the ignore rules.
func (s *scanner) sort(c *parallel.Group, p place) {
	old := p.in.old.find(p.Name)
	if !p.Mode.IsDir() {
		p.indexed = p.in.index.File(p.Name)
	}
	switch {
	case s.tracks != nil:
		p.ignored = p.IsSpecial() || !s.tracks(p.path(), p.Mode.IsDir())
		if p.Mode.IsDir() && !p.ignored {
			s.descend(c, p)
		}
	case p.Name == gitName || p.IsSpecial():
		// The file by which a submodule or a linked worktree points at its git folder is kept like any ignored one.
		p.ignored, p.kept = true, s.keepIgnored && p.Mode.IsRegular() && (s.baseline || old.isKeptFile())
	case old != nil && old.Mode.IsDir() == p.Mode.IsDir() && !old.IsSpecial():
		p.ignored, p.kept = old.ignored, old.kept
		if old.folder != nil {
			s.descend(c, p)
		}
	case p.in.ignored:
		s.judge(c, p, false)
	case p.indexed != nil || !p.Mode.IsDir() && p.Name == ignoreName && (s.baseline || p.in.old != nil):
	case p.Mode.IsDir() && len(p.in.index.Below(p.Name+"/").Entries) > 0:
		s.descend(c, p)
	case s.visible != nil:
		s.judge(c, p, s.visible[p.path()])
	default:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.unknown = append(s.unknown, p)
	}
}

func (s *scanner) judge(c *parallel.Group, p place, visible bool) {
	path := p.path()
	p.ignored = !visible && (p.Mode.IsDir() || !s.named[path] && !s.watch.cover(path))
	p.kept = p.ignored && s.keepIgnored && !s.rebuildable(p)
	if p.Mode.IsDir() && (!p.ignored || p.kept || s.named[path+"/"] || s.watch.reachInto(path)) {
		s.descend(c, p)
	}
}

func (s *scanner) descend(c *parallel.Group, p place) {
	old := p.in.old.find(p.Name)
	if _, stale := s.stale[p.path()+"/"]; s.stale != nil && !stale && old.inside() != nil {
		p.folder = old.folder
		return
	}
	p.folder = &folder{path: p.path() + "/", old: old.inside(), repo: p.in.repo, index: p.in.index.Below(p.Name + "/")}
	p.folder.ignored, p.folder.rebuildable = p.ignored, p.in.rebuildable || p.ignored && !p.kept || alwaysRebuilt(p.Name)
	if s.opener != nil && (old.inside() == nil || old.Mode&listable == listable) {
		s.opener.open(s.root, p.path(), p.Mode)
	}
	if s.tracks != nil && isObject(p.folder.path) && old.inside() != nil && old.Stamp == p.Stamp {
		p.folder.sameNames = old.folder.err == nil && len(old.folder.entries) <= fewNames
	}
	c.Go(func() { s.read(c, p.folder) })
}

// notIgnored returns the paths, at and below the places, that the ignore files under root leave in.
func notIgnored(ctx context.Context, root string, places []place, excluded map[string]bool) (map[string]bool, error) {
	paths := make([]string, len(places))
	for i, p := range places {
		paths[i] = p.path()
	}
	return walk.Visible(ctx, root, paths, excluded)
}

// parent returns the folder of a slash-separated path; the workspace is "".
func parent(path string) string { return path[:max(strings.LastIndexByte(path, '/'), 0)] }
