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
	"strings"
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
	r := &reverter{
		Set: s, dir: dir, root: root, aside: aside, restorable: map[uint64]bool{}, modes: map[string]fs.FileMode{}, way: []step{{"", root}},
	}
	defer r.open("") // This closes the folders below the root.
	r.unlock(root, "")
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
	way        []step                 // the open folders, from the root down to the one last used
	modes      map[string]fs.FileMode // to give to folders at the end
	parked     []move                 // moved things, under a temporary name until their folder is back
	problems   []string
}

// step is an open folder. A Root takes a system call for each part of a name, so each name is reached from its own folder.
type step struct {
	path string // with a final slash, or empty for the root
	root *os.Root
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
		name := draftName(m.from)
		if in := r.open(parent(m.to)); in != nil {
			// If an earlier try has moved it back, what is here now is something else.
			if seen, err := files.Lstat(filepath.Join(r.dir, m.to)); err == nil && (m.inode == 0 || seen.Inode == m.inode) {
				r.unlock(in, m.to)
				_ = r.root.Rename(m.to, name) // If it stays, it is reported as older than the run.
			}
		}
		if _, err := r.root.Lstat(name); err == nil {
			r.parked = append(r.parked, move{from: m.from, to: name})
		}
	}
	for _, file := range r.Files {
		if file.Before == nil {
			r.note(file.Path, r.remove(file.Path))
		}
	}
	for _, path := range r.leftovers {
		r.note(path, r.removeLeftover(path))
	}
	for _, folder := range slices.Backward(r.folders) {
		if folder.before != 0 {
			continue
		}
		if in := r.open(parent(folder.path)); r.unlock(in, folder.path) {
			// A folder that is not empty holds something that is not the run's.
			if err := in.Remove(path.Base(folder.path)); err == nil {
				delete(r.modes, folder.path)
			} else if !errors.Is(err, fs.ErrExist) {
				r.note(folder.path, err)
			}
		}
	}
}

func (r *reverter) remove(name string) error {
	in := r.open(parent(name))
	if in == nil {
		return nil
	}
	if info, err := in.Lstat(path.Base(name)); err != nil || info.IsDir() { // An earlier try may have put the old folder back.
		return nil
	}
	if r.onlyCopy(name) {
		return errOlder
	}
	if err := r.aside.keep(in, name); err != nil {
		return err
	}
	return in.Remove(path.Base(name))
}

// removeLeftover keeps only a repository, because a build makes the other leftovers again.
func (r *reverter) removeLeftover(name string) error {
	in := r.open(parent(name))
	if in == nil || !r.onlyTheRuns(name) {
		return nil
	}
	if path.Base(name) == gitName {
		if err := r.aside.keep(in, name); err != nil {
			return err
		}
	}
	return files.RemoveAllIn(in, path.Base(name))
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
			_, err := r.makeFolder(folder.path)
			r.note(folder.path, err)
			r.modes[folder.path] = folder.before
		}
	}
	for _, m := range r.parked {
		_, err := r.makeFolder(parent(m.from))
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
		if in := r.open(parent(folder)); r.unlock(in, folder) {
			r.note(folder, in.Chmod(path.Base(folder), r.modes[folder]))
		}
	}
}

// open returns folder if it is a real one, reached by no link, and makes it writable for now. The next call may close it.
func (r *reverter) open(folder string) *os.Root {
	want := strings.TrimPrefix(folder+"/", "/")
	for {
		last := r.way[len(r.way)-1]
		rest, below := strings.CutPrefix(want, last.path)
		if !below {
			last.root.Close()
			r.way = r.way[:len(r.way)-1]
			continue
		}
		if rest == "" {
			return last.root
		}
		name := want[:len(last.path)+strings.IndexByte(rest, '/')]
		if !r.unlock(last.root, name) {
			return nil
		}
		next, err := last.root.OpenRoot(path.Base(name))
		if err != nil {
			r.note(name, err)
			return nil
		}
		r.way = append(r.way, step{name + "/", next})
	}
}

// unlock reports whether name is a real folder, and makes it writable for now. in is its parent, or nil if there is none.
func (r *reverter) unlock(in *os.Root, name string) bool {
	if in == nil {
		return false
	}
	info, err := in.Lstat(path.Base(name))
	if err != nil || !info.IsDir() {
		return false
	}
	if mode := info.Mode() & files.ModeBits; mode&0o700 != 0o700 && in.Chmod(path.Base(name), mode|0o700) == nil && r.modes[name] == 0 {
		r.modes[name] = mode
	}
	return true
}

// makeFolder is open for a folder that may have to be made.
func (r *reverter) makeFolder(folder string) (*os.Root, error) {
	if made := r.open(folder); made != nil {
		return made, nil
	}
	in, err := r.makeFolder(parent(folder))
	if err == nil {
		err = in.Mkdir(path.Base(folder), 0o777)
	}
	if err != nil {
		return nil, err
	}
	inheritOwner(in, path.Base(folder), ".")
	if made := r.open(folder); made != nil {
		return made, nil
	}
	return nil, fs.ErrNotExist
}

// inheritOwner gives name the owner of the first of the models that exists.
func inheritOwner(in *os.Root, name string, models ...string) {
	for _, model := range models {
		if info, err := in.Lstat(model); err == nil {
			files.InheritOwner(in, name, info)
			return
		}
	}
}

// restore writes under a temporary name and renames, so the file is never half written and a hard link leads the write nowhere else.
func (r *reverter) restore(file File) error {
	name, image := path.Base(file.Path), file.Before
	in, err := r.makeFolder(parent(file.Path))
	if err != nil {
		return err
	}
	abs := filepath.Join(r.dir, file.Path)
	if seen, err := files.Lstat(abs); err == nil && seen.Mode == image.Mode && image.matches(abs, seen) {
		return nil
	}
	if image.Missing != "" {
		return errors.New("no copy was kept: " + image.Missing)
	}
	if r.onlyCopy(file.Path) {
		return errOlder
	}
	if !r.unlock(in, file.Path) {
		if err := r.aside.keep(in, file.Path); err != nil {
			return err
		}
	}
	draft := draftName(file.Path)
	_ = in.Remove(draft) // An earlier try may have left it.
	switch {
	case image.IsLink():
		target, err := image.text()
		if err = cmp.Or(err, in.Symlink(target, draft)); err != nil {
			return err
		}
		inheritOwner(in, draft, name, ".")
	case !image.linked || os.Link(image.file, filepath.Join(in.Name(), draft)) != nil:
		return files.ReplaceIn(in, name, draft, 0o600, func(to *os.File) error {
			_, err := io.Copy(to, image.Open())
			inheritOwner(in, draft, name, ".")
			if file.keepTime {
				err = errors.Join(err, in.Chtimes(draft, time.Time{}, time.Unix(0, image.modified)))
			}
			return errors.Join(err, to.Chmod(image.Mode))
		})
	}
	defer in.Remove(draft) //nolint:errcheck // It is gone after a rename.
	if image.linked {
		_ = in.Chmod(draft, image.Mode) // The content matters more.
	}
	return in.Rename(draft, name)
}

// draftName is the same each time, so that a revert that was cut short is finished by the next.
func draftName(name string) string { return ".errand-" + digest(name) }
