package changes

import (
	"bufio"
	"compress/zlib"
	"crypto/sha1"
	"encoding/ascii85"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Patch writes the changes for git apply. As in git's own patches, paths start at the top of the
// repository, a file that keeps its CRLF is as git stores it, and the only mode is the owner's right to execute.
// If content is Missing, Patch writes the other files and returns an error that names those left out.
func (s *Set) Patch(w io.Writer) error {
	out := &patchWriter{Writer: bufio.NewWriter(w), hashBytes: max(s.hashBytes, sha1.Size)}
	converted := s.storedWithLF()
	for _, file := range s.Files {
		if file.Missing() != "" {
			continue
		}
		if converted[file.Path] {
			file.Before, file.After = file.Before.withLF(), file.After.withLF()
		}
		file.Path = s.within + file.Path
		parts := []File{file}
		if file.Action() == "modified" && file.Before.IsLink() != file.After.IsLink() {
			parts = []File{{Path: file.Path, Before: file.Before}, {Path: file.Path, After: file.After}}
		}
		for _, part := range parts {
			if err := out.file(part); err != nil {
				return fmt.Errorf("write the patch of %q: %w", file.Path, err)
			}
		}
	}
	missing := s.missing()
	if err := out.Flush(); err != nil || missing == "" {
		return err
	}
	return errors.New("the patch leaves out " + missing)
}

// patchWriter keeps its first error for Flush.
type patchWriter struct {
	*bufio.Writer
	hashBytes  int
	compressor *zlib.Writer
}

func (w *patchWriter) file(f File) error {
	oldID, newID := w.id(f.Before), w.id(f.After)
	oldMode, newMode := gitMode(f.Before), gitMode(f.After)
	if oldID == newID && oldMode == newMode {
		return nil
	}
	oldName, newName := quotePath("a/"+f.Path), quotePath("b/"+f.Path)
	fmt.Fprintf(w, "diff --git %s %s\n", oldName, newName)
	sharedMode := ""
	switch {
	case f.Before == nil:
		oldName = "/dev/null"
		fmt.Fprintf(w, "new file mode %s\n", newMode)
	case f.After == nil:
		newName = "/dev/null"
		fmt.Fprintf(w, "deleted file mode %s\n", oldMode)
	case oldMode != newMode:
		fmt.Fprintf(w, "old mode %s\nnew mode %s\n", oldMode, newMode)
	default:
		sharedMode = " " + oldMode
	}
	if oldID == newID {
		return nil
	}
	fmt.Fprintf(w, "index %x..%x%s\n", oldID, newID, sharedMode)
	diff, err := f.Diff()
	if errors.Is(err, ErrBinary) {
		fmt.Fprintln(w, "GIT binary patch")
		return errors.Join(w.literal(f.After), w.literal(f.Before))
	}
	if err == nil && diff.Added+diff.Removed > 0 {
		fmt.Fprintf(w, "--- %s\n+++ %s\n", endName(oldName), endName(newName))
		w.hunks(diff)
	}
	return err
}

func (w *patchWriter) id(image *Image) string {
	if image == nil {
		return strings.Repeat("\x00", w.hashBytes)
	}
	return objectID(w.hashBytes, image.Size, image.Open())
}

func (w *patchWriter) hunks(diff *Diff) {
	for hunk := range diff.Hunks() {
		fmt.Fprintln(w, hunk.Header())
		for _, line := range hunk.Lines {
			fmt.Fprintf(w, "%c%s", line.Op, line.Text)
			if !strings.HasSuffix(line.Text, "\n") {
				fmt.Fprint(w, "\n\\ No newline at end of file\n")
			}
		}
	}
}

// Header returns the hunk's first line in a unified diff.
func (h Hunk) Header() string {
	span := func(skipped, lines int) string {
		if lines == 1 {
			return fmt.Sprint(skipped + 1)
		}
		return fmt.Sprintf("%d,%d", skipped+min(lines, 1), lines)
	}
	return fmt.Sprintf("@@ -%s +%s @@", span(h.OldSkipped, h.OldLines), span(h.NewSkipped, h.NewLines))
}

func (w *patchWriter) literal(image *Image) error {
	var size int64
	if image != nil {
		size = image.Size
	}
	fmt.Fprintf(w, "literal %d\n", size)
	lines := &base85Lines{out: w.Writer}
	if w.compressor == nil {
		w.compressor, _ = zlib.NewWriterLevel(lines, zlib.BestSpeed) // fails only for an unknown level
	}
	w.compressor.Reset(lines)
	_, err := io.Copy(w.compressor, image.Open())
	err = errors.Join(err, w.compressor.Close())
	lines.flush()
	return errors.Join(err, w.WriteByte('\n'))
}

// base85Lines writes git's form of binary data: a letter for the length, then up to 52 bytes in base 85.
type base85Lines struct {
	out     *bufio.Writer
	pending [52]byte
	n       int
}

func (l *base85Lines) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := copy(l.pending[l.n:], rest)
		l.n, rest = l.n+n, rest[n:]
		if l.n == len(l.pending) {
			l.flush()
		}
	}
	return len(p), nil
}

func (l *base85Lines) flush() {
	const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	if l.n == 0 {
		return
	}
	clear(l.pending[l.n:])
	line := append(l.out.AvailableBuffer(), digits[9+l.n])
	var encoded [65]byte
	for _, digit := range encoded[:ascii85.Encode(encoded[:], l.pending[:(l.n+3)&^3])] {
		if digit == 'z' { // ascii85's short form of four zero bytes
			line = append(line, "00000"...)
		} else {
			line = append(line, digits[digit-'!'])
		}
	}
	_, _ = l.out.Write(append(line, '\n')) // Flush reports an error
	l.n = 0
}

func gitMode(image *Image) string {
	switch {
	case image == nil:
		return ""
	case image.IsLink():
		return "120000"
	case image.Mode&0o100 != 0:
		return "100755"
	}
	return "100644"
}

// quotePath quotes a name as git does, and also one with a space at the end of a part, which git apply would misread.
func quotePath(name string) string {
	var quoted []byte
	for _, c := range []byte(name) {
		switch {
		case c == '"' || c == '\\':
			quoted = append(quoted, '\\', c)
		case c < ' ' || c > '~':
			quoted = fmt.Appendf(quoted, `\%03o`, c)
		default:
			quoted = append(quoted, c)
		}
	}
	if len(quoted) == len(name) && !strings.Contains(name+"/", " /") {
		return name
	}
	return `"` + string(quoted) + `"`
}

// endName marks the end of a name with spaces, where patch(1) would otherwise look for a date.
func endName(name string) string {
	if strings.Contains(name, " ") {
		return name + "\t"
	}
	return name
}
