package tree

import (
	"bytes"
	"context"
	"errors"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/walk"
)

// What a build or an install leaves often records where it lies: a virtual environment, a launcher in node_modules,
// a CMake cache. Left as they are, such files would lead a command in the copy back to the original.

// maxRepointedBytes is above any launcher, path file or generated Makefile, and below most programs.
const maxRepointedBytes = 256 << 10

var smallFiles = sync.Pool{New: func() any { return new([maxRepointedBytes]byte) }}

// writeSmall copies a small file, with the copy's path in place of the original's if the file is a generated one.
func (m *Mirror) writeSmall(from source, to string, original io.Reader) error {
	buffer := smallFiles.Get().(*[maxRepointedBytes]byte)
	defer smallFiles.Put(buffer)
	length, err := io.ReadFull(original, buffer[:from.Size])
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	content := buffer[:length]
	if bytes.Contains(content, []byte(m.From)) && bytes.IndexByte(content, 0) < 0 && m.isGenerated(from.path) {
		// The path must stand whole, and not be the start or the end of a longer one. -I and -L may come just before it.
		whole := regexp.MustCompile(`(^|[^\w.-]|-[A-Z])` + regexp.QuoteMeta(m.From) + `([^\w.-]|$)`)
		content = whole.ReplaceAll(content, []byte("${1}"+strings.ReplaceAll(m.To, "$", "$$")+"${2}"))
		m.repointed.Store(true)
	}
	return writeCopy(to, from.Stamp, bytes.NewReader(content))
}

// isGenerated reports a file that is ignored, or is part of a Python virtual environment. The project's own files are never changed.
func (m *Mirror) isGenerated(path string) bool {
	if files.InScratch(m.From) {
		return true // The original is a copy itself, whose path no file of the project can know.
	}
	dir := filepath.Dir(path)
	if filepath.Base(dir) == "site-packages" || (filepath.Base(dir) == "bin" && files.Exists(filepath.Join(dir, "..", "pyvenv.cfg"))) {
		return true
	}
	below, _ := files.Below(m.From, path)
	ignored, err := walk.Ignored(context.Background(), m.From, filepath.ToSlash(below))
	return ignored && err == nil
}

// Repointed reports whether any file in the copy has been made to name the copy's own path.
func (m *Mirror) Repointed() bool { return m.repointed.Load() }
