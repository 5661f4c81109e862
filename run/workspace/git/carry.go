package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
)

const carryMessage = "errand: made in a copy"

// State is all that git knows of a working tree at one moment, apart from its objects and its config.
type State struct {
	refs  map[string]string
	index Index
	notes map[string]string // by name, the files in which git keeps an operation in progress and the shape of the checkout
	err   error
}

// State reads the repository's state.
func (r Repository) State() State {
	s := State{index: ReadIndex(r.Dir), notes: map[string]string{}}
	s.refs, s.err = r.Refs()
	note := func(name string) {
		_ = filepath.WalkDir(filepath.Join(r.folderOf(name), name), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				below, _ := files.Below(r.folderOf(name), path)
				s.notes[filepath.ToSlash(below)] = "\x00" + ReadFile(path) // An empty file differs from none.
			}
			return nil
		})
	}
	for _, entry := range files.Entries(r.Dir) {
		if name := entry.Name(); isOperation(name) {
			note(name)
		}
	}
	for _, name := range []string{"shallow", "info/exclude", "info/sparse-checkout"} {
		note(name)
	}
	return s
}

func (r Repository) folderOf(note string) string {
	if OfOneWorktree(note) {
		return r.Dir
	}
	return r.Common
}

func (s State) sameIndex(other State) bool {
	return slices.EqualFunc(s.index.Entries, other.index.Entries, func(a, b IndexEntry) bool {
		return sameEntry(a, b) && a.flags() == b.flags()
	})
}

// commit returns the id that HEAD leads to, or "" on a branch that has no commit.
func (s State) commit() string {
	if branch, ok := strings.CutPrefix(s.refs["HEAD"], "ref: "); ok {
		return s.refs[branch]
	}
	return s.refs["HEAD"]
}

// Carry gives r all that was done in a copy of it, whose state was base: refs, stashes, staged content and an operation in progress.
// It leaves alone what has changed in r since, and its error names that. First it tells announce the refs that it will set.
func (r Repository) Carry(ctx context.Context, copied Repository, base State, announce func(refs []string)) error {
	made := copied.State()
	if copied.Dir == "" || maps.Equal(made.refs, base.refs) && maps.Equal(made.notes, base.notes) && made.sameIndex(base) {
		return nil
	}
	c := &carry{Repository: r, copied: copied, base: base, made: made, now: r.State(), refs: map[string]string{}}
	if err := cmp.Or(base.err, made.err, c.now.err); err != nil {
		return err
	}
	c.planRefs()
	announce(changedKeys(base.refs, made.refs))
	if err := r.fetchObjects(ctx, copied); err != nil {
		return err
	}
	err := cmp.Or(c.writeNotes(), c.setRefs(ctx))
	if stashes := c.now.refs[Stashes]; err == nil {
		err = cmp.Or(SetStashes(ctx, r.Dir, stashes, ChangeStashes(stashes, base.refs[Stashes], made.refs[Stashes])), c.writeIndex(ctx))
	}
	if err == nil && c.left != nil {
		return fmt.Errorf("not carried over from the copy, because it changed meanwhile or another working tree has it checked out: %s",
			strings.Join(c.left, ", "))
	}
	return err
}

// carry is one Carry.
type carry struct {
	Repository
	copied          Repository
	base, made, now State

	refs map[string]string // to set
	// moved says that the copy's HEAD, index and operation are about another commit than the one that is checked out here.
	moved bool
	left  []string // what stays as it is
}

func changedKeys(before, after map[string]string) []string {
	both := map[string]string{}
	maps.Copy(both, before)
	maps.Copy(both, after)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(both)), func(key string) bool { return before[key] == after[key] })
}

func (c *carry) planRefs() {
	var inUse []string
	for _, dir := range c.OtherWorktrees() {
		if dir != c.Common || filepath.Base(dir) == ".git" { // A bare repository has a HEAD, but no working tree.
			inUse = append(inUse, Branch(dir))
		}
	}
	taken := func(name string) bool {
		value := c.made.refs[name]
		return value != c.base.refs[name] && c.now.refs[name] != value && (c.now.refs[name] != c.base.refs[name] || slices.Contains(inUse, name))
	}
	c.moved = c.now.refs["HEAD"] != c.base.refs["HEAD"] || c.now.commit() != c.base.commit() ||
		taken(strings.TrimPrefix(c.made.refs["HEAD"], "ref: "))
	for _, name := range changedKeys(c.base.refs, c.made.refs) {
		switch {
		case name == Stashes || c.now.refs[name] == c.made.refs[name]:
		case taken(name) && strings.HasPrefix(name, "refs/remotes/"): // Someone else has fetched it since.
		case taken(name) || c.moved && OfOneWorktree(name):
			c.left = append(c.left, name)
		default:
			c.refs[name] = c.made.refs[name]
		}
	}
}

func (c *carry) setRefs(ctx context.Context) error {
	head, moves := c.refs["HEAD"]
	delete(c.refs, "HEAD")
	if err := SetRefs(ctx, c.Dir, carryMessage, c.refs, c.now.refs); err != nil || !moves {
		return err
	}
	// git checkout - and git status look for these words in the log.
	short := strings.NewReplacer("ref: refs/heads/", "").Replace
	reason := "checkout: moving from " + short(c.now.refs["HEAD"]) + " to " + short(head)
	return SetRefs(ctx, c.Dir, reason, map[string]string{"HEAD": head}, nil)
}

// writeNotes begins, moves on or ends an operation. Git has no command for that, so its files are copied.
func (c *carry) writeNotes() (err error) {
	for _, name := range changedKeys(c.base.notes, c.made.notes) {
		switch content := c.made.notes[name]; {
		case c.now.notes[name] == content || name == "FETCH_HEAD" && c.now.notes[name] != c.base.notes[name]:
		case c.now.notes[name] != c.base.notes[name] || c.moved && OfOneWorktree(name):
			c.left = append(c.left, name)
		default:
			err = errors.Join(err, writeNote(c.folderOf(name), name, content))
		}
	}
	return err
}

func writeNote(dir, name, content string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if content != "" {
		return cmp.Or(root.MkdirAll(filepath.Dir(name), 0o777), files.WriteIn(root, name, []byte(content[1:])))
	}
	err = root.Remove(name)
	// Git takes even an empty folder for an operation in progress.
	for name = filepath.Dir(name); name != "." && root.Remove(name) == nil; {
		name = filepath.Dir(name)
	}
	return err
}

func (c *carry) writeIndex(ctx context.Context) error {
	switch split := c.base.index.split || c.made.index.split; {
	case c.made.sameIndex(c.base) && (!split || c.made.index.data == c.base.index.data):
		return nil
	case !c.moved && c.now.sameIndex(c.base):
		return c.replaceIndex(ctx)
	case c.moved || split:
		c.left = append(c.left, "the staged content")
		return nil
	}
	base, made, now := c.base.index.stagedByPath(), c.made.index.stagedByPath(), c.now.index.stagedByPath()
	var removals, additions strings.Builder
	for _, path := range changedKeys(base, made) {
		if now[path] != base[path] && now[path] != made[path] {
			c.left = append(c.left, "the staged "+path)
			continue
		}
		fmt.Fprintf(&removals, "0 %s\t%s\x00", strings.Repeat("00", c.made.index.HashBytes), path)
		additions.WriteString(made[path])
	}
	return finish(Command(ctx, c.Top, "update-index", "-z", "--index-info"), strings.NewReader(removals.String()+additions.String()))
}

// replaceIndex takes the whole index, which also says what is outside a sparse checkout or only meant to be added.
func (c *carry) replaceIndex(ctx context.Context) error {
	for _, entry := range files.Entries(c.copied.Dir) {
		if name := entry.Name(); strings.HasPrefix(name, "sharedindex.") && !files.Exists(filepath.Join(c.Dir, name)) {
			if err := writeNote(c.Dir, name, "\x00"+ReadFile(c.copied.Dir, name)); err != nil {
				return err
			}
		}
	}
	index := filepath.Join(c.Dir, "index")
	if c.made.index.data == "" {
		return os.Remove(index)
	}
	lock, err := os.OpenFile(index+".lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = lock.WriteString(c.made.index.data)
	if err = errors.Join(err, lock.Close()); err != nil {
		return errors.Join(err, os.Remove(lock.Name()))
	}
	if err := os.Rename(lock.Name(), index); err != nil {
		return err
	}
	// It holds the times of the copy's files. If this fails, the next git status mends them.
	_ = Command(ctx, c.Top, "update-index", "-q", "--unmerged", "--ignore-submodules", "--ignore-missing", "--refresh").Run()
	return nil
}

// finish runs a command to its end. Its error holds what git said.
func finish(cmd *exec.Cmd, input io.Reader) error {
	var said bytes.Buffer
	cmd.Stdin, cmd.Stderr = input, &said
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("git: %w: %s", err, bytes.TrimSpace(said.Bytes()))
	}
	return nil
}
