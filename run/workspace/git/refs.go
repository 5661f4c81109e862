package git

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
)

const maxRefBytes = 4096

// Stashes is the name under which Refs lists all stashes, one a line and the oldest first.
const Stashes = "stashes"

// Refs maps the full name of each ref in a git folder to an object id, or to "ref: NAME". For the reftable format it asks git, and
// also has HEAD and its like. Other refs it reads itself, because a run's first write would otherwise wait for a process.
func Refs(dir string) (map[string]string, error) {
	if UsesReftable(dir) {
		return askForRefs(dir)
	}
	refs := map[string]string{}
	for line := range strings.Lines(ReadFile(dir, "packed-refs")) {
		if id, name, ok := packedRef(line); ok {
			refs[name] = id
		}
	}
	_ = filepath.WalkDir(filepath.Join(dir, "refs"), func(path string, entry fs.DirEntry, err error) error {
		if name, _ := files.Below(dir, path); err == nil && entry.Type().IsRegular() && !strings.HasSuffix(name, ".lock") {
			refs[filepath.ToSlash(name)] = strings.TrimSpace(files.ReadText(path, maxRefBytes))
		}
		return nil
	})
	ListStashes(refs, ReadFile(dir, "logs", stashRef))
	return refs, nil
}

// ListStashes replaces the ref of the newest stash by Stashes, given the text of that ref's log.
func ListStashes(refs map[string]string, log string) {
	var entries []string
	for line := range strings.Lines(log) {
		ids, message, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if fields := strings.Fields(ids); len(fields) > 1 {
			entries = append(entries, fields[1]+" "+message)
		}
	}
	if top := refs[stashRef]; top != "" {
		refs[Stashes] = cmp.Or(strings.Join(entries, "\n"), top+" ")
	}
	delete(refs, stashRef)
}

func askForRefs(dir string) (map[string]string, error) {
	ctx, refs := context.Background(), map[string]string{}
	listed, err := ask(ctx, dir, "", "for-each-ref", "--include-root-refs", "--format=%(refname) %(objectname) %(symref)")
	for line := range strings.Lines(listed) {
		if fields := strings.Fields(line); len(fields) == 2 {
			refs[fields[0]] = fields[1]
		} else if len(fields) == 3 {
			refs[fields[0]] = "ref: " + fields[2]
		}
	}
	if err == nil && refs["HEAD"] == "" { // Git lists no HEAD on a branch that has no commit.
		refs["HEAD"] = "ref: " + Branch(dir)
	}
	if err == nil && refs[stashRef] != "" {
		listed, err = ask(ctx, dir, "", "log", "--walk-reflogs", "--format=%H %gs", stashRef, "--")
		entries := StashEntries(listed)
		slices.Reverse(entries)
		refs[Stashes] = strings.Join(entries, "\n")
	}
	delete(refs, stashRef)
	return refs, err
}

// Refs returns the refs as this working tree sees them, with its HEAD.
func (r Repository) Refs() (map[string]string, error) {
	refs, err := Refs(r.Dir)
	if UsesReftable(r.Dir) {
		return refs, err
	}
	refs["HEAD"] = strings.TrimSpace(ReadFile(r.Dir, "HEAD"))
	if r.Dir != r.Common {
		common, _ := Refs(r.Common)
		maps.DeleteFunc(common, func(name, _ string) bool { return OfOneWorktree(name) })
		maps.Copy(refs, common)
	}
	return refs, nil
}

// isOperation reports whether a name in a git folder is one of those, such as MERGE_HEAD, that say what git is or was doing.
func isOperation(name string) bool {
	return name != "HEAD" && strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == "" ||
		name == "rebase-merge" || name == "rebase-apply" || name == "sequencer"
}

// OfOneWorktree reports whether each working tree has a file or ref of this name for itself; see gitrepository-layout(5).
func OfOneWorktree(name string) bool {
	first, _, _ := strings.Cut(name, "/")
	name = strings.TrimPrefix(name, "logs/")
	return isOperation(first) || slices.Contains([]string{"HEAD", "index", "index.lock", "config.worktree", "info/sparse-checkout"}, name) ||
		slices.ContainsFunc([]string{"sharedindex.", "refs/bisect/", "refs/worktree/", "refs/rewritten/"}, func(start string) bool {
			return strings.HasPrefix(name+"/", start)
		})
}

func packedRef(line string) (id, name string, ok bool) {
	id, name, _ = strings.Cut(strings.TrimRight(line, "\r\n"), " ")
	return id, name, isID(id) && strings.HasPrefix(name, "refs/") && fs.ValidPath(name)
}

func isID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

// Branch returns the full name of the branch that the git folder dir has checked out, or "".
func Branch(dir string) string {
	if UsesReftable(dir) {
		name, _ := ask(context.Background(), dir, "", "symbolic-ref", "-q", "HEAD")
		return strings.TrimSpace(name)
	}
	_, name, _ := strings.Cut(strings.TrimSpace(ReadFile(dir, "HEAD")), "ref: ")
	return name
}

// OtherWorktrees returns the git folders of the repository's other working trees.
func (r Repository) OtherWorktrees() []string {
	dirs := []string{r.Common}
	entries, _ := os.ReadDir(filepath.Join(r.Common, "worktrees"))
	for _, entry := range entries {
		dirs = append(dirs, filepath.Join(r.Common, "worktrees", entry.Name()))
	}
	return slices.DeleteFunc(dirs, func(dir string) bool { return dir == r.Dir })
}

// PackedRefsWithout returns the text of a packed-refs file without the refs in drop, and without lines that git would refuse.
func PackedRefsWithout(packed string, drop map[string]bool) string {
	var kept strings.Builder
	keep := false
	for line := range strings.Lines(packed) {
		// A line with a caret belongs to the tag before it.
		if target, peeled := strings.CutPrefix(line, "^"); !peeled || !isID(strings.TrimSpace(target)) {
			_, name, ok := packedRef(line)
			keep = ok && !drop[name] || kept.Len() == 0 && strings.HasPrefix(line, "# pack-refs with:")
		}
		if keep {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// UsesReftable reports whether a git folder keeps its refs in a form that only git can read.
func UsesReftable(dir string) bool {
	return files.Exists(filepath.Join(dir, "reftable", "tables.list"))
}
