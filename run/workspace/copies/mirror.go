package copies

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/parallel"
	"github.com/errand/errand/run/workspace/git"
)

// noWait keeps a pipe in a file's place from blocking, and saves package os four system calls on each file.
const noWait = syscall.O_NONBLOCK

// mirror is one synchronisation of a copy.
type mirror struct {
	*Copy
	group *parallel.Group
	begun int64

	mu     sync.Mutex
	newest int64 // the latest change time of a file that was written
	repos  []copiedRepository
}

// source is an entry of the original.
type source struct {
	path string
	files.Stamp
	isGit bool // a .git folder, or a file that points to one
}

// folder makes to hold the entries of the layers, of which later ones win. If to is a .git folder, worktree is the original working tree.
func (m *mirror) folder(layers []string, to string, known *copied, mode fs.FileMode, worktree string) {
	sources, err := m.list(layers, worktree != "")
	if err != nil {
		m.group.Fail(err)
		return
	}
	present, err := m.prune(to, sources)
	if err != nil {
		m.group.Fail(err)
		return
	}
	m.group.Count(len(sources))
	inside := make(map[string]*copied, len(sources))
	for name, from := range sources {
		record := known.inside[name]
		if record == nil {
			record = &copied{}
		}
		inside[name] = record
		m.group.Fail(m.entry(from, filepath.Join(to, name), present[name], record, worktree))
		if m.group.Stopped() {
			return
		}
	}
	known.inside = inside
	if sources[gitName].isGit {
		m.mu.Lock()
		m.repos = append(m.repos, copiedRepository{layers[0], to, known})
		m.mu.Unlock()
	}
	if seen, _ := files.Lstat(to); seen.Mode != mode|fs.ModeDir {
		m.group.Fail(os.Chmod(to, mode))
	}
}

func (m *mirror) list(layers []string, isGit bool) (map[string]source, error) {
	sources := map[string]source{}
	for _, layer := range layers {
		entries, err := files.List(layer)
		if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("read %s: %w", layer, err)
		}
		for _, e := range entries {
			path := filepath.Join(layer, e.Name)
			if e.IsSpecial() || m.excluded[path] || isGit && !carriedOver(e.Name) || ofMainWorktree(layers, layer, e.Name, isGit) {
				continue
			}
			if isGit && e.IsLink() && holdsHistory(e.Name) {
				return nil, fmt.Errorf("%s is a link, so git in a copy would write to the original; use a plain clone", path)
			}
			sources[e.Name] = source{path: path, Stamp: e.Stamp, isGit: e.Name == gitName && isRepository(layer)}
		}
	}
	return sources, nil
}

// prune removes from a folder of the copy what the original lacks, and returns the rest.
func (m *mirror) prune(to string, sources map[string]source) (map[string]files.Stamp, error) {
	if seen, err := files.Lstat(to); err == nil && seen.Mode&0o700 != 0o700 {
		_ = os.Chmod(to, seen.Mode|0o700) // a failure shows in what follows
	}
	entries, err := files.List(to)
	present := make(map[string]files.Stamp, len(entries))
	for _, e := range entries {
		if from, ok := sources[e.Name]; ok && e.Mode.IsDir() == (from.Mode.IsDir() || from.isGit) {
			present[e.Name] = e.Stamp
			continue
		}
		err = errors.Join(err, files.RemoveAll(filepath.Join(to, e.Name)))
	}
	return present, err
}

func (m *mirror) entry(from source, to string, present files.Stamp, record *copied, worktree string) error {
	if from.Mode.IsDir() || from.isGit {
		layers, mode, tree := []string{from.path}, from.Mode, ""
		if from.isGit {
			tree, mode = filepath.Dir(from.path), fs.ModeDir|0o755
			at := git.At(tree)
			layers = slices.Compact([]string{at.Common, at.Dir})
		} else if worktree != "" {
			layers = gitLayers(worktree, from.path)
		}
		if present.Mode == 0 {
			if err := os.Mkdir(to, 0o700); err != nil {
				return err
			}
		}
		m.group.Go(func() { m.folder(layers, to, record, mode, tree) })
		return nil
	}
	if record.original == from.Stamp && record.copy == present {
		return nil
	}
	if present != (files.Stamp{}) {
		if err := os.Remove(to); err != nil {
			return err
		}
	}
	err := m.write(from, to, worktree)
	if errors.Is(err, errUnreadable) {
		return nil
	} else if err != nil {
		return err
	}
	*record = copied{}
	if from.Changed < m.begun { // or else a further edit of the original might not show
		record.original = from.Stamp
	}
	record.copy, err = files.Lstat(to)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.newest = max(m.newest, record.copy.Changed)
	return err
}

var errUnreadable = errors.New("the original is gone or closed to this user")

func (m *mirror) write(from source, to, worktree string) error {
	if from.IsLink() {
		target, err := os.Readlink(from.path)
		if err != nil {
			return errUnreadable
		}
		return os.Symlink(m.retarget(from.path, target), to)
	}
	original, err := os.OpenFile(from.path, os.O_RDONLY|noWait, 0)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
		return errUnreadable
	} else if err != nil {
		return err
	}
	defer original.Close()
	if text, ok := detached(from.path, worktree != ""); ok {
		return writeCopy(to, from.Stamp, strings.NewReader(text))
	} else if worktree == "" && from.Size <= maxRepointedBytes {
		return m.writeSmall(from, to, original)
	}
	return writeCopy(to, from.Stamp, original)
}

// writeCopy makes a new file with the mode and time of its original, because build tools judge by times whether their output is current.
func writeCopy(to string, original files.Stamp, content io.Reader) error {
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL|noWait, 0o600)
	if err != nil {
		return err
	}
	if original.Size > 0 {
		_, err = io.Copy(file, content) // On Linux this is copy_file_range, which shares blocks where the file system can.
	}
	return errors.Join(err, file.Chmod(original.Mode), file.Close(), os.Chtimes(to, time.Time{}, time.Unix(0, original.Modified)))
}

// retarget returns a target that means in the copy what target means in the original, but never leads back there.
func (m *mirror) retarget(link, target string) string {
	meant := files.Join(filepath.Dir(link), target)
	below, _ := files.Below(m.from, filepath.Dir(link))
	if !filepath.IsAbs(target) && filepath.IsLocal(filepath.Join(below, target)) {
		return target
	}
	for _, path := range []string{meant, files.Real(meant)} {
		if below, ok := files.Below(m.from, path); ok {
			return filepath.Join(m.to, below)
		}
	}
	return meant
}
