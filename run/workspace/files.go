package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/policy"
	"github.com/errand/errand/run/workspace/sandbox/supervisor"
	"github.com/errand/errand/run/workspace/secret"
	"github.com/errand/errand/schemas"
)

// ErrTooLarge is in the chain of ReadFile's error for a file over the limit.
var ErrTooLarge = errors.New("the file is too large")

// Hidden reports whether a walk must skip an absolute path. It judges the name alone, so the walk must not follow links.
func (w *Workspace) Hidden(path string, isDir bool) bool {
	return w.policy.Hidden(w.Mode(), path, isDir) != nil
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
	if action == ActionWrite && strings.Contains(path, secret.PlaceholderStart) && !files.Exists(named) {
		return place{}, fmt.Errorf("the path %s holds a placeholder for a secret, which is not a real name", path)
	}
	target := filepath.Join(files.Real(filepath.Dir(named)), filepath.Base(named))
	info, err := os.Lstat(target)
	if follow && err == nil && info.Mode()&fs.ModeSymlink != 0 {
		target = files.Real(target)
		info, err = os.Lstat(target)
	}
	folder := err == nil && info.IsDir()
	root, r := w.policy.Judge(w.Mode(), w.sandbox.Temp(), target, folder, action == ActionWrite)
	if r == nil && named != target && !w.policy.Readable.Hold(target) {
		r = w.policy.Hidden(w.Mode(), named, folder)
	}
	if r != nil {
		return place{}, w.refuse(ctx, action, w.Rel(named), r.Reason, r.Flag)
	}
	if root == target && root != w.dir && !folder { // a single file was opened
		root = filepath.Dir(root)
	}
	rel, _ := files.Below(root, target)
	return place{root, rel}, nil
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
	if err != nil {
		return nil, "", err
	}
	if write {
		if err := w.admitUntilEnd(ctx, at); err != nil {
			return nil, "", err
		}
	}
	if root, err = os.OpenRoot(at.root); err != nil {
		return nil, "", err
	}
	// The caller may write in place, which would reach every other name of the file.
	if info, missing := root.Lstat(at.rel); write && missing == nil && files.HardLinked(info) {
		if err := supervisor.SplitLink(root, at.rel); err != nil {
			return nil, "", errors.Join(w.named(path, err), root.Close())
		}
	}
	return root, at.rel, nil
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
		if _, r := w.policy.Judge(w.Mode(), w.sandbox.Temp(), inner, entry.IsDir(), true); r != nil {
			return w.refuse(ctx, ActionWrite, w.Rel(inner), r.Reason, r.Flag)
		}
		return ctx.Err()
	})
	if err == nil {
		err = w.admitUntilEnd(ctx, at)
	}
	if err != nil {
		return nil, "", err
	}
	root, err = os.OpenRoot(at.root)
	return root, at.rel, err
}

// admit does what comes between the policy and a write. edit may be nil. The caller calls done after the write.
func (w *Workspace) admit(ctx context.Context, at place, edit func() *schemas.Edit) (done func(), err error) {
	if w.inTemp(at.path()) {
		return func() {}, nil
	}
	if w.Mode() == schemas.Ask {
		question := Approval{Action: ActionWrite, Target: w.Rel(at.path())}
		if edit != nil {
			question.Edit = edit()
		}
		if err := w.approve(ctx, question, policy.FlagWorkspace); err != nil {
			return nil, err
		}
	}
	if done, err = w.beforeChange(ctx, at.path()); err != nil {
		return nil, err
	}
	_, unkept := w.atRisk()
	if lost := cmp.Or(policy.Paths(unkept).Holder(at.path()), cmp.Or(policy.Paths(unkept).Within(at.path())...)); lost != "" {
		done()
		return nil, w.refuse(ctx, ActionWrite, w.Rel(at.path()), "it is too large to keep for undo", "--allow-write "+policy.Quote(lost))
	}
	return done, nil
}

// admitUntilEnd is admit for a write that the caller makes itself, at some time before ctx ends.
func (w *Workspace) admitUntilEnd(ctx context.Context, at place) error {
	done, err := w.admit(ctx, at, nil)
	if err == nil {
		context.AfterFunc(ctx, done)
	}
	return err
}

func (w *Workspace) inTemp(path string) bool {
	temp := w.sandbox.Temp()
	return temp != "" && files.Within(temp, path)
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
	if rel, inside := files.Below(w.dir, at.path()); inside {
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
