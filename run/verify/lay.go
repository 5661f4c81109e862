package verify

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/changes"
)

// lay turns the clean tree into the one that a trial asks for.
func (t *cleanTree) lay(ctx context.Context, try trial) error {
	applied := try.changes.Only(func(file changes.File) bool {
		content, overridden := try.overrides[file.Path]
		return !overridden || content != nil
	})
	stamps := make([]files.Stamp, len(applied.Files))
	for i, file := range applied.Files {
		stamps[i], _ = files.Lstat(filepath.Join(t.dir(), file.Path))
	}
	if err := applied.Apply(t.dir()); err != nil {
		return err
	}
	root, err := os.OpenRoot(t.dir())
	if err != nil {
		return err
	}
	defer root.Close()
	for i, file := range applied.Files {
		if content := try.overrides[file.Path]; content != nil {
			err = errors.Join(err, root.WriteFile(file.Path, content, 0o644))
		}
		if file.After != nil && !file.After.IsLink() {
			// Build tools must see the file as new, and Python compares only its size and the second of its time.
			fresh := time.Now()
			if old := time.Unix(0, stamps[i].Modified); old.Unix() == fresh.Unix() && stamps[i].Size == file.After.Size {
				fresh = old.Truncate(time.Second).Add(time.Second)
			}
			err = errors.Join(err, root.Chtimes(file.Path, time.Time{}, fresh))
		}
	}
	if try.openClosed {
		for _, path := range t.closedIgnored {
			if name, _ := files.Below(t.dir(), path); files.Exists(path) {
				err = errors.Join(err, root.Remove(name))
			}
		}
	}
	laid := pathsOf(applied.Files)
	if try.holdout != "" {
		err = errors.Join(err, layOver(root, try.holdout, func(name string) { laid = append(laid, name) }))
	}
	return cmp.Or(err, t.commit(ctx, laid))
}

// layOver writes a folder's files into root, in place of whatever has their names there.
func layOver(root *os.Root, dir string, onFile func(name string)) error {
	return fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		if present, err := root.Lstat(name); err == nil && entry.IsDir() && present.IsDir() {
			return nil
		}
		if err := root.RemoveAll(name); err != nil {
			return err
		}
		if entry.IsDir() {
			return root.Mkdir(name, 0o755)
		}
		info, statErr := os.Stat(filepath.Join(dir, name))
		content, err := os.ReadFile(filepath.Join(dir, name))
		if err := cmp.Or(statErr, err); err != nil {
			return err
		}
		onFile(name)
		return root.WriteFile(name, content, info.Mode().Perm())
	})
}
