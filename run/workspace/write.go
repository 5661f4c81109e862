package workspace

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"syscall"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/schemas"
)

// maxShown bounds the old text that is shown with a request for approval.
const maxShown = 16 << 20

// CheckWrite returns the refusal that a write to path would get from the policy, or nil. It asks nobody and changes nothing.
func (w *Workspace) CheckWrite(ctx context.Context, path string) error {
	_, err := w.locate(ctx, ActionWrite, path, true)
	return err
}

// WriteFile replaces or creates a file, with its parents: through the editor if there is one, else on disk.
// It keeps the file's mode and owner, and follows symbolic links. Other hard links to the file keep the old content.
func (w *Workspace) WriteFile(ctx context.Context, path string, data []byte) error {
	at, err := w.locate(ctx, ActionWrite, path, true)
	if err != nil {
		return err
	}
	var shown *schemas.Edit
	current := func() *string {
		if text, err := w.content(ctx, at, maxShown); err == nil {
			return new(string(text))
		}
		return nil
	}
	done, err := w.admit(ctx, at, func() *schemas.Edit {
		shown = &schemas.Edit{Path: w.editorPath(at), Before: current(), After: string(data)}
		return shown
	})
	if err != nil {
		return err
	}
	defer done()
	if shown != nil && !reflect.DeepEqual(shown.Before, current()) {
		return w.named(path, errors.New("it was edited while the approval was pending, so it was not written; read it again"))
	}
	root, err := os.OpenRoot(at.root)
	if err != nil {
		return w.named(path, err)
	}
	defer root.Close()
	old, err := root.Stat(at.rel)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = root.MkdirAll(filepath.Dir(at.rel), 0o777)
	case err == nil && old.IsDir():
		err = fmt.Errorf("%w; the path must name a file", syscall.EISDIR)
	case err == nil && !old.Mode().IsRegular():
		err = errSpecial
	}
	if err != nil {
		return w.named(path, err)
	}
	if write := w.options.Files.Write; write != nil && !w.inTemp(at.path()) {
		if tracker := w.tracker.Load(); tracker != nil {
			tracker.Claim(at.path())
		}
		before, _ := at.read(maxShown)
		if bytes.Equal(before, data) {
			w.handedOver.Delete(at.path())
		} else {
			w.handedOver.Store(at.path(), sha256.Sum256(before))
		}
		return w.named(path, write(ctx, w.editorPath(at), string(data)))
	}
	return w.named(path, save(root, at.rel, data, old))
}

// Unsaved lists the files that were written through an editor which has not put the new text on disk.
func (w *Workspace) Unsaved() (unsaved []string) {
	w.handedOver.Range(func(key, before any) bool {
		path := key.(string)
		if now, _ := (place{filepath.Dir(path), filepath.Base(path)}).read(maxShown); sha256.Sum256(now) == before {
			unsaved = append(unsaved, w.Rel(path))
		} else {
			w.handedOver.Delete(path)
		}
		return true
	})
	slices.Sort(unsaved)
	return unsaved
}

// save writes a new file and renames it over the old one, so that a full disk or a crash loses nothing.
// Where that would change the file's owner or access list, it writes in place. old is nil for a new file.
func save(root *os.Root, name string, data []byte, old fs.FileInfo) error {
	if old == nil {
		return files.WriteIn(root, name, data)
	}
	// Opening first also respects a read-only file, which a rename would not.
	file, err := root.OpenFile(name, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, syscall.ETXTBSY) {
		return saveBeside(root, name, data, old)
	} else if err != nil {
		return err
	}
	defer file.Close()
	if runtime.GOOS != "windows" {
		err := saveBeside(root, name, data, old)
		if files.HardLinked(old) || !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EBUSY) && !errors.Is(err, syscall.EINVAL) {
			return err
		}
	}
	// The part that needs new space goes first: if it does not fit, the old content is still whole.
	kept := min(old.Size(), int64(len(data)))
	if _, err := file.WriteAt(data[kept:], kept); err != nil {
		return errors.Join(err, file.Truncate(old.Size()))
	}
	if _, err := file.WriteAt(data[:kept], 0); err != nil {
		return err
	}
	return errors.Join(file.Truncate(int64(len(data))), file.Close())
}

func saveBeside(root *os.Root, name string, data []byte, old fs.FileInfo) error {
	return files.ReplaceIn(root, name, files.DraftFor(name), 0o600, func(file *os.File) error {
		_, err := file.Write(data)
		return errors.Join(err, files.CopyOwner(file, old), file.Chmod(old.Mode()))
	})
}
