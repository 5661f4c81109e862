package git

import (
	"bytes"
	"io"
	"slices"
	"strconv"
	"strings"
)

// maxHeader is more than the first line of a file's patch can take, with two paths of the longest kind, escaped.
const maxHeader = 40 << 10

// PatchFilter passes git's output on, without the patches of hidden files.
type PatchFilter struct {
	to      io.Writer
	hidden  func(path string) bool
	line    []byte // the start of the present line, until it is judged
	midLine bool   // the present line has been judged
	hiding  bool
	out     []byte
}

// NewPatchFilter returns a filter that asks hidden about paths from the top of the repository. Close flushes it.
func NewPatchFilter(to io.Writer, hidden func(path string) bool) *PatchFilter {
	return &PatchFilter{to: to, hidden: hidden}
}

func (f *PatchFilter) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		ended := part[len(part)-1] == '\n'
		if !f.midLine {
			f.line = append(f.line, part...)
			if ended || len(f.line) > maxHeader {
				f.judge()
			}
		} else if !f.hiding {
			f.out = append(f.out, part...)
		}
		f.midLine = f.midLine && !ended
	}
	_, err := f.to.Write(f.out)
	f.out = f.out[:0]
	return len(p), err
}

// Close passes on a last line that has no end.
func (f *PatchFilter) Close() error {
	if len(f.line) > 0 {
		f.judge()
	}
	_, err := f.to.Write(f.out)
	return err
}

func (f *PatchFilter) judge() {
	if bytes.HasPrefix(f.line, []byte("diff --")) {
		f.out = append(f.out, f.line...)
		f.hiding = slices.ContainsFunc(headerPaths(strings.TrimSuffix(string(f.line), "\n")), f.hidden)
		if f.hiding {
			f.out = append(f.out, "[this file is closed to you, so its patch is left out]\n"...)
		}
	} else if f.hiding = f.hiding && inPatch(f.line); !f.hiding {
		f.out = append(f.out, f.line...)
	}
	f.line, f.midLine = f.line[:0], true
}

// inPatch reports whether a line can belong to a file's patch. Git's warnings come on the same pipe, so they do not end one.
func inPatch(line []byte) bool {
	word, _, _ := bytes.Cut(line, []byte(" "))
	switch string(word) {
	case "index", "mode", "old", "new", "deleted", "similarity", "dissimilarity", "rename", "copy", "Binary", "warning:", "error:":
		return true
	}
	return strings.IndexByte(` +-@\`, line[0]) >= 0
}

// headerPaths returns every way to read the paths in "diff --git a/X b/Y" or "diff --cc X". Spaces in them are not quoted.
func headerPaths(header string) (paths []string) {
	kind, rest, _ := strings.Cut(strings.TrimPrefix(header, "diff --"), " ")
	unquote := func(path string) string {
		if text, err := strconv.Unquote(path); err == nil {
			return text
		}
		return path
	}
	if kind != "git" {
		return []string{unquote(rest)}
	}
	for at := range len(rest) {
		if next := strings.TrimPrefix(rest[at+1:], `"`); rest[at] == ' ' && (strings.HasPrefix(next, "a/") || strings.HasPrefix(next, "b/")) {
			for _, side := range []string{rest[:at], rest[at+1:]} { // -R swaps the prefixes
				_, path, _ := strings.Cut(unquote(side), "/")
				paths = append(paths, path)
			}
		}
	}
	return paths
}
