package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/errand/errand/schemas"
)

// ErrTooLarge is in the chain of ReadFile's error for a file over the limit.
var ErrTooLarge = errors.New("the file is too large")

// Hidden reports whether a walk must skip an absolute path. It judges the name alone, so the walk must not follow links.
func (w *Workspace) Hidden(path string, isDir bool) bool { return w.closedTo(path, isDir) != nil }

func (w *Workspace) closedTo(path string, isDir bool) *refusal {
	var r *refusal
	if w.Mode() == schemas.Full {
		r = w.policy.deniedByFlag(path)
	} else {
		r = w.policy.closed(path, isDir)
	}
	if r == nil && !isDir && isEnvFile(filepath.Base(path)) {
		w.learnEnvFile(path) // it is about to be read
	}
	return r
}

// place is a path that the policy allows, as the folder that confines it and the way from there.
type place struct{ root, rel string }

func (p place) path() string { return filepath.Join(p.root, p.rel) }

// locate judges a path by its own name and by where its links lead. With follow unset, a link at its end stays a link.
func (w *Workspace) locate(ctx context.Context, action, path string, follow bool) (place, error) {
	if err := ctx.Err(); err != nil {
		return place{}, err
	}
	if strings.ContainsRune(path, 0) {
		return place{}, fmt.Errorf("the path %q holds a NUL byte", path)
	}
	named := w.Abs(path)
	target := filepath.Join(resolve(filepath.Dir(named)), filepath.Base(named))
	info, err := os.Lstat(target)
	if follow && err == nil && info.Mode()&fs.ModeSymlink != 0 {
		target = resolve(target)
		info, err = os.Lstat(target)
	}
	folder := err == nil && info.IsDir()
	root, r := w.judge(action, target, folder)
	if r == nil && named != target && !w.policy.readable.hold(target) {
		r = w.closedTo(named, folder)
	}
	if r != nil {
		return place{}, w.refuse(ctx, action, w.Rel(named), *r)
	}
	if root == target && root != w.dir && !folder { // a single file was opened
		root = filepath.Dir(root)
	}
	rel, _ := below(root, target)
	return place{root, rel}, nil
}

// judge returns the folder under which an action on a real path is allowed, or the reason why it is not.
func (w *Workspace) judge(action, path string, isDir bool) (string, *refusal) {
	if r := w.closedTo(path, isDir); r != nil {
		return "", r
	}
	mode := w.Mode()
	if mode == schemas.Full {
		root := filepath.Dir(path)
		for !exists(root) && root != filepath.Dir(root) {
			root = filepath.Dir(root)
		}
		return root, nil
	}
	if w.inTemp(path) {
		return *w.temp.Load(), nil
	}
	if action == ActionRead {
		if root := w.policy.opened().holder(path); root != "" {
			return root, nil
		}
		return "", &refusal{"it is outside the workspace, where relative paths start", "--allow-read " + quote(path)}
	}
	root := append(paths{w.dir}, w.policy.writable...).holder(path)
	switch {
	case root == "":
		return "", &refusal{"it is outside the workspace, where relative paths start", "--allow-write " + quote(filepath.Dir(path))}
	case mode == schemas.ReadOnly:
		return "", &refusal{readOnlyRun, flagWorkspace}
	case w.policy.settings.hold(path):
		return "", &refusal{"errand's own settings and output files are protected", flagFull}
	case gitFolder(path[len(root):]) != "" || w.protected().hold(path):
		return "", &refusal{protectedReason, flagFull}
	}
	return root, nil
}

func (w *Workspace) inTemp(path string) bool {
	temp := w.temp.Load()
	return temp != nil && paths{*temp}.hold(path)
}

// Root opens the folder that confines path, and returns path relative to it, with links resolved.
// The caller closes the root, and asks again for any other path; a walk from rel consults Hidden.
// Asking to write has the effects of a write: approval in ask mode, and the baseline for tracking.
func (w *Workspace) Root(ctx context.Context, path string, write bool) (root *os.Root, rel string, err error) {
	action := ActionRead
	if write {
		action = ActionWrite
	}
	at, err := w.locate(ctx, action, path, true)
	if err == nil && write {
		err = w.admit(ctx, at, nil)
	}
	if err != nil {
		return nil, "", err
	}
	root, err = os.OpenRoot(at.root)
	return root, at.rel, err
}

// Entry is Root for removing, renaming or making the entry at path itself: a link there is not followed,
// and a folder is refused if anything in it is closed or protected.
func (w *Workspace) Entry(ctx context.Context, path string) (root *os.Root, rel string, err error) {
	at, err := w.locate(ctx, ActionWrite, path, false)
	if err != nil {
		return nil, "", err
	}
	err = filepath.WalkDir(at.path(), func(inner string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // what is missing or unreadable is the caller's to report
		}
		if _, r := w.judge(ActionWrite, inner, entry.IsDir()); r != nil {
			return w.refuse(ctx, ActionWrite, w.Rel(inner), *r)
		}
		return ctx.Err()
	})
	if err == nil {
		err = w.admit(ctx, at, nil)
	}
	if err != nil {
		return nil, "", err
	}
	root, err = os.OpenRoot(at.root)
	return root, at.rel, err
}

// admit does what comes between the policy and a write. edit may be nil.
func (w *Workspace) admit(ctx context.Context, at place, edit func() *schemas.Edit) error {
	if w.inTemp(at.path()) {
		return nil
	}
	if w.Mode() == schemas.Ask {
		question := Approval{Action: ActionWrite, Target: w.Rel(at.path())}
		if edit != nil {
			question.Edit = edit()
		}
		if err := w.approve(ctx, question, flagWorkspace); err != nil {
			return err
		}
	}
	return w.beforeChange(ctx)
}

// Stat describes the file that path leads to.
func (w *Workspace) Stat(ctx context.Context, path string) (fs.FileInfo, error) {
	root, rel, err := w.Root(ctx, path, false)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	info, err := root.Stat(rel)
	return info, w.named(path, err)
}

// Open opens a regular file or a directory on disk for reading.
func (w *Workspace) Open(ctx context.Context, path string) (*os.File, error) {
	at, err := w.locate(ctx, ActionRead, path, true)
	if err != nil {
		return nil, err
	}
	file, _, err := at.open()
	return file, w.named(path, err)
}

var errSpecial = errors.New("not a regular file")

func (p place) open() (*os.File, fs.FileInfo, error) {
	root, err := os.OpenRoot(p.root)
	if err != nil {
		return nil, nil, err
	}
	defer root.Close()
	file, err := root.OpenFile(p.rel, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		err = errSpecial
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

func (p place) read(limit int64) ([]byte, error) {
	file, info, err := p.open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info.Size() > limit {
		return nil, tooLarge(limit)
	}
	data := make([]byte, info.Size()+1)
	n, err := io.ReadFull(file, data)
	if err == nil { // it grew, or has no size, as in /proc
		var more []byte
		more, err = io.ReadAll(io.LimitReader(file, limit))
		data, n = append(data, more...), n+len(more)
	}
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, err
	}
	if int64(n) > limit {
		return nil, tooLarge(limit)
	}
	return data[:n], nil
}

func tooLarge(limit int64) error { return fmt.Errorf("%w: over %d bytes", ErrTooLarge, limit) }

// ReadFile returns a whole file of at most limit bytes: the editor's buffer if there is one, else what is on disk.
func (w *Workspace) ReadFile(ctx context.Context, path string, limit int64) ([]byte, error) {
	at, err := w.locate(ctx, ActionRead, path, true)
	if err != nil {
		return nil, err
	}
	data, err := w.content(ctx, at, limit)
	return data, w.named(path, err)
}

func (w *Workspace) content(ctx context.Context, at place, limit int64) ([]byte, error) {
	if read := w.options.Files.Read; read != nil {
		// Editors fail in their own ways on a file that is missing, binary or outside the project. The disk knows which.
		if text, err := read(ctx, w.editorPath(at)); err == nil && int64(len(text)) > limit {
			return nil, tooLarge(limit)
		} else if err == nil || ctx.Err() != nil {
			return []byte(text), err
		}
	}
	return at.read(limit)
}

// editorPath spells a path as the editor spelled the workspace.
func (w *Workspace) editorPath(at place) string {
	if rel, inside := below(w.dir, at.path()); inside {
		return filepath.Join(w.options.Dir, rel)
	}
	return at.path()
}

// named puts the path that the tool gave in place of the system call and path in an error.
func (w *Workspace) named(path string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return fmt.Errorf("%s: %w", w.Rel(path), err)
}
