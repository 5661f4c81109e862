package batch

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/errand/errand/run/internal/files"
)

// write brings the named files in line with the index, where that differs from before.
func (m *merger) write(ctx context.Context, named []string, before map[string]string) error {
	after, err := m.entries(ctx)
	if err != nil {
		return err
	}
	var changed []string
	modes := map[string]fs.FileMode{}
	for _, path := range named {
		if after[path] != "" && after[path] == before[path] {
			continue
		}
		// Forced, git would remove a folder or a file that is in the way, and that no patch named.
		// A new file may be here too, because git writes it out to merge a second patch that adds it.
		if m.hasFile(path) {
			if old, err := os.Lstat(filepath.Join(m.top, path)); err == nil &&
				old.Mode().IsRegular() && before[path] != "" && strings.HasPrefix(after[path], "100") {
				modes[path] = patchedMode(old.Mode().Perm(), before[path], after[path])
			}
			if err := os.Remove(filepath.Join(m.top, path)); err != nil {
				return err
			}
		}
		if after[path] != "" {
			changed = append(changed, path)
		} else if before[path] != "" {
			m.removeEmptyAbove(path)
		}
	}
	for _, path := range changed {
		if abs := filepath.Join(m.top, path); files.IsDir(abs) && files.Real(abs) == abs && m.inTheWay(path, nil) == "" {
			_ = os.RemoveAll(abs) // It holds only empty folders. Git reports one that stays.
		}
	}
	err = m.checkOut(ctx, changed)
	for path, mode := range modes {
		err = cmp.Or(err, os.Chmod(filepath.Join(m.top, path), mode))
	}
	return err
}

// patchedMode keeps a file's permissions, of which git knows only whether it can be run. before and after are entries of the index.
func patchedMode(mode fs.FileMode, before, after string) fs.FileMode {
	const executable = "100755"
	switch runs := strings.HasPrefix(after, executable); {
	case runs == strings.HasPrefix(before, executable):
		return mode
	case runs:
		return mode | mode&0o444>>2
	}
	return mode &^ 0o111
}

// removeEmptyAbove removes the folders that a deletion leaves empty, as git does.
func (m *merger) removeEmptyAbove(path string) {
	for folder := filepath.Dir(path); folder != "." && len(folder) > len(m.within) && os.Remove(filepath.Join(m.top, folder)) == nil; {
		folder = filepath.Dir(folder)
	}
}
