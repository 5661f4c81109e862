// Package fold shortens a command's output for a model. It keeps the failures wherever they are,
// counts what it leaves out, and saves the whole in a file.
package fold

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/errand/errand/run/internal/text"
)

const (
	// Output goes to a file once it is larger than maxHeldBytes.
	maxHeldBytes = 256 << 10
	// Past maxSavedBytes only an excerpt of overflowBytes is kept, so that a runaway command cannot fill the disk.
	maxSavedBytes = 64 << 20
	overflowBytes = 64 << 10
)

// Place is where output is saved. A workspace is one.
type Place interface {
	// TempDir returns a folder that the model can read.
	TempDir() (string, error)
	// Mask hides the secrets in a text.
	Mask(text string) string
}

// Log takes the masked output of one command. It is safe for concurrent use, and must be closed.
type Log struct {
	place  Place
	script string
	limit  int

	mu       sync.Mutex
	held     []byte   // all of the output, until there is a file
	file     *os.File // all of the output
	path     string   // the file's name, once the model has been told it
	size     int64
	sum      uint32
	overflow *text.Excerpt
	dropped  bool  // whether the overflow lost anything
	failure  error // why there is no file

	shown      int64 // how many bytes Show has covered
	shownLines int
	cut        bool // whether the last Show left anything out
}

// New returns a Log for the output of a shell script, of which it shows about limit bytes at most.
// Without a script, the output is taken for data, which is changed only if it passes the limit.
func New(place Place, script string, limit int) *Log {
	return &Log{place: place, script: script, limit: limit}
}

// Write never fails.
func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	rest := p
	if l.overflow == nil {
		taken := int(min(int64(len(p)), maxSavedBytes-l.size))
		if l.store(p[:taken]) {
			rest = p[taken:]
		}
	}
	if len(rest) > 0 {
		if l.overflow == nil {
			l.overflow = &text.Excerpt{Limit: overflowBytes}
		}
		l.dropped = true
		_, _ = l.overflow.Write(rest)
	}
	return len(p), nil
}

func (l *Log) store(p []byte) bool {
	if l.file == nil && len(l.held)+len(p) <= maxHeldBytes {
		l.held = append(l.held, p...)
	} else if !l.openFile() {
		return false
	} else if _, l.failure = l.file.Write(p); l.failure != nil {
		return false
	}
	l.size, l.sum = l.size+int64(len(p)), crc32.Update(l.sum, crc32.IEEETable, p)
	return true
}

func (l *Log) openFile() bool {
	if l.file != nil || l.failure != nil {
		return l.failure == nil
	}
	dir, err := l.place.TempDir()
	var file *os.File
	if err == nil {
		file, err = os.CreateTemp(dir, "out-")
	}
	if err == nil {
		if _, err = file.Write(l.held); err == nil {
			l.file, l.held = file, nil
		} else {
			err = errors.Join(err, file.Close())
		}
	}
	l.failure = err
	return err == nil
}

// Show returns the output that has come since the last call, shortened, as valid UTF-8.
// More is left out if the command failed, because the failure is then what matters.
func (l *Log) Show(failed bool) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var all io.ReaderAt = bytes.NewReader(l.held)
	if l.file != nil {
		all = l.file
	}
	var end string
	if l.overflow != nil {
		end, l.overflow = l.overflow.String(), &text.Excerpt{Limit: overflowBytes}
	}
	size := l.size - l.shown
	source := io.MultiReader(io.NewSectionReader(all, l.shown, size), strings.NewReader(end))
	result := l.shorten(source, size+int64(len(end)), failed)
	l.shown, l.shownLines, l.cut = l.size, l.shownLines+result.lines, result.cut || end != ""
	return strings.ToValidUTF8(result.text, "\uFFFD")
}

// Note returns a line that names the file with the whole output, or "" if the last Show left nothing out.
func (l *Log) Note() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.cut {
		return ""
	}
	return l.note()
}

// Saved is Note for a caller that has cut the output by its own rule.
func (l *Log) Saved() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.note()
}

func (l *Log) note() string {
	path, err := l.save()
	switch {
	case err != nil:
		return fmt.Sprintf("[The whole output could not be saved: %v]", err)
	case l.dropped:
		return fmt.Sprintf("[The first %d MiB are in %s]", maxSavedBytes>>20, path)
	}
	return "[Whole output: " + path + "]"
}

// save names the file by its content, so that a command that prints the same again has the same result.
func (l *Log) save() (string, error) {
	if l.path == "" && l.openFile() {
		l.path = filepath.Join(filepath.Dir(l.file.Name()), fmt.Sprintf("out-%08x", l.sum))
		// A link never replaces a file, which may be one that a running command still adds to.
		if err := os.Link(l.file.Name(), l.path); err != nil && !l.sameSizeAs(l.path) {
			l.path = l.file.Name()
		}
	}
	return l.path, l.failure
}

func (l *Log) sameSizeAs(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() == l.size
}

// Follow returns the file to which a command that is still running adds its output.
func (l *Log) Follow() (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.openFile() {
		l.path = cmp.Or(l.path, l.file.Name())
	}
	return l.path, l.failure
}

// Close leaves the file in place if the model has been told of it.
func (l *Log) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file != nil {
		_ = l.file.Close()
		if l.path != l.file.Name() {
			_ = os.Remove(l.file.Name())
		}
	}
}

// Save puts masked content in a file that the model can read, and returns its path.
func Save(place Place, content string) (string, error) {
	l := New(place, "", 0)
	defer l.Close()
	// One piece at a time is converted to bytes, so that a large result is not held twice.
	for rest := content; rest != ""; {
		piece := rest[:min(len(rest), maxHeldBytes)]
		l.store([]byte(piece))
		rest = rest[len(piece):]
	}
	return l.save()
}

// Text returns masked content as it is if it fits in limit, and else shortened, with the name of a file that holds all of it.
func Text(place Place, content string, limit int) string {
	if len(content) <= limit {
		return content
	}
	l := New(place, "", limit)
	defer l.Close()
	_, _ = io.WriteString(l, content)
	return Join(l.Show(false), l.Note())
}

// Join puts each part that is not empty on lines of its own.
func Join(parts ...string) string {
	var lines []string
	for _, part := range parts {
		part = strings.TrimRight(part, "\n")
		if part != "" {
			lines = append(lines, part)
		}
	}
	return strings.Join(lines, "\n")
}
