package changes

import (
	"github.com/errand/errand/run/workspace/git"
)

// Touched reports whether any file in a repository's index may have been edited since git last looked at it.
func Touched(repository git.Repository) bool { return repository.Touched() }

// Recorded sums up what a repository has staged and where its HEAD has been.
func Recorded(repository git.Repository) uint32 { return repository.Recorded() }
