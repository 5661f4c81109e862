//go:build unix

package files

import (
	"io"
	"io/fs"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Replace gives the file at path the content that write produces, whole or not at all, even across a crash.
// The file gets the mode perm less the umask. A link at path is replaced; to write through it, Resolve it first.
func Replace(path string, perm fs.FileMode, write func(io.Writer) error) error {
	draft, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(perm))
	if err != nil {
		return err
	}
	defer draft.Cleanup() //nolint:errcheck // The error of the write or the rename says more.
	if err := write(draft); err != nil {
		return err
	}
	return draft.CloseAtomicallyReplace()
}
