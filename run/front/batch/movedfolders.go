package batch

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
)

// A file that one patch adds to a folder which another moves would merge, and be left behind alone.

// clash is such a pair of patches.
type clash struct {
	mover, adder     *patch
	folder, to, file string
}

// findClashes notes each clash under both of its patches.
func (m *merger) findClashes(ctx context.Context, patches []*patch) error {
	// adders has, for each folder, the first file that each patch adds at any depth below it.
	adders, added := map[string]map[*patch]string{}, map[string]bool{}
	for _, p := range patches {
		for _, file := range p.paths {
			if !p.adds[m.inPatch(p, file)] {
				continue
			}
			added[file] = true
			for _, folder := range m.foldersAbove(file) {
				if adders[folder] == nil {
					adders[folder] = map[*patch]string{}
				}
				if adders[folder][p] == "" {
					adders[folder][p] = file
				}
			}
		}
	}
	for _, p := range patches {
		left := map[string]bool{}
		for _, file := range p.paths {
			if p.deletes[m.inPatch(p, file)] {
				for _, folder := range m.foldersAbove(file) {
					left[folder] = len(adders[folder]) > 0 && adders[folder][p] == ""
				}
			}
		}
		for _, folder := range slices.Sorted(maps.Keys(left)) {
			if !left[folder] {
				continue
			}
			to, err := m.movedTo(ctx, p, folder, added)
			if err != nil {
				return err
			}
			for _, adder := range patches {
				if file := adders[folder][adder]; file != "" && to != "" {
					found := clash{mover: p, adder: adder, folder: folder, to: to, file: file}
					m.clashes[p], m.clashes[adder] = append(m.clashes[p], found), append(m.clashes[adder], found)
				}
			}
		}
	}
	return nil
}

// foldersAbove returns the folders inside the workspace that hold a file.
func (m *merger) foldersAbove(file string) (folders []string) {
	for folder := path.Dir(file); folder != "." && len(folder) > len(m.within); folder = path.Dir(folder) {
		folders = append(folders, folder)
	}
	return folders
}

// movedTo returns where p moves a folder, or "" if it moves none of its files or leaves some.
// Files that the patches add do not count, so that a second apply gives the same answer.
func (m *merger) movedTo(ctx context.Context, p *patch, folder string, added map[string]bool) (string, error) {
	if err := m.findMoves(ctx, p); err != nil {
		return "", err
	}
	from, target := m.firstMove(p, folder)
	if target == "" {
		return "", nil
	}
	present, err := m.git(ctx, nil, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", ":(literal)"+folder)
	if err != nil || slices.ContainsFunc(present, func(file string) bool { return !added[file] && !p.deletes[m.inPatch(p, file)] }) {
		return "", err
	}
	if to, whole := strings.CutSuffix(target, strings.TrimPrefix(from, folder)); whole {
		return to, nil
	}
	return path.Dir(target), nil
}

// firstMove returns a file that p moves out of a folder, and its new path.
// Git finds no likeness in a short file whose package line has changed, so a new file of the same name counts too.
func (m *merger) firstMove(p *patch, folder string) (from, to string) {
	addedByName := map[string]string{}
	for _, file := range p.paths {
		if p.adds[m.inPatch(p, file)] {
			addedByName[path.Base(file)] = file
		}
	}
	for _, file := range p.paths {
		if !strings.HasPrefix(file, folder+"/") || !p.deletes[m.inPatch(p, file)] {
			continue
		}
		if p.moves[file] != "" {
			return file, p.moves[file]
		}
		if to == "" {
			from, to = file, addedByName[path.Base(file)]
		}
	}
	return from, to
}

// clashConflict returns a conflict if p clashes with a patch that has merged.
func (m *merger) clashConflict(p *patch) *conflict {
	for _, c := range m.clashes[p] {
		shown := func(name string) string { return p.fromWorkspace(name, m.within) }
		moved, added := "moved the folder "+shown(c.folder)+" to "+shown(c.to), "added "+shown(c.file)
		switch {
		case p == c.adder && c.mover.merged:
			return m.newConflict(p, []string{c.file}, "the earlier task "+c.mover.id+" "+moved+", and this one "+added)
		case p == c.mover && c.adder.merged:
			return m.newConflict(p, []string{c.file}, "the earlier task "+c.adder.id+" "+added+", and this one "+moved)
		}
	}
	return nil
}
