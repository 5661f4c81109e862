package changes

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/text"
)

// revert gives each of the Files and folders its state from before. verb is for the error.
func (s *Set) revert(dir, verb string, aside *Aside) error {
	if s.Empty() {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	r := &reverter{Set: s, dir: dir, root: root, aside: aside, restorable: map[uint64]bool{}, modes: map[string]fs.FileMode{}, opened: map[string]bool{}}
	for _, file := range s.Files {
		if file.Before != nil && file.Before.Missing == "" {
			r.restorable[file.Before.inode] = true
		}
	}
	for _, inode := range s.replaced {
		r.restorable[inode] = true
	}
	r.clear()
	r.rebuild()
	if r.problems != nil {
		return errors.New("could not " + verb + " " + text.List(r.problems, shownPaths))
	}
	return nil
}

type reverter struct {
	*Set
	dir        string
	root       *os.Root
	aside      *Aside
	restorable map[uint64]bool        // the inodes of the files whose old content is at hand
	opened     map[string]bool        // real folders that are known to be writable
	modes      map[string]fs.FileMode // to give to folders at the end
	parked     []move                 // moved things, under a temporary name until their folder is back
	problems   []string
}

var errOlder = errors.New("it is older than the run and was moved here, so it stays")

func (r *reverter) note(path string, err error) {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		r.problems = append(r.problems, fmt.Sprintf("%q (%v)", path, err))
	}
}

// clear removes what the run made.
func (r *reverter) clear() {
	for _, m := range slices.Backward(r.moves) {
		name := draftName("", m.from)
		if r.open(parent(m.to)) {
			// If an earlier try has moved it back, what is here now is something else.
			if seen, err := files.Lstat(filepath.Join(r.dir, m.to)); err == nil && (m.inode == 0 || seen.Inode == m.inode) {
				r.open(m.to)
				_ = r.root.Rename(m.to, name) // If it stays, it is reported as older than the run.
				clear(r.opened)
			}
		}
		if _, err := r.root.Lstat(name); err == nil {
			r.parked = append(r.parked, move{from: m.from, to: name})
		}
	}
	for _, file := range r.Files {
		if file.Before == nil && r.open(parent(file.Path)) {
			r.note(file.Path, r.remove(file.Path))
		}
	}
	for _, path := range r.leftovers {
		if r.open(parent(path)) && r.onlyTheRuns(path) {
			r.note(path, r.removeLeftover(path))
		}
	}
	for _, folder := range slices.Backward(r.folders) {
		if folder.before == 0 && r.open(folder.path) {
			// A folder that is not empty holds something that is not the run's.
			if err := r.root.Remove(folder.path); err == nil {
				delete(r.opened, folder.path)
				delete(r.modes, folder.path)
			} else if !errors.Is(err, fs.ErrExist) {
				r.note(folder.path, err)
			}
		}
	}
}

func (r *reverter) remove(name string) error {
	if info, err := r.root.Lstat(name); err != nil || info.IsDir() { // An earlier try may have put the old folder back.
		return nil
	}
	if r.onlyCopy(name) {
		return errOlder
	}
	if err := r.aside.Keep(r.root, name); err != nil {
		return err
	}
	return r.root.Remove(name)
}

// removeLeftover keeps only a repository, because a build makes the other leftovers again.
func (r *reverter) removeLeftover(name string) error {
	if path.Base(name) == gitName {
		if err := r.aside.Keep(r.root, name); err != nil {
			return err
		}
	}
	return files.RemoveAllIn(r.root, name)
}

// onlyCopy reports a file from before the run that the Set cannot bring back.
func (r *reverter) onlyCopy(name string) bool {
	abs := filepath.Join(r.dir, name)
	seen, err := files.Lstat(abs)
	return err == nil && !seen.Mode.IsDir() && !r.restorable[seen.Inode] && files.SoleCopyFrom(abs, r.begun)
}

// onlyTheRuns reports whether all at and below name came about during the run. Half of a node_modules or a .git is worse than either whole.
func (r *reverter) onlyTheRuns(name string) bool {
	return filepath.WalkDir(filepath.Join(r.dir, name), func(abs string, item fs.DirEntry, err error) error {
		if err != nil || item.IsDir() {
			return err
		}
		below, _ := relative(r.dir, abs)
		if seen, err := files.Lstat(abs); err != nil || seen.Modified > r.taken || r.onlyCopy(below) {
			return fs.ErrExist
		}
		return nil
	}) == nil
}

// rebuild puts back what the run changed or removed.
func (r *reverter) rebuild() {
	for _, folder := range r.folders {
		if folder.before != 0 {
			r.note(folder.path, r.makeFolder(folder.path))
			r.modes[folder.path] = folder.before
		}
	}
	for _, m := range r.parked {
		err := r.makeFolder(parent(m.from))
		if _, absent := r.root.Lstat(m.from); err == nil && absent == nil {
			err = fs.ErrExist
		}
		if err != nil || r.root.Rename(m.to, m.from) != nil {
			r.note(m.from, fmt.Errorf("its place is taken, so it is now %q", m.to))
		}
	}
	for _, file := range r.Files {
		if file.Before != nil {
			r.note(file.Path, r.restore(file))
		}
	}
	for _, folder := range slices.Backward(slices.Sorted(maps.Keys(r.modes))) {
		if firstNonFolder(r.dir, folder) == "" {
			r.note(folder, r.root.Chmod(path.Join(".", folder), r.modes[folder]))
		}
	}
}

// open reports whether folder is a real one, reached by no link, and makes it writable for now.
func (r *reverter) open(folder string) bool {
	if r.opened[folder] {
		return true
	}
	if folder != "" && !r.open(parent(folder)) {
		return false
	}
	name := path.Join(".", folder)
	info, err := r.root.Lstat(name)
	if err != nil || !info.IsDir() {
		return false
	}
	if mode := info.Mode() & files.ModeBits; mode&0o700 != 0o700 && r.root.Chmod(name, mode|0o700) == nil && r.modes[folder] == 0 {
		r.modes[folder] = mode
	}
	r.opened[folder] = true
	return true
}

func (r *reverter) makeFolder(folder string) error {
	if r.open(folder) {
		return nil
	}
	if folder == "" {
		return syscall.ENOTDIR
	}
	if err := r.makeFolder(parent(folder)); err != nil {
		return err
	}
	if err := r.root.Mkdir(folder, 0o777); err != nil {
		return err
	}
	r.inheritOwner(folder, path.Dir(folder))
	return nil
}

// inheritOwner gives name the owner of the first of the models that exists.
func (r *reverter) inheritOwner(name string, models ...string) {
	for _, model := range models {
		if info, err := r.root.Lstat(model); err == nil {
			files.InheritOwner(r.root, name, info)
			return
		}
	}
}

// restore writes under a temporary name and renames, so the file is never half written and a hard link leads the write nowhere else.
func (r *reverter) restore(file File) error {
	name, image := file.Path, file.Before
	if err := r.makeFolder(parent(name)); err != nil {
		return err
	}
	abs := filepath.Join(r.dir, name)
	if seen, err := files.Lstat(abs); err == nil && seen.Mode == image.Mode && image.matches(abs, seen) {
		return nil
	}
	if image.Missing != "" {
		return errors.New("no copy was kept: " + image.Missing)
	}
	if r.onlyCopy(name) {
		return errOlder
	}
	if !r.open(name) {
		if err := r.aside.Keep(r.root, name); err != nil {
			return err
		}
	}
	draft := draftName(parent(name), name)
	_ = r.root.Remove(draft) // An earlier try may have left it.
	switch {
	case image.IsLink():
		target, err := image.text()
		if err = cmp.Or(err, r.root.Symlink(target, draft)); err != nil {
			return err
		}
		r.inheritOwner(draft, name, path.Dir(name))
	case !image.linked || os.Link(image.file, filepath.Join(r.dir, draft)) != nil:
		return files.ReplaceIn(r.root, name, draft, 0o600, func(to *os.File) error {
			_, err := io.Copy(to, image.Open())
			r.inheritOwner(draft, name, path.Dir(name))
			if file.keepTime {
				err = errors.Join(err, r.root.Chtimes(draft, time.Time{}, time.Unix(0, image.modified)))
			}
			return errors.Join(err, to.Chmod(image.Mode))
		})
	}
	defer r.root.Remove(draft) //nolint:errcheck // It is gone after a rename.
	if image.linked {
		_ = r.root.Chmod(draft, image.Mode) // The content matters more.
	}
	return r.root.Rename(draft, name)
}

// draftName is the same each time, so that a revert that was cut short is finished by the next.
func draftName(folder, name string) string { return path.Join(folder, ".errand-"+digest(name)) }
