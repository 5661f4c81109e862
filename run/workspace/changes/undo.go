package changes

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/errand/errand/run/internal/files"
)

// Revert is Undo for a tree whose changes nobody needs, such as a copy.
func (s *Set) Revert(dir string) error {
	_, err := s.Undo(dir, nil)
	return err
}

// Undo puts the tree in dir back as the run found it, and gives aside every file that it removes or replaces.
// It returns the files that it left alone: those that someone else changed during the run, and the ignored
// ones that have changed since. Their old content goes to aside, under names that end in .before.
// It does all that it can, its error names the rest, and it can be run again. It does not look for Conflicts.
func (s *Set) Undo(dir string, aside *Aside) (spared []string, err error) {
	plan := *s
	plan.Files, plan.ignored, plan.gits = nil, nil, nil
	edited := map[string]bool{}
	for _, name := range s.editedSince(dir, s.ignored) {
		edited[name] = true
	}
	// Half of a database is worse than either whole, so files that are still there go with the rest of their group.
	inUse := map[string]bool{}
	for _, file := range s.ignored {
		inUse[file.group] = inUse[file.group] || file.group != "" && file.Before != nil && (file.byOthers || edited[file.Path])
	}
	for _, file := range s.ignored {
		edited[file.Path] = edited[file.Path] || inUse[file.group] && file.After != nil
	}
	listed := slices.Concat(s.Files, s.theirs)
	slices.SortFunc(listed, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	// A file that both changed goes back to how someone else left it, which is kept like an ignored one.
	isSource, theirs := map[string]bool{}, map[string]bool{}
	for _, file := range s.ignored {
		theirs[file.Path] = true
	}
	listed = slices.DeleteFunc(listed, func(file File) bool {
		isSource[file.Path] = file.byOthers
		return file.byOthers && theirs[file.Path]
	})
	for i, file := range slices.Concat(listed, s.ignored) {
		if !file.byOthers && (i < len(listed) || !edited[file.Path]) {
			file.keepTime = i >= len(listed) && !isSource[file.Path]
			plan.Files = append(plan.Files, file)
		} else if i < len(listed) || file.Before != nil {
			spared = append(spared, file.Path)
			err = errors.Join(err, aside.keepImage(file.Path+".before", file.Before))
		}
	}
	err = errors.Join(err, plan.revert(dir, "restore", aside))
	for _, g := range s.gits {
		more, failure := g.undo(dir, aside)
		spared, err = append(spared, more...), errors.Join(err, failure)
	}
	return spared, err
}

// Conflicts lists the paths in dir that are neither as the run left them nor as it found them, where a revert would undo later work.
func (s *Set) Conflicts(dir string) []string {
	conflicts := s.editedSince(dir, slices.DeleteFunc(slices.Clone(s.Files), func(f File) bool { return f.byOthers }))
	for _, g := range s.gits {
		conflicts = append(conflicts, g.conflicts(dir)...)
	}
	return conflicts
}

// editedSince returns those of the Set's files that are in neither state. One that is as the run found it has been reverted already.
func (s *Set) editedSince(dir string, among []File) (edited []string) {
	all := &Set{Files: slices.Concat(s.Files, s.ignored), folders: s.folders, leftovers: s.leftovers}
	left, found := all.made(), sync.OnceValue(func() map[string]bool { return all.Inverse().made() })
	var closed opener
	defer closed.closeAll()
	for _, folder := range s.folders {
		if folder.after != 0 && folder.after&listable != listable {
			if now, _ := files.Lstat(filepath.Join(dir, folder.path)); now.Mode == folder.after {
				closed.open(dir, folder.path, now.Mode)
			}
		}
	}
	tree := newSurvey(dir)
	for _, file := range among {
		if !file.standsAsLeft(tree, left) && !(File{Path: file.Path, After: file.Before}).standsAsLeft(tree, found()) {
			edited = append(edited, file.Path)
		}
	}
	return edited
}
