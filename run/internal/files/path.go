// Package files holds the operations on files and paths that several packages share.
package files

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

const (
	separator = string(filepath.Separator)
	maxLinks  = 40
)

// Resolve follows the symbolic links in as much of a path as exists, also a link whose target does not exist yet.
// A relative path starts at the working directory. If the links form a loop, it returns the path as given and an error.
func Resolve(path string) (string, error) {
	given, err := filepath.Abs(path)
	if err != nil {
		return path, err
	}
	if hasNoLinks(given) {
		return given, nil
	}
	path, rest := given, ""
	for links := 0; links < maxLinks; {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return filepath.Join(resolved, rest), nil
		}
		parent := filepath.Dir(path)
		if target, err := os.Readlink(path); err == nil {
			parent, _ = filepath.EvalSymlinks(parent) // The parent exists, since the link does.
			path, links = Join(parent, target), links+1
		} else if parent == path {
			return filepath.Join(path, rest), nil
		} else {
			path, rest = parent, filepath.Join(filepath.Base(path), rest)
		}
	}
	return given, &fs.PathError{Op: "resolve", Path: given, Err: syscall.ELOOP}
}

// Real is Resolve for a caller that leaves it to a later step to fail on a loop of links.
func Real(path string) string {
	path, _ = Resolve(path)
	return path
}

// Join returns path if it is absolute, and otherwise joins it to dir.
func Join(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// Below returns path relative to dir, if it is dir or lies in it. Both must be clean and absolute.
// Outside Linux it ignores case, as the usual file systems there do.
func Below(dir, path string) (rel string, inside bool) {
	if len(path) < len(dir) || path[:len(dir)] != dir && (runtime.GOOS == "linux" || !strings.EqualFold(path[:len(dir)], dir)) {
		return "", false
	}
	if len(path) == len(dir) {
		return ".", true
	}
	rel, inside = strings.CutPrefix(path[len(dir):], separator)
	return rel, inside || strings.HasSuffix(dir, separator)
}

// Within reports whether path is dir or lies in it.
func Within(dir, path string) bool {
	_, inside := Below(dir, path)
	return inside
}

// WithSeparator returns dir with one final separator.
func WithSeparator(dir string) string { return strings.TrimSuffix(dir, separator) + separator }

// Exists reports whether anything is at path, be it a link that leads nowhere.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// IsDir reports whether path leads to a folder.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Down returns the folders on the way from top down to dir, with both. If dir is not in top, it returns dir alone.
func Down(top, dir string) []string {
	if dir == top || !Within(top, dir) || top == "" {
		return []string{dir}
	}
	return append(Down(top, filepath.Dir(dir)), dir)
}
