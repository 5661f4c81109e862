package changes

import (
	"crypto/rand"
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

	"github.com/errand/errand/run/internal/files"
)

// Revert puts the tree in dir back as it was. It does all that it can, and its error names the rest.
// It does not look for Conflicts.
func (s *Set) Revert(dir string) error { return s.revert(dir, "restore") }

func (s *Set) revert(dir, verb string) error {
	if s.Empty() {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	r := &reverter{Set: s, dir: dir, root: root, restorable: map[uint64]bool{}, modes: map[string]fs.FileMode{}, opened: map[string]bool{}}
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
		return errors.New("could not " + verb + " " + someOf(r.problems))
	}
	return nil
}

type reverter struct {
	*Set
	dir        string
	root       *os.Root
	restorable map[uint64]bool        // the inodes of the files whose old content is at hand
	opened     map[string]bool        // real folders that are known to be writable
	modes      map[string]fs.FileMode // to give to folders at the end
	parked     []move                 // moved things, under a passing name until their folder is back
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
		if name := passingName(""); r.open(parent(m.to)) {
			r.open(m.to)
			if r.root.Rename(m.to, name) == nil {
				r.parked = append(r.parked, move{m.from, name})
				clear(r.opened)
			}
		}
	}
	for _, file := range r.Files {
		if file.Before == nil && r.open(parent(file.Path)) {
			r.note(file.Path, r.remove(file.Path))
		}
	}
	for _, path := range r.leftovers {
		if r.open(parent(path)) && r.onlyTheRuns(path) {
			r.note(path, files.RemoveAllIn(r.root, path))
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
	if r.onlyCopy(name) {
		return errOlder
	}
	if err := r.root.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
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
			r.note(file.Path, r.restore(file.Path, file.Before))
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

// restore writes under a passing name and renames, so the file is never half written and a hard link leads the write nowhere else.
func (r *reverter) restore(name string, image *Image) error {
	if image.Missing != "" {
		return errors.New("no copy was kept: " + image.Missing)
	}
	if err := r.makeFolder(parent(name)); err != nil {
		return err
	}
	if r.onlyCopy(name) {
		return errOlder
	}
	passing := passingName(parent(name))
	err := r.write(passing, name, image)
	if err == nil {
		err = r.root.Rename(passing, name)
	}
	if err != nil {
		_ = r.root.Remove(passing) // it may never have been made
	}
	return err
}

func (r *reverter) write(name, replaces string, image *Image) error {
	if image.IsLink() {
		target, err := image.text()
		if err == nil {
			err = r.root.Symlink(target, name)
		}
		r.inheritOwner(name, replaces, path.Dir(name))
		return err
	}
	file, err := r.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, image.Open())
	r.inheritOwner(name, replaces, path.Dir(name))
	return errors.Join(err, file.Chmod(image.Mode), file.Close())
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

func passingName(folder string) string { return path.Join(folder, ".errand-"+rand.Text()) }
