package undo

import (
	"path/filepath"
	"slices"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

// NewAside returns the folder for what one revert in the workspace dir displaces.
func NewAside(settings *config.Settings, dir string) *changes.Aside {
	return changes.NewAside(settings.InConfigDir(spec.DiscardedName), filepath.Base(dir))
}

// KeepDiscarded saves a patch of changes that errand is about to drop, and returns its path.
func KeepDiscarded(s spec.Spec, set *changes.Set) (string, error) {
	return NewAside(s.Settings, s.Dir).Write("changes.patch", set.Patch)
}

// Outcome is what a revert did.
type Outcome struct {
	// Changes are those that were taken back.
	Changes []schemas.Change
	// Spared files were left as they are, because someone else has changed them.
	Spared []string
	// Aside is the folder that holds what was displaced, or "".
	Aside string
	// InGit names the refs and settings that were left as they are, and Builds the folders such as node_modules.
	InGit, Builds []string
}

// Revert takes back a set of changes in the workspace dir, and keeps what that displaces.
func Revert(settings *config.Settings, dir string, set *changes.Set) (Outcome, error) {
	aside := NewAside(settings, dir)
	spared, err := set.Undo(dir, aside)
	sorted := slices.Sorted(slices.Values(spared))
	undone := slices.DeleteFunc(set.Reverts(), func(change schemas.Change) bool {
		_, found := slices.BinarySearch(sorted, change.Path)
		return found
	})
	inGit, builds := set.Left()
	return Outcome{undone, spared, aside.Dir(), inGit, builds}, err
}

// Notes returns what a person has to be told besides the list of changes.
func (o Outcome) Notes() (notes []string) {
	if len(o.Spared) > 0 {
		notes = append(notes, "these files were left as they are, because someone else has changed them: "+text.List(o.Spared, 20))
	}
	if len(o.InGit) > 0 {
		notes = append(notes, "these were left as they are in git, because nothing shows that the run changed them: "+text.List(o.InGit, 20))
	}
	if len(o.Builds) > 0 {
		notes = append(notes, "the run made or removed these, and they were left to your build or install: "+text.List(o.Builds, 20))
	}
	if o.Aside != "" {
		notes = append(notes, "what was removed or replaced is kept in "+o.Aside)
	}
	return notes
}
