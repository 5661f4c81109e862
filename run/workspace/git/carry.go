package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	stashRef     = "refs/stash"
	carryMessage = "errand: made in a copy"
)

// State is a repository's refs, HEAD and index at one moment.
type State struct {
	refs   map[string]string
	head   string
	index  Index
	tables string // the list of reftable files, which changes with any ref
}

// State reads the repository's state without starting git.
func (r Repository) State() State {
	refs := Refs(r.Common)
	maps.DeleteFunc(refs, func(name, _ string) bool {
		return name != stashRef && !strings.HasPrefix(name, "refs/heads/") && !strings.HasPrefix(name, "refs/tags/") && !strings.HasPrefix(name, "refs/notes/")
	})
	return State{refs, Head(r.Dir), ReadIndex(r.Dir), ReadFile(r.Common, "reftable", "tables.list")}
}

func (s State) equal(other State) bool {
	return s.head == other.head && s.tables == other.tables && maps.Equal(s.refs, other.refs) && slices.EqualFunc(s.index.Entries, other.index.Entries, sameEntry)
}

// commit returns the id that HEAD leads to, or "" on a branch that has no commit.
func (s State) commit() string {
	if branch, ok := strings.CutPrefix(s.head, "ref: "); ok {
		return s.refs[branch]
	}
	return s.head
}

// Carry gives r the commits, branches, tags, HEAD and staged content that were made in a copy of it, whose state
// was base. It leaves alone what has changed in r since, and its error names that. Git runs only in r, so nothing in
// the copy's config or hooks has any effect.
func (r Repository) Carry(ctx context.Context, copied Repository, base State) error {
	made := copied.State()
	switch {
	case copied.Dir == "" || made.equal(base):
		return nil
	case base.tables != "" || base.index.split || made.index.split:
		return errors.New("commits and staged content cannot be carried over from a copy of a repository that uses reftable or a split index")
	}
	c := &carry{Repository: r, base: base, made: made, now: r.State()}
	c.planRefs()
	if c.now.head != base.head || c.now.commit() != base.commit() || slices.Contains(c.left, strings.TrimPrefix(made.head, "ref: ")) {
		// The copy's index and HEAD describe another commit than the one that is checked out here.
		if made.head != base.head {
			c.left = append(c.left, "HEAD")
		}
		if !slices.EqualFunc(made.index.Entries, base.index.Entries, sameEntry) {
			c.left = append(c.left, "the staged content")
		}
	} else {
		c.planHead()
		c.planIndex()
	}
	if err := c.run(ctx, filepath.Join(copied.Common, "objects")); err != nil {
		return err
	}
	if c.left != nil {
		return fmt.Errorf("not carried over from the copy, because the repository changed meanwhile or another working tree has it checked out: %s", strings.Join(c.left, ", "))
	}
	return nil
}

// carry is the plan for one Carry.
type carry struct {
	Repository
	base, made, now State

	objects []string // ids to fetch, with all that they lead to
	steps   []step
	left    []string // what stays as it is
}

// step is one git command.
type step struct {
	input string
	args  []string
}

func changedKeys(before, after map[string]string) []string {
	both := maps.Clone(before)
	maps.Copy(both, after)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(both)), func(key string) bool { return before[key] == after[key] })
}

func (c *carry) planRefs() {
	var inUse []string
	for _, dir := range c.OtherWorktrees() {
		if dir != c.Common || filepath.Base(dir) == ".git" { // A bare repository has a HEAD, but no working tree.
			inUse = append(inUse, strings.TrimPrefix(Head(dir), "ref: "))
		}
	}
	none := strings.Repeat("00", c.now.index.HashBytes)
	var deletions, updates string // One transaction cannot replace the branch a by the branch a/b.
	for _, name := range changedKeys(c.base.refs, c.made.refs) {
		old, id := c.base.refs[name], c.made.refs[name]
		switch {
		case c.now.refs[name] == id || id == "" && name == stashRef || id != "" && !isID(id):
		case c.now.refs[name] != old || slices.Contains(inUse, name):
			c.left = append(c.left, name)
		case id == "":
			deletions += "delete " + name + "\x00" + old + "\x00"
		case name == stashRef:
			c.objects = append(c.objects, id)
			c.steps = append(c.steps, step{"", []string{"stash", "store", "-q", "-m", carryMessage, id}})
		default:
			c.objects = append(c.objects, id)
			updates += "update " + name + "\x00" + id + "\x00" + cmp.Or(old, none) + "\x00"
		}
	}
	for _, input := range []string{deletions, updates} {
		if input != "" {
			c.steps = append(c.steps, step{input, []string{"update-ref", "-m", carryMessage, "-z", "--stdin"}})
		}
	}
}

func (c *carry) planHead() {
	switch branch, onBranch := strings.CutPrefix(c.made.head, "ref: "); {
	case c.made.head == c.base.head:
	case onBranch && strings.HasPrefix(branch, "refs/heads/"):
		c.steps = append(c.steps, step{"", []string{"symbolic-ref", "-m", carryMessage, "HEAD", branch}})
	case isID(c.made.head):
		c.objects = append(c.objects, c.made.head)
		c.steps = append(c.steps, step{"", []string{"update-ref", "-m", carryMessage, "--no-deref", "HEAD", c.made.head}})
	}
}

func (c *carry) planIndex() {
	const submodule = 0o160000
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
	for _, e := range c.made.index.Entries {
		if mode, id, _ := e.content(); mode != submodule && made[e.Path] != base[e.Path] {
			c.objects = append(c.objects, fmt.Sprintf("%x", id))
		}
	}
	if removals.Len() > 0 {
		c.steps = append(c.steps, step{removals.String() + additions.String(), []string{"update-index", "-z", "--index-info"}})
	}
}

func (c *carry) run(ctx context.Context, copiedObjects string) error {
	if err := c.fetch(ctx, copiedObjects); err != nil {
		return err
	}
	for _, s := range c.steps {
		if err := finish(Command(ctx, c.Top, s.args...), strings.NewReader(s.input)); err != nil {
			return err
		}
	}
	return nil
}

// fetch sends the objects through a pack, because git then names each by its real content.
func (c *carry) fetch(ctx context.Context, copiedObjects string) error {
	if len(c.objects) == 0 {
		return nil
	}
	wanted := slices.Clone(c.objects)
	for _, id := range c.now.refs {
		if isID(id) {
			wanted = append(wanted, "^"+id)
		}
	}
	source, sink := io.Pipe()
	pack := Command(ctx, c.Top, "pack-objects", "--revs", "--stdout", "-q")
	pack.Env, pack.Stdout = append(pack.Env, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+strconv.Quote(copiedObjects)), sink
	packed := make(chan error, 1)
	go func() {
		packed <- finish(pack, strings.NewReader(strings.Join(wanted, "\n")+"\n"))
		sink.Close()
	}()
	err := finish(Command(ctx, c.Top, "unpack-objects", "-q"), source)
	source.Close()
	return errors.Join(<-packed, err)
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
