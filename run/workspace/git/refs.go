package git

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
)

const maxRefBytes = 4096

// Refs reads the refs in a git folder, loose or packed, without starting git. It maps each full
// name to an object id, or to "ref: NAME". It finds none in a repository of the reftable format.
func Refs(dir string) map[string]string {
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
	return refs
}

func packedRef(line string) (id, name string, ok bool) {
	id, name, _ = strings.Cut(strings.TrimRight(line, "\r\n"), " ")
	return id, name, isID(id) && strings.HasPrefix(name, "refs/") && fs.ValidPath(name)
}

func isID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

// Head returns the content of HEAD in a git folder: an object id, or "ref: NAME".
func Head(dir string) string { return strings.TrimSpace(ReadFile(dir, "HEAD")) }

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
