package git

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
)

// Repository says where git keeps the data of a working tree. The zero value means that there is none.
type Repository struct {
	Top    string // the working tree
	Dir    string // its git folder
	Common string // the folder with objects, hooks and config; differs from Dir in a linked worktree
}

// Locate finds the repository that dir lies in, without starting git.
func Locate(dir string) Repository {
	for {
		if r := At(dir); r.Dir != "" {
			return r
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return Repository{}
		}
		dir = parent
	}
}

// Root returns the top of the repository that dir lies in, or else dir. A repository that holds the home folder, or that
// is in a folder which all users share, is not the project's.
func Root(dir, home string) string {
	top := Locate(dir).Top
	info, err := os.Stat(top)
	if err != nil || info.Mode()&os.ModeSticky != 0 || top != dir && home != "" && files.Within(top, files.Real(home)) {
		return dir
	}
	return top
}

// At returns the repository whose working tree starts at top.
func At(top string) Repository {
	dir := filepath.Join(top, ".git")
	info, err := os.Lstat(dir)
	if top == "" || err != nil {
		return Repository{}
	}
	if target, linked := strings.CutPrefix(string(readSmall(top, ".git")), "gitdir:"); linked {
		dir = follow(top, target)
	} else if !info.IsDir() {
		dir = follow(top, ".git")
	}
	if _, err := os.Lstat(filepath.Join(dir, "HEAD")); dir == "" || err != nil {
		return Repository{}
	}
	r := Bare(dir)
	r.Top = top
	return r
}

// Bare returns the repository whose git folder is dir, without a working tree.
func Bare(dir string) Repository {
	r := Repository{Dir: dir, Common: dir}
	if target := readSmall(dir, "commondir"); target != nil {
		r.Common = follow(dir, string(target))
	}
	return r
}

// Mutual reports whether the git folders acknowledge the working tree as theirs.
// Anyone can write a .git file that points at somebody else's repository.
func (r Repository) Mutual() bool {
	switch {
	case r.Dir == "":
		return false
	case r.Dir != r.Common:
		return filepath.Dir(r.Dir) == filepath.Join(r.Common, "worktrees") &&
			follow(r.Dir, string(readSmall(r.Dir, "gitdir"))) == filepath.Join(r.Top, ".git")
	case r.Dir == filepath.Join(r.Top, ".git"):
		return true
	}
	_, rest, named := strings.Cut(string(readSmall(r.Dir, "config")), "worktree = ") // a submodule
	if tree, _, _ := strings.Cut(rest, "\n"); named {
		return follow(r.Dir, tree) == r.Top
	}
	// A separate git folder does not name its working tree, but its index has the inodes and times of that tree's files.
	index := ReadIndex(r.Dir)
	return filepath.Base(r.Dir) != ".git" && slices.ContainsFunc(index.Entries, func(e IndexEntry) bool {
		path := filepath.Join(r.Top, e.Path)
		file, err := files.Lstat(path)
		return err == nil && e.record != "" && word(e.record[inodeAt:]) == uint32(file.Inode) &&
			nanoseconds(e.record[mtimeAt:]) == file.Modified && files.Real(filepath.Dir(path)) == filepath.Dir(path)
	})
}

// follow returns the real path that a line in one of git's files points at, or "".
func follow(base, line string) string {
	path := files.Real(files.Join(base, filepath.FromSlash(strings.TrimSpace(line))))
	if !files.Exists(path) {
		return ""
	}
	return path
}

// readSmall returns the content of a file of git's, or nil if it is missing or is something that could block a reader.
func readSmall(dir, name string) []byte {
	const limit = 64 << 20
	path := filepath.Join(dir, name)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		return nil
	}
	return []byte(files.ReadText(path, limit))
}

// Enclosing returns the repository that dir lies in, and the way down from its top, with a final slash.
func Enclosing(dir string) (found Repository, within string) {
	found = Locate(dir)
	if found.Top != "" && found.Top != dir {
		below, _ := files.Below(found.Top, dir)
		within = filepath.ToSlash(below) + "/"
	}
	return found, within
}

// maxFileBytes bounds an index or another file of git's that is read whole.
const maxFileBytes = 1 << 30

// ReadFile returns the content of one of git's files, or "" if there is no such regular file.
func ReadFile(path ...string) string { return files.ReadText(filepath.Join(path...), maxFileBytes) }

// Alternates returns the object folders of other repositories that this one borrows from.
func (r Repository) Alternates() (dirs []string) {
	if r.Dir == "" {
		return nil
	}
	for line := range strings.Lines(ReadFile(r.Common, "objects", "info", "alternates")) {
		if dir := files.Join(filepath.Join(r.Common, "objects"), strings.TrimSpace(line)); filepath.Base(dir) == "objects" {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}
