package batch

import (
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/text"
)

// maxCauses is how many files a conflict's reason explains, and how many tasks it names for each.
const maxCauses = 5

// blocked returns a conflict if a file that no patch names stands where p adds one. Git sees only the named files.
func (m *merger) blocked(p *patch, named []string) *conflict {
	var paths, causes []string
	for _, path := range p.paths {
		if !p.adds[m.inPatch(p, path)] {
			continue
		}
		if other := m.inTheWay(path, named); other != "" {
			paths, causes = append(paths, path), append(causes,
				p.fromWorkspace(other, m.within)+" is in the way of "+p.fromWorkspace(path, m.within))
		}
	}
	if paths == nil {
		return nil
	}
	return m.newConflict(p, paths, text.List(causes, maxCauses))
}

// inTheWay returns a file above or below path that is not among the named ones, or "".
func (m *merger) inTheWay(path string, named []string) (other string) {
	start := filepath.Join(m.top, path)
	for _, step := range files.Down(filepath.Clean(m.top), start)[1:] {
		if seen, err := files.Lstat(step); err != nil {
			return ""
		} else if !seen.Mode.IsDir() {
			start = step
			break
		}
	}
	_ = filepath.WalkDir(start, func(at string, entry fs.DirEntry, err error) error {
		name, _ := files.Below(filepath.Clean(m.top), at)
		if _, isNamed := slices.BinarySearch(named, filepath.ToSlash(name)); err != nil || !entry.IsDir() && !isNamed {
			other = filepath.ToSlash(name)
			return fs.SkipAll
		}
		return nil
	})
	return other
}

// cause says why a file of a patch does not merge. exists says that the tree has the file, with the patches so far.
func (m *merger) cause(p *patch, path string, exists bool) string {
	name, adds := p.fromWorkspace(path, m.within), p.adds[m.inPatch(p, path)]
	earlier := "the earlier task "
	if len(m.changedBy[path]) > 1 {
		earlier = "the earlier tasks "
	}
	earlier += text.List(m.changedBy[path], maxCauses)
	switch byTask := m.changedBy[path] != nil; {
	case adds && !exists:
		return "another file or folder is in the way of " + name
	case adds && byTask:
		return earlier + " added " + name + " with other content"
	case adds:
		return "the tree already has " + name + " with other content"
	case !exists && byTask:
		return earlier + " deleted or moved " + name
	case !exists:
		return "the tree no longer has " + name
	case byTask:
		return earlier + " also changed " + name
	}
	return name + " has changed in the tree since the task ran"
}

func (m *merger) newConflict(p *patch, paths []string, reason string) *conflict {
	c := &conflict{ID: p.id, Paths: []string{}, Reason: reason}
	for _, path := range paths {
		c.Paths = append(c.Paths, p.fromWorkspace(path, m.within))
	}
	return c
}
