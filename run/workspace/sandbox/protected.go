package sandbox

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/run/workspace/policy"
	"github.com/errand/errand/run/workspace/sandbox/supervisor"
)

// maxSaved is the size past which a protected file's content is not kept. A change to it then removes it.
const maxSaved = 64 << 20

// snapshot undoes changes to protected paths that the sandbox could not prevent: Landlock cannot close a path inside a writable
// folder, and nothing can be mounted on a path that does not exist yet.
type snapshot struct {
	roots     policy.Paths
	exempt    policy.Paths // errand writes them itself, also while a command runs
	writable  policy.Paths
	mounted   func(path string) bool // then only the user can have changed it
	shared    string                 // git's config, if the broker keeps commands from it and others may change it
	discarded string
	aside     *changes.Aside // for one restore
	saved     map[string]*saved
}

// saved is a file, link or folder as it must stay. Nil means that there must be none.
type saved struct {
	stamp
	data     []byte // a file's content, or a link's target
	children map[string]*saved
}

func (b *Sandbox) newSnapshot(s *session) *snapshot {
	g := &snapshot{
		exempt: slices.Concat(b.policy.Private, beingWritten(b.policy.Settings)), writable: s.writable, saved: map[string]*saved{},
		discarded: cmp.Or(b.options.Discarded, filepath.Join(b.cacheDir(), "..", "discarded")),
	}
	for _, path := range slices.Concat(s.tree.protected, b.policy.Settings) {
		if s.writable.Hold(path) && !slices.Contains(s.writable, path) && !g.exempt.Hold(path) && !slices.Contains(g.roots, path) {
			g.roots = append(g.roots, path)
		}
	}
	if s.guarded {
		g.shared = b.sharedConfig(s)
	}
	fixed := slices.Concat(b.pathRules(s).Pinned, s.writable) // a mount moves with its folder, unless that is one too
	g.mounted = func(path string) bool {
		if s.level != supervisor.Namespaces || !slices.Contains(fixed, filepath.Dir(path)) {
			return false
		}
		now, present := stampOf(path)
		return present && now.Mode&fs.ModeSymlink == 0
	}
	return g
}

// beingWritten returns those of the settings that this process has open for writing, such as its stream of events.
func beingWritten(settings policy.Paths) (written policy.Paths) {
	var open []fs.FileInfo
	for _, file := range settings {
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
	for _, entry := range files.Entries("/dev/fd") {
		path := "/dev/fd/" + entry.Name()
		if link, err := os.Lstat(path); err == nil && link.Mode()&0o200 != 0 {
			if info, err := os.Stat(path); err == nil {
				open = append(open, info)
			}
		}
	}
	return open
}

// save takes the protected paths as they are now.
func (g *snapshot) save() {
	for _, path := range g.roots {
		if g.mounted(path) {
			delete(g.saved, path)
		} else {
			g.saved[path] = g.take(path, g.saved[path])
		}
	}
}

// take returns the state of path. It reads only what has changed since before, which may be nil.
func (g *snapshot) take(path string, before *saved) *saved {
	now, present := stampOf(path)
	if !present || g.exempt.Hold(path) {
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
	if now.Mode.IsDir() {
		state.children = map[string]*saved{}
		for _, entry := range files.Entries(path) {
			state.children[entry.Name()] = g.take(filepath.Join(path, entry.Name()), before.children[entry.Name()])
		}
	}
	return state
}

// contentOf returns nil for what has no content, or none that can be kept.
func contentOf(path string, s stamp) (data []byte) {
	if s.Mode&fs.ModeSymlink != 0 {
		target, _ := os.Readlink(path)
		return []byte(target)
	}
	if s.Mode.IsRegular() {
		data = []byte(files.ReadText(path, maxSaved))
		if int64(len(data)) != s.Size {
			return nil
		}
	}
	return data
}

// restore puts back what save took, and returns the paths that had changed.
func (g *snapshot) restore() (undone []Undone, err error) {
	var changed policy.Paths
	g.aside = changes.NewAside(g.discarded, "protected")
	if before := g.saved[g.shared]; before != nil {
		// A command might get past the broker, so only what cannot run a program stays.
		if now := g.take(g.shared, before); now != nil && now.Mode == before.Mode && git.HarmlessEdit(before.data, now.data) {
			g.saved[g.shared] = now
		}
	}
	for _, root := range g.roots {
		// A linked worktree's folder goes when its owner removes the worktree, and then controls nothing.
		if dir := filepath.Dir(root); filepath.Base(filepath.Dir(dir)) == "worktrees" && !files.Exists(dir) && !unreachable(dir) {
			continue
		}
		if want, known := g.saved[root]; known {
			err = cmp.Or(err, g.put(root, want, &changed))
		}
	}
	for _, path := range changed {
		undone = append(undone, Undone{path, g.aside.Dir()})
	}
	if err != nil {
		return undone, fmt.Errorf("a command changed protected settings, and they could not be put back: %w", err)
	}
	return undone, nil
}

func (g *snapshot) put(path string, want *saved, undone *policy.Paths) (err error) {
	now, present := stampOf(path)
	if g.exempt.Hold(path) || !present && want == nil && !unreachable(path) {
		return nil
	}
	if want == nil && now.Mode.IsDir() && slices.ContainsFunc(g.exempt, policy.Paths{path}.Hold) {
		want = &saved{stamp: stamp{Stamp: files.Stamp{Mode: now.Mode}}}
	}
	intact := want != nil && now.same(want.stamp)
	if !intact && (want == nil || !want.matches(path, now)) {
		if !undone.Hold(path) && len(*undone) < 20 {
			*undone = append(*undone, path)
		}
		if err := g.replace(path, now, want); err != nil || want == nil {
			return err
		}
	}
	for name, child := range want.children {
		err = cmp.Or(err, g.put(filepath.Join(path, name), child, undone))
	}
	if !intact && want.Mode.IsDir() {
		for _, entry := range files.Entries(path) {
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
	if s.data == nil && s.Mode.IsRegular() {
		return now.Changed == s.Changed
	}
	return now.Mode == s.Mode && (now.Mode.IsDir() || now.Size == s.Size && bytes.Equal(contentOf(path, now), s.data))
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

// replace makes path what it should be, without its children. It works through a root, because a command may have put
// a link in the way, and errand itself is not confined.
func (g *snapshot) replace(path string, now stamp, want *saved) error {
	holder := g.writable.Holder(path)
	root, err := os.OpenRoot(holder)
	if err != nil {
		return err
	}
	defer root.Close()
	name, _ := files.Below(holder, path)
	if err := reopen(root, filepath.Dir(name)); err != nil {
		return err
	}
	if want != nil && want.Mode.IsDir() && now.Mode.IsDir() {
		return root.Chmod(name, want.Mode)
	}
	// It may be the user's own edit. A failure to keep it must not leave a planted hook in place.
	_ = g.aside.Keep(root, name)
	switch err = files.RemoveAllIn(root, name); {
	case err != nil || want == nil || want.data == nil && !want.Mode.IsDir():
		return err
	case want.IsLink():
		err = root.Symlink(string(want.data), name)
	case want.Mode.IsDir():
		err = cmp.Or(root.Mkdir(name, 0o700), root.Chmod(name, want.Mode))
	default:
		err = cmp.Or(files.WriteIn(root, name, want.data), root.Chmod(name, want.Mode))
	}
	if folder, err := root.Stat(filepath.Dir(name)); err == nil {
		files.InheritOwner(root, name, folder)
	}
	return err
}
