package changes

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/errand/errand/run/workspace/git"
)

// mirror is one synchronisation of a copy.
type mirror struct {
	*WorkingCopy
	crew  *crew
	root  *os.Root
	begun int64

	mu     sync.Mutex
	newest int64 // the latest change time of a file that was written
	repos  []copiedRepository
}

// source is an entry of the original.
type source struct {
	path string
	stamp
	isGit bool // a .git folder, or a file that points to one
}

// folder makes to hold the entries of the layers, of which later ones win. If to is a .git folder, worktree is the original working tree.
func (m *mirror) folder(layers []string, to string, known *copied, mode fs.FileMode, worktree string) {
	sources, err := m.list(layers, worktree != "")
	if err != nil {
		m.crew.fail(err)
		return
	}
	present, err := m.prune(to, sources)
	if err != nil {
		m.crew.fail(err)
		return
	}
	m.crew.files.Add(int64(len(sources)))
	inside := make(map[string]*copied, len(sources))
	for name, from := range sources {
		record := known.inside[name]
		if record == nil {
			record = &copied{}
		}
		inside[name] = record
		if err := m.entry(from, filepath.Join(to, name), present[name], record, worktree); err != nil {
			m.crew.fail(err)
		}
		if m.crew.ctx.Err() != nil {
			return
		}
	}
	known.inside = inside
	if sources[gitName].isGit {
		m.mu.Lock()
		m.repos = append(m.repos, copiedRepository{layers[0], to, known})
		m.mu.Unlock()
	}
	if seen, _ := lstat(to); seen.mode != mode|fs.ModeDir {
		if err := os.Chmod(to, mode); err != nil {
			m.crew.fail(err)
		}
	}
}

func (m *mirror) list(layers []string, isGit bool) (map[string]source, error) {
	sources := map[string]source{}
	for _, layer := range layers {
		entries, err := listFolder(layer)
		if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("read %s: %w", layer, err)
		}
		for _, e := range entries {
			path := filepath.Join(layer, e.name)
			if e.isSpecial() || m.excluded[path] || isGit && !carriedOver(e.name) {
				continue
			}
			if isGit && e.isLink() && holdsHistory(e.name) {
				return nil, fmt.Errorf("%s is a link, so git in a copy would write to the original; use a plain clone", path)
			}
			sources[e.name] = source{path: path, stamp: e.stamp, isGit: e.name == gitName && isRepository(layer)}
		}
	}
	return sources, nil
}

// prune removes from a folder of the copy what the original lacks, and returns the rest.
func (m *mirror) prune(to string, sources map[string]source) (map[string]stamp, error) {
	if seen, err := lstat(to); err == nil && seen.mode&0o700 != 0o700 {
		_ = os.Chmod(to, seen.mode|0o700) // a failure shows in what follows
	}
	entries, err := listFolder(to)
	present := make(map[string]stamp, len(entries))
	for _, e := range entries {
		if from, ok := sources[e.name]; ok && e.mode.IsDir() == (from.mode.IsDir() || from.isGit) {
			present[e.name] = e.stamp
			continue
		}
		below, _ := relative(m.to, filepath.Join(to, e.name))
		err = errors.Join(err, removeAll(m.root, below))
	}
	return present, err
}

func (m *mirror) entry(from source, to string, present stamp, record *copied, worktree string) error {
	if from.mode.IsDir() || from.isGit {
		layers, mode, tree := []string{from.path}, from.mode, ""
		if from.isGit {
			tree, mode = filepath.Dir(from.path), fs.ModeDir|0o755
			at := git.At(tree)
			layers = slices.Compact([]string{at.Common, at.Dir})
		} else if worktree != "" {
			layers = gitLayers(worktree, from.path)
		}
		if present.mode == 0 {
			if err := os.Mkdir(to, 0o700); err != nil {
				return err
			}
		}
		m.crew.do(func() { m.folder(layers, to, record, mode, tree) })
		return nil
	}
	if record.original == from.stamp && record.copy == present {
		return nil
	}
	if err := os.Remove(to); err != nil && present != (stamp{}) {
		return err
	}
	err := m.write(from, to, worktree)
	if errors.Is(err, errUnreadable) {
		return nil
	} else if err != nil {
		return err
	}
	*record = copied{}
	if from.changed < m.begun { // or else a further edit of the original might not show
		record.original = from.stamp
	}
	record.copy, err = lstat(to)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.newest = max(m.newest, record.copy.changed)
	return err
}

var errUnreadable = errors.New("the original is gone or closed to this user")

func (m *mirror) write(from source, to, worktree string) error {
	if from.isLink() {
		target, err := os.Readlink(from.path)
		if err != nil {
			return errUnreadable
		}
		return os.Symlink(m.retarget(from.path, target), to)
	}
	original, err := os.Open(from.path)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
		return errUnreadable
	} else if err != nil {
		return err
	}
	defer original.Close()
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if text, ok := detached(from.path, worktree != ""); ok {
		_, err = file.WriteString(text)
	} else if namesItsProject(from) {
		_, err = file.WriteString(m.repoint(readText(from.path)))
	} else if from.size > 0 {
		_, err = io.Copy(file, original) // on Linux by copy_file_range, which shares blocks where the file system can
	}
	// Build tools judge by times whether their output is current.
	return errors.Join(err, file.Chmod(from.mode), file.Close(), os.Chtimes(to, time.Time{}, time.Unix(0, from.modified)))
}

// retarget returns a target that means in the copy what target means in the original, but never leads back there.
func (m *mirror) retarget(link, target string) string {
	meant := joinUnlessAbs(filepath.Dir(link), target)
	below, _ := relative(m.from, filepath.Dir(link))
	if !filepath.IsAbs(target) && filepath.IsLocal(filepath.Join(below, target)) {
		return target
	}
	for _, path := range []string{meant, realPath(meant)} {
		if below, ok := relative(m.from, path); ok {
			return filepath.Join(m.to, below)
		}
	}
	return meant
}
