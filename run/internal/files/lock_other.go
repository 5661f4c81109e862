//go:build !unix

package files

import (
	"io/fs"
	"os"
)

// Lock always fails here, so the folders of killed runs are never swept.
func Lock(*os.File, bool) bool { return false }

// isPrivate holds because each user has a temp folder of their own.
func isPrivate(fs.FileInfo) bool { return true }
