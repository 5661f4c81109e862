package workspace

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/errand/errand/run/workspace/supervisor"
)

// maxGuarded is the size past which a guarded file's content is not kept. A change to it then removes it.
const maxGuarded = 64 << 20

// stamp tells whether a file may have changed, without reading it.
type stamp struct {
	mode    fs.FileMode
	size    int64
	changed int64 // in nanoseconds; unlike the time of modification, a program cannot set it
	settled bool  // so long ago that another change could not fall on the same tick of the clock
}

func stampOf(path string) (stamp, bool) {
	info, err := os.Lstat(path)
	if err != nil {
		return stamp{}, false
	}
	changed, tick := changeTime(info), 20*time.Millisecond
	if changed%int64(time.Millisecond) == 0 {
		tick = 2 * time.Second
	}
	return stamp{info.Mode(), info.Size(), changed, time.Now().UnixNano()-changed > int64(tick)}, true
}

func (s stamp) same(earlier stamp) bool { return earlier.settled && s == earlier }

// guard undoes changes to protected paths that the sandbox could not prevent: Landlock cannot close a path inside a writable
// folder, and nothing can be mounted on a path that does not exist yet.
type guard struct {
	roots    paths
	exempt   paths // errand writes them itself, also while a command runs
	writable paths
	mounted  func(path string) bool // then only the user can have changed it
	aside    string                 // where displaced files go, in case they were the user's own edits
	saved    map[string]*saved
}

// saved is a file, link or folder as it must stay. Nil means that there must be none.
type saved struct {
	stamp
	data     []byte // a file's content, or a link's target
	children map[string]*saved
}

func (w *Workspace) newGuard(s *session) *guard {
	g := &guard{
		exempt: slices.Concat(w.policy.private, beingWritten(w.policy.settings)), writable: s.writable, saved: map[string]*saved{},
		aside: filepath.Join(w.cacheDir(), "undone"),
	}
	for _, path := range slices.Concat(s.tree.protected, w.policy.settings) {
		if s.writable.hold(path) && !slices.Contains(s.writable, path) && !g.exempt.hold(path) && !slices.Contains(g.roots, path) {
			g.roots = append(g.roots, path)
		}
	}
	fixed := slices.Concat(w.covers(s).Pinned, s.writable) // a mount moves with its folder, unless that is one too
	g.mounted = func(path string) bool {
		if s.level != supervisor.Namespaces || !slices.Contains(fixed, filepath.Dir(path)) {
			return false
		}
		now, present := stampOf(path)
		return present && now.mode&fs.ModeSymlink == 0
	}
	return g
}

// beingWritten returns those of files that this process has open for writing, such as its stream of events.
func beingWritten(files paths) (written paths) {
	var open []fs.FileInfo
	for _, file := range files {
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			if open == nil {
				open = openForWriting()
			}
			if slices.ContainsFunc(open, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
				written = append(written, file)
			}
		}
	}
	return written
}

// openForWriting relies on the entries of /dev/fd having the permissions with which their files were opened.
func openForWriting() (open []fs.FileInfo) {
	for _, entry := range list("/dev/fd") {
		path := "/dev/fd/" + entry.Name()
		if link, err := os.Lstat(path); err == nil && link.Mode()&0o200 != 0 {
			if info, err := os.Stat(path); err == nil {
				open = append(open, info)
			}
		}
	}
	return open
}

// save takes the guarded paths as they are now.
func (g *guard) save() {
	for _, path := range g.roots {
		if g.mounted(path) {
			delete(g.saved, path)
		} else {
			g.saved[path] = g.take(path, g.saved[path])
		}
	}
}

// take returns the state of path. It reads only what has changed since before, which may be nil.
func (g *guard) take(path string, before *saved) *saved {
	now, present := stampOf(path)
	if !present || g.exempt.hold(path) {
		return nil
	}
	if before == nil {
		before = &saved{}
	}
	if now.same(before.stamp) {
		for name, child := range before.children {
			before.children[name] = g.take(filepath.Join(path, name), child)
		}
		return before
	}
	state := &saved{stamp: now, data: contentOf(path, now)}
	if now.mode.IsDir() {
		state.children = map[string]*saved{}
		for _, entry := range list(path) {
			state.children[entry.Name()] = g.take(filepath.Join(path, entry.Name()), before.children[entry.Name()])
		}
	}
	return state
}

// contentOf returns nil for what has no content, or none that can be kept.
func contentOf(path string, s stamp) (data []byte) {
	if s.mode&fs.ModeSymlink != 0 {
		target, _ := os.Readlink(path)
		return []byte(target)
	}
	if s.mode.IsRegular() {
		data, _ = place{filepath.Dir(path), filepath.Base(path)}.read(maxGuarded)
	}
	return data
}

// restore puts back what save took, and returns the paths that had changed.
func (g *guard) restore() (undone paths, err error) {
	for _, root := range g.roots {
		if want, guarded := g.saved[root]; guarded {
			err = cmp.Or(err, g.put(root, want, &undone))
		}
	}
	if err != nil {
		return undone, fmt.Errorf("a command changed protected settings, and they could not be put back: %w", err)
	}
	return undone, nil
}

func (g *guard) put(path string, want *saved, undone *paths) (err error) {
	now, present := stampOf(path)
	if g.exempt.hold(path) || !present && want == nil && !unreachable(path) {
		return nil
	}
	if want == nil && now.mode.IsDir() && slices.ContainsFunc(g.exempt, paths{path}.hold) {
		want = &saved{stamp: stamp{mode: now.mode}}
	}
	intact := want != nil && now.same(want.stamp)
	if !intact && (want == nil || !want.matches(path, now)) {
		if !undone.hold(path) && len(*undone) < 20 {
			*undone = append(*undone, path)
		}
		if err := g.replace(path, now, want); err != nil || want == nil {
			return err
		}
	}
	for name, child := range want.children {
		err = cmp.Or(err, g.put(filepath.Join(path, name), child, undone))
	}
	if !intact && want.mode.IsDir() {
		for _, entry := range list(path) {
			if _, known := want.children[entry.Name()]; !known {
				err = cmp.Or(err, g.put(filepath.Join(path, entry.Name()), nil, undone))
			}
		}
	}
	return err
}

// unreachable reports whether a folder on the way to path is closed, so that anything could be there.
func unreachable(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrPermission)
}

func (s *saved) matches(path string, now stamp) bool {
	if s.data == nil && s.mode.IsRegular() {
		return now.changed == s.changed
	}
	return now.mode == s.mode && (now.mode.IsDir() || now.size == s.size && bytes.Equal(contentOf(path, now), s.data))
}

// replace makes path what it should be, without its children. It works through a root, because a command may have put
// a link in the way, and errand itself is not confined.
func (g *guard) replace(path string, now stamp, want *saved) error {
	g.setAside(path, now)
	holder := g.writable.holder(path)
	root, err := os.OpenRoot(holder)
	if err != nil {
		return err
	}
	defer root.Close()
	name, _ := below(holder, path)
	if err := reopen(root, filepath.Dir(name)); err != nil {
		return err
	}
	if want != nil && want.mode.IsDir() && now.mode.IsDir() {
		return root.Chmod(name, want.mode)
	}
	if now.mode.IsDir() {
		_ = root.Chmod(name, 0o700) // RemoveAll reports what is still in the way
	}
	switch err := root.RemoveAll(name); {
	case err != nil || want == nil || want.data == nil && !want.mode.IsDir():
		return err
	case want.mode&fs.ModeSymlink != 0:
		return root.Symlink(string(want.data), name)
	case want.mode.IsDir():
		err = root.Mkdir(name, 0o700)
		return cmp.Or(err, root.Chmod(name, want.mode), adopt(root, name))
	}
	return cmp.Or(saveBeside(root, name, want.data, nil), root.Chmod(name, want.mode), adopt(root, name))
}

// reopen makes sure that a folder exists and that its owner can change it, which a command may have stopped.
func reopen(root *os.Root, dir string) error {
	if dir != "." {
		if err := reopen(root, filepath.Dir(dir)); err != nil {
			return err
		}
	}
	info, err := root.Stat(dir)
	if err != nil || !info.IsDir() {
		_ = root.Remove(dir) // a file or link in its place; if one stays, Mkdir says so
		return root.Mkdir(dir, 0o777)
	}
	if info.Mode()&0o700 != 0o700 {
		return root.Chmod(dir, info.Mode()|0o700)
	}
	return nil
}

// adopt gives what root has made to the owner of its folder.
func adopt(root *os.Root, name string) error {
	folder, err := root.Stat(filepath.Dir(name))
	if err != nil || os.Geteuid() != 0 {
		return err
	}
	file, err := root.Open(name)
	if err != nil {
		return err
	}
	return cmp.Or(copyOwner(file, folder), file.Close())
}

// setAside keeps a copy of a file that is about to be displaced, as far as it can.
func (g *guard) setAside(path string, now stamp) {
	root, err := os.OpenRoot(filepath.Dir(g.aside))
	if err != nil {
		return
	}
	defer root.Close()
	dir := filepath.Base(g.aside)
	// Through a link on the way, this would copy a file that the command could not read itself.
	if now.mode.IsRegular() && now.size <= maxEnvFile && resolve(path) == path && root.MkdirAll(dir, 0o700) == nil {
		_ = saveBeside(root, filepath.Join(dir, strconv.FormatInt(now.changed, 10)+"-"+filepath.Base(path)), contentOf(path, now), nil)
	}
}
