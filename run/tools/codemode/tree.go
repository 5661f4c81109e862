package codemode

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/schemas"
)

// stat returns nil for a path that does not exist.
func (r *request) stat(ctx context.Context) (any, error) {
	path := r.abs(r.Path)
	info, target := r.link(ctx, path)
	var err error
	if info == nil {
		info, err = r.Workspace.Stat(ctx, path)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	kind := map[fs.FileMode]fs.FileMode{0: 0o100000, fs.ModeDir: 0o040000, fs.ModeSymlink: 0o120000}[info.Mode().Type()]
	return map[string]any{"mode": kind | info.Mode().Perm(), "size": info.Size(), "mtime_ns": info.ModTime().UnixNano(), "target": target}, nil
}

// link describes the symbolic link at path, if there is one and lstat is what was asked for.
func (r *request) link(ctx context.Context, path string) (fs.FileInfo, string) {
	if r.op != "lstat" || r.Workspace.Hidden(path, false) {
		return nil, ""
	}
	root, rel, err := r.Workspace.Root(unreported(ctx), filepath.Dir(path), false)
	if err != nil {
		return nil, ""
	}
	defer root.Close()
	rel = filepath.Join(rel, filepath.Base(path))
	target, err := root.Readlink(rel)
	if err != nil {
		return nil, ""
	}
	info, _ := root.Lstat(rel)
	return info, target
}

// list returns each name in a folder with its kind, but for those that are closed.
func (r *request) list(ctx context.Context) (any, error) {
	path := r.abs(r.Path)
	if err := r.askVeto(ctx, "glob", map[string]string{"path": r.Workspace.Rel(path), "pattern": "*"}); err != nil {
		return nil, err
	}
	folder, err := r.Workspace.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	resolved, err := r.realpath(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := folder.ReadDir(-1)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	listed, kinds := [][2]string{}, map[fs.FileMode]string{0: "file", fs.ModeDir: "folder", fs.ModeSymlink: "link"}
	for _, entry := range entries {
		if !r.Workspace.Hidden(filepath.Join(resolved, entry.Name()), entry.IsDir()) {
			listed = append(listed, [2]string{entry.Name(), kinds[entry.Type()]})
		}
	}
	return listed, err
}

func (r *request) realpath(ctx context.Context) (string, error) {
	root, rel, err := r.Workspace.Root(ctx, r.abs(r.Path), false)
	if err != nil {
		return "", err
	}
	defer root.Close()
	return filepath.Join(root.Name(), rel), nil
}

func (r *request) chdir(ctx context.Context) (any, error) {
	if r.Path == "." {
		return r.dir, nil
	}
	if info, err := r.Workspace.Stat(ctx, r.abs(r.Path)); err != nil {
		return nil, err
	} else if !info.IsDir() {
		return nil, fmt.Errorf("%s: %w", r.Path, syscall.ENOTDIR)
	}
	dir, err := r.realpath(ctx)
	if err == nil {
		r.dir = dir
	}
	return dir, err
}

// writable passes the gate for a change at path: to what a link there leads to if follow is set, else to the entry itself.
func (r *request) writable(ctx context.Context, path string, follow bool) (*os.Root, string, error) {
	path = r.abs(path)
	if err := r.askVeto(ctx, "write", map[string]string{"path": r.Workspace.Rel(path), "content": ""}); err != nil {
		return nil, "", err
	}
	if follow {
		return r.Workspace.Root(ctx, path, true)
	}
	return r.Workspace.Entry(ctx, path)
}

func (r *request) change(ctx context.Context) error {
	root, rel, err := r.writable(ctx, r.Path, r.op == "chmod" || r.op == "utime" || r.op == "truncate")
	if err != nil {
		return err
	}
	defer root.Close()
	if err = r.changeIn(root, rel); err != nil {
		return fmt.Errorf("%s: %w", r.Path, config.Cause(err))
	}
	return nil
}

func (r *request) changeIn(root *os.Root, rel string) error {
	switch r.op {
	case "mkdir":
		return root.Mkdir(rel, r.Permissions.Perm())
	case "symlink":
		return root.Symlink(r.To, rel)
	case "chmod":
		return root.Chmod(rel, r.Permissions.Perm())
	case "utime":
		return root.Chtimes(rel, time.UnixMicro(int64(r.Times[0]*1e6)), time.UnixMicro(int64(r.Times[1]*1e6)))
	case "truncate":
		file, err := root.OpenFile(rel, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		return errors.Join(file.Truncate(r.Size), file.Close())
	}
	switch info, err := root.Lstat(rel); {
	case err != nil:
		return err
	case r.op == "remove" && info.IsDir():
		return syscall.EISDIR
	case r.op != "remove" && !info.IsDir():
		return syscall.ENOTDIR
	case r.op == "rmtree":
		return root.RemoveAll(rel)
	}
	return root.Remove(rel)
}

// move renames or links. Both ends count as written, so that nothing closed or protected gets another name.
func (r *request) move(ctx context.Context) error {
	from, old, err := r.writable(ctx, r.Path, false)
	if err != nil {
		return err
	}
	defer from.Close()
	to, name, err := r.writable(ctx, r.To, false)
	if err != nil {
		return err
	}
	defer to.Close()
	if err := r.checkArrivals(ctx, from, old); err != nil {
		return err
	}
	confined, anywhere := from.Rename, os.Rename
	if r.op == "link" {
		confined, anywhere = from.Link, os.Link
	}
	switch {
	case from.Name() == to.Name():
		return confined(old, name)
	case r.Workspace.Mode() == schemas.Full:
		return anywhere(filepath.Join(from.Name(), old), filepath.Join(to.Name(), name))
	}
	return fmt.Errorf("%s to %s: invalid cross-device link; use shutil.move", r.Path, r.To)
}

// checkArrivals passes the gate for all that a folder would bring to its new place.
func (r *request) checkArrivals(ctx context.Context, from *os.Root, folder string) error {
	if info, err := from.Lstat(folder); err != nil || !info.IsDir() || r.Workspace.Mode() != schemas.Workspace {
		return nil // The move reports what is missing, and in the other modes a person has allowed it.
	}
	folder = filepath.ToSlash(folder)
	return fs.WalkDir(from.FS(), folder, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		root, _, err := r.writable(ctx, filepath.Join(r.To, strings.TrimPrefix(path, folder)), false)
		if err == nil {
			root.Close()
		}
		return err
	})
}
