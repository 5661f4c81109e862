package changes

import (
	"cmp"
	"fmt"
	"io/fs"
	"strings"

	"github.com/errand/errand/schemas"
)

// Set is how a tree differs from its baseline. The zero Set is no difference.
type Set struct {
	// Sorted by path.
	Files []File
	// What tracking could not do in full, for the user.
	Warnings []string

	folders      []folderChange // folders before their content
	leftovers    []string       // ignored things in or in place of what the run made
	moves        []move
	replaced     []uint64 // the old inodes of unchanged files that have a new one, as after sed -i.bak
	within       string   // the way from the top of the repository down to the workspace
	hashBytes    int
	begun, taken int64
}

// File is a file or symbolic link that changed. A nil image means that it was or is absent.
type File struct {
	// From the workspace, with forward slashes.
	Path          string
	Before, After *Image
}

// folderChange has a mode of 0 where there was or is no folder.
type folderChange struct {
	path          string
	before, after fs.FileMode
}

type move struct{ from, to string }

func folderMode(e *entry) fs.FileMode {
	if e == nil || e.ignored || !e.Mode.IsDir() {
		return 0
	}
	return e.Mode
}

// Empty reports whether there is nothing to revert. A Set with no Files may still hold changes to folders.
func (s *Set) Empty() bool {
	return len(s.Files)+len(s.folders)+len(s.leftovers)+len(s.moves) == 0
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
		}
	}
	return reason
}

// missing names the files whose content is not here.
func (s *Set) missing() string {
	var names []string
	for _, file := range s.Files {
		if reason := file.Missing(); reason != "" {
			names = append(names, fmt.Sprintf("%q (%s)", file.Path, reason))
		}
	}
	return someOf(names)
}

// someOf names the first few items and counts the rest.
func someOf(items []string) string {
	const shown = 5
	if len(items) <= shown {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}
