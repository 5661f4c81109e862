package changes

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
)

// Following returns the changes of earlier and then s as one Set. What s took back is in neither.
func (s *Set) Following(earlier *Set) *Set {
	both := *s
	if earlier.begun != 0 {
		both.begun = earlier.begun
	}
	if s.taken == 0 {
		both.within, both.hashBytes, both.taken = earlier.within, earlier.hashBytes, earlier.taken
	}
	both.Warnings = slices.Concat(earlier.Warnings, s.Warnings)
	both.leftovers = slices.Concat(earlier.leftovers, s.leftovers)
	both.replaced = slices.Concat(earlier.replaced, s.replaced)
	both.moves = movesFollowing(earlier.moves, s.moves)
	both.folders = foldersFollowing(earlier.folders, s.folders)
	both.Files, both.ignored = both.filesFollowing(earlier.Files, s.Files), both.filesFollowing(earlier.ignored, s.ignored)
	both.gits = slices.Clone(earlier.gits)
	for _, g := range s.gits {
		if at := slices.IndexFunc(both.gits, func(first gitChanges) bool { return first.dir == g.dir }); at >= 0 {
			both.gits[at].Set = g.Following(both.gits[at].Set)
			both.gits[at].values = both.filesFollowing(both.gits[at].values, g.values)
		} else {
			both.gits = append(both.gits, g)
		}
	}
	return &both
}

func (s *Set) filesFollowing(earlier, later []File) []File {
	byPath := map[string]File{}
	for _, file := range slices.Concat(earlier, later) {
		if first, ok := byPath[file.Path]; ok {
			file.Before = first.Before
		}
		byPath[file.Path] = file
		if file.unchanged() {
			delete(byPath, file.Path)
			s.noteReplaced(file)
		}
	}
	return slices.SortedFunc(maps.Values(byPath), func(a, b File) int { return strings.Compare(a.Path, b.Path) })
}

func (f File) unchanged() bool {
	if f.Before == nil || f.After == nil {
		return f.Before == f.After
	}
	return f.Before.Mode == f.After.Mode && f.Missing() == "" && sameBytes(f.Before.Open(), f.After.Open())
}

// noteReplaced records that the old content of a file that is no longer listed has a copy, so that a revert may delete it under a new name.
func (s *Set) noteReplaced(file File) {
	if file.Before != nil && file.Before.Missing == "" {
		s.replaced = append(s.replaced, file.Before.inode)
	}
}

func foldersFollowing(earlier, later []folderChange) []folderChange {
	byPath := map[string]folderChange{}
	for _, folder := range slices.Concat(earlier, later) {
		if first, ok := byPath[folder.path]; ok {
			folder.before = first.before
		}
		byPath[folder.path] = folder
		if folder.before == folder.after {
			delete(byPath, folder.path)
		}
	}
	return slices.SortedFunc(maps.Values(byPath), func(a, b folderChange) int { return strings.Compare(a.path, b.path) })
}

func movesFollowing(earlier, later []move) []move {
	moves := slices.Clone(earlier)
	for _, m := range later {
		if i := slices.IndexFunc(moves[:len(earlier)], func(first move) bool { return first.to == m.from }); i >= 0 {
			moves[i].to = m.to
		} else {
			moves = append(moves, m)
		}
	}
	return slices.DeleteFunc(moves, func(m move) bool { return m.from == m.to })
}

// Only returns the changes to the files that keep accepts, and to the folders on the way to them.
func (s *Set) Only(keep func(File) bool) *Set {
	part := &Set{
		Warnings: s.Warnings, replaced: slices.Clone(s.replaced), within: s.within, hashBytes: s.hashBytes, begun: s.begun, taken: s.taken,
	}
	kept := map[string]bool{}
	for _, file := range s.Files {
		if !keep(file) {
			part.noteReplaced(file)
			continue
		}
		part.Files = append(part.Files, file)
		for path := file.Path; path != "" && !kept[path]; path = parent(path) {
			kept[path] = true
		}
	}
	part.folders = slices.DeleteFunc(slices.Clone(s.folders), func(folder folderChange) bool { return !kept[folder.path] })
	part.moves = slices.DeleteFunc(slices.Clone(s.moves), func(m move) bool { return !kept[m.to] })
	return part
}

// AsNowIn returns the changes to the same files, from how they were before to how they are in dir now.
func (s *Set) AsNowIn(dir string) *Set {
	now, tree := *s, newSurvey(dir)
	now.Files = slices.Clone(s.Files)
	var own store
	for i, file := range now.Files {
		abs := filepath.Join(dir, file.Path)
		now.Files[i].After = nil
		if seen, err := files.Lstat(abs); err == nil && !seen.Mode.IsDir() && !seen.IsSpecial() && tree.firstNonFolder(parent(file.Path)) == "" {
			now.Files[i].After = own.capture(abs, seen)
		}
	}
	return now.Only(func(file File) bool { return !file.unchanged() })
}

// Apply makes in dir the changes that Revert takes back: to files, links, modes and folders. What the run
// left in ignored folders is not among them. It does all that it can, and its error names the rest.
// It does not look for ApplyConflicts.
func (s *Set) Apply(dir string) error { return s.Inverse().revert(dir, "apply", nil) }

// ApplyConflicts lists the paths in dir that are not as the run found them, where Apply would lose other work.
func (s *Set) ApplyConflicts(dir string) (conflicts []string) {
	inverse := s.Inverse()
	made, tree := inverse.made(), newSurvey(dir)
	for _, file := range inverse.Files {
		if !file.standsAsLeft(tree, made) {
			conflicts = append(conflicts, file.Path)
		}
	}
	return conflicts
}

// Inverse returns the Set that leads from the tree after s to the tree before it.
func (s *Set) Inverse() *Set {
	inverse := &Set{}
	for _, file := range s.Files {
		inverse.Files = append(inverse.Files, File{Path: file.Path, Before: file.After, After: file.Before})
	}
	for _, folder := range s.folders {
		inverse.folders = append(inverse.folders, folderChange{folder.path, folder.after, folder.before, folder.ignored})
	}
	return inverse
}
