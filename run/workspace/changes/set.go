package changes

import (
	"cmp"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"slices"
	"time"

	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/schemas"
)

// Set is how a tree differs from its baseline. The zero Set is no difference.
type Set struct {
	// Sorted by path.
	Files []File
	// What tracking could not do in full, for the user.
	Warnings []string

	ignored      []File   // the changes to ignored files, which only a revert knows of
	theirs       []File   // what someone else changed, without the new content
	left         []string // what else a revert leaves as it is, for the user
	builds       []string // the folders, such as node_modules, that the run made or removed and a revert does not
	unkept       bool     // ignored files or refs changed, in a run that keeps neither
	gits         []gitChanges
	folders      []folderChange // folders before their content
	leftovers    []string       // ignored things in or in place of what the run made
	moves        []move
	replaced     []uint64 // the old inodes of unchanged files that have a new one, as after sed -i.bak
	within       string   // the way from the top of the repository down to the workspace
	beside       string   // the folder with the large files of a decoded Set
	dir          string   // It is the workspace, unless the Set was stored.
	hashBytes    int
	begun, taken int64
}

// File is a file or symbolic link that changed. A nil image means that it was or is absent.
type File struct {
	// From the workspace, with forward slashes.
	Path          string
	Before, After *Image

	byOthers bool   // someone else may have changed it last
	group    string // for an ignored file, the ignored folder or the database that it is a part of
	keepTime bool   // a revert also restores its time, which for a source file would hide the change from a build
}

// folderChange has a mode of 0 where there was or is no folder.
type folderChange struct {
	path          string
	before, after fs.FileMode
	ignored       bool
}

// move is an ignored file or folder, of which no copy was kept, under a new name.
type move struct {
	from, to string
	inode    uint64
}

func folderMode(e *entry) fs.FileMode {
	if e == nil || e.ignored && !e.kept || !e.Mode.IsDir() {
		return 0
	}
	return e.Mode
}

// Empty reports whether there is nothing to revert. A Set with no Files may still hold changes to folders,
// to ignored files or to git's state.
func (s *Set) Empty() bool {
	return len(s.Files)+len(s.gits)+len(s.leftovers)+len(s.moves)+len(s.folders) == 0 &&
		!slices.ContainsFunc(s.ignored, func(f File) bool { return !f.byOthers })
}

// List returns the changes as a result gives them. Binary files count no lines.
func (s *Set) List() []schemas.Change {
	list := make([]schemas.Change, len(s.Files))
	for i, file := range s.Files {
		list[i] = schemas.Change{Path: file.Path, Action: file.Action()}
		if diff, err := file.Diff(); err == nil {
			list[i].AddedLines, list[i].RemovedLines = diff.Added, diff.Removed
		}
	}
	return list
}

// Action is "added", "modified" or "deleted".
func (f File) Action() string {
	switch {
	case f.Before == nil:
		return "added"
	case f.After == nil:
		return "deleted"
	}
	return "modified"
}

// Missing says why the content of either side is not here, and is otherwise empty.
func (f File) Missing() (reason string) {
	for _, image := range []*Image{f.Before, f.After} {
		if image != nil {
			reason = cmp.Or(reason, image.Missing)
			if image.Size > maxFileBytes {
				reason = cmp.Or(reason, tooLarge)
			}
		}
	}
	return reason
}

// shownPaths is how many paths a message names.
const shownPaths = 5

// missing names the files whose content is not here.
func (s *Set) missing() string {
	var names []string
	for _, file := range s.Files {
		if reason := file.Missing(); reason != "" {
			names = append(names, fmt.Sprintf("%q (%s)", file.Path, reason))
		}
	}
	return text.List(names, shownPaths)
}

// Reverts lists what a revert takes back: the files in List that are the run's, the ignored files, and git's refs and index.
func (s *Set) Reverts() []schemas.Change {
	own := func(all []File) []File {
		return slices.DeleteFunc(slices.Clone(all), func(f File) bool { return f.byOthers })
	}
	list := (&Set{Files: own(s.Files)}).List()
	for _, file := range own(s.ignored) {
		list = append(list, schemas.Change{Path: file.Path, Action: file.Action()})
	}
	for _, g := range s.gits {
		list = append(list, g.list()...)
	}
	return list
}

// RestoresIgnored reports whether the Set holds the old content of an ignored file.
func (s *Set) RestoresIgnored() bool {
	return slices.ContainsFunc(s.ignored, func(f File) bool { return f.Before != nil && !f.byOthers })
}

// Contents yields every changed file whose content the Set may hold, with the ignored ones and git's own.
func (s *Set) Contents() iter.Seq[File] {
	all := slices.Concat(s.Files, s.ignored, s.theirs)
	for _, g := range s.gits {
		for _, file := range g.Files {
			file.Path = path.Base(file.Path)
			all = append(all, file)
		}
	}
	return slices.Values(all)
}

// ByOthers reports whether someone else may have changed the file last.
func (f File) ByOthers() bool { return f.byOthers }

// Left returns what a revert leaves besides files: git's refs and settings that are not shown to be the run's, and the folders of builds.
func (s *Set) Left() (inGit, builds []string) { return s.left, s.builds }

// Taken returns when the tree was compared.
func (s *Set) Taken() time.Time { return time.Unix(0, s.taken) }

// ChangedAnything is Undoable, but also counts ignored files and refs where the run kept no record of those.
func (s *Set) ChangedAnything() bool { return s.unkept || s.Undoable() }

// Undoable reports whether the run changed anything. It did not if only other people changed the tree.
func (s *Set) Undoable() bool {
	own := *s
	own.Files = slices.DeleteFunc(slices.Clone(s.Files), File.ByOthers)
	return !own.Empty() || len(s.builds) > 0
}
