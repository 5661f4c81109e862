//go:build !unix

package files

import (
	"bytes"
	"io"
	"io/fs"

	"github.com/google/renameio/v2/maybe"
)

// Replace gives the file at path the content that write produces. Windows has no atomic rename,
// so here a failure of write leaves the old file whole, but a crash may not.
func Replace(path string, perm fs.FileMode, write func(io.Writer) error) error {
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	return maybe.WriteFile(path, content.Bytes(), perm)
}
