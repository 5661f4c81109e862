package codemode

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/tools"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/secret"
	"github.com/errand/errand/schemas"
)

const (
	// What one script may show the model stays under the strictest vendor's limit for a request.
	maxMediaBytes = 10 << 20
	maxMediaCount = 20
)

func (r *request) abs(path string) string { return filepath.Clean(files.Join(r.dir, path)) }

// unreported returns a context for a look that the script did not ask for, whose refusal is no denial.
func unreported(ctx context.Context) context.Context {
	return workspace.WithCaller(ctx, workspace.Caller{})
}

func (r *request) read(ctx context.Context, path string) ([]byte, error) {
	if err := r.askVeto(ctx, "read", map[string]string{"path": r.Workspace.Rel(path)}); err != nil {
		return nil, err
	}
	return r.Workspace.ReadFile(ctx, path, maxDataBytes)
}

// remember keeps a file's content if it holds a secret.
func (r *request) remember(path string, data []byte) {
	if text := string(data); r.Workspace.Mask(text) == text {
		return
	}
	if r.originals == nil {
		r.originals = map[string][]byte{}
	}
	r.originals[path] = data
}

func (r *request) open(ctx context.Context) (_ any, err error) {
	path := r.abs(r.Path)
	// Where a person sees each write, the file is first written when it has its content.
	deferred := r.Mode != "r" && (r.Editor || r.Workspace.Mode() == schemas.Ask)
	opened := map[string]any{"Path": path, "Deferred": deferred}
	if r.Mode == "r" {
		data, err := r.read(ctx, path)
		r.remember(path, data)
		r.blobs = [][]byte{data}
		return opened, err
	}
	info, missing := r.Workspace.Stat(unreported(ctx), path)
	if r.Mode == "x" && missing == nil {
		return nil, fmt.Errorf("%s: %w", r.Path, fs.ErrExist)
	}
	opened["Begun"] = r.Mode == "a" && missing == nil && info.Size() > 0
	if !deferred {
		err = r.write(ctx, path, nil, r.Mode == "a")
	}
	return opened, err
}

// write puts a file's secrets back in place of their placeholders, and saves it.
func (r *request) write(ctx context.Context, path string, data []byte, appending bool) error {
	if !appending {
		old, _ := r.Workspace.ReadFile(unreported(ctx), path, maxDataBytes) // A file that cannot be read has shown no placeholder.
		r.remember(path, old)
	}
	masker, original := r.Workspace.Masker(), r.originals[path]
	text := masker.Restore(string(data), original)
	for other, content := range r.originals {
		if strings.Contains(text, secret.PlaceholderStart) && masker.Restore(text, content) != text {
			return fmt.Errorf("the text for %s has a placeholder for a secret in %s, so it was not written. Copy a whole file with shutil.copy",
				r.Workspace.Rel(path), r.Workspace.Rel(other))
		}
	}
	return r.store(ctx, path, []byte(text), appending)
}

func (r *request) store(ctx context.Context, path string, data []byte, appending bool) error {
	w := r.Workspace
	if r.Veto != nil {
		if err := r.askVeto(ctx, "write", map[string]string{"path": w.Rel(path), "content": string(data)}); err != nil {
			return err
		}
	}
	onDisk := !r.Editor || !utf8.Valid(data) // An editor takes only text.
	if _, missing := w.Stat(unreported(ctx), path); missing != nil {
		appending = false
	}
	if (appending && onDisk) || (r.Editor && onDisk) {
		return r.storeOnDisk(ctx, path, data, appending)
	}
	if appending {
		old, err := w.ReadFile(ctx, path, maxDataBytes)
		if err != nil {
			return err
		}
		data = append(old, data...)
	}
	return w.WriteFile(ctx, path, data)
}

// storeOnDisk writes in place, so that adding to a file costs only what is added.
func (r *request) storeOnDisk(ctx context.Context, path string, data []byte, appending bool) error {
	root, rel, err := r.Workspace.Root(ctx, path, true)
	if err != nil {
		return err
	}
	defer root.Close()
	if info, err := root.Stat(rel); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s: not a regular file", r.Workspace.Rel(path))
	}
	flags := os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	if appending {
		flags = os.O_WRONLY | os.O_APPEND
	}
	file, err := root.OpenFile(rel, flags, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

func (r *request) copy(ctx context.Context) error {
	data, err := r.read(ctx, r.abs(r.Path))
	if err != nil {
		return err
	}
	return r.store(ctx, r.abs(r.To), data, false)
}

func (r *request) view(ctx context.Context) error {
	data, err := r.read(ctx, r.abs(r.Path))
	if err != nil {
		return err
	}
	media, ok := tools.Sniff(r.Path, data)
	if !ok {
		return fmt.Errorf("%s is not a whole image, PDF, sound or video that a model can take", r.Path)
	}
	return r.show(media)
}

func (r *request) show(media providers.Media) error {
	shown, size := &r.script.Output.Media, len(media.Data)
	if strings.HasPrefix(media.MIME, "image/") && size > tools.MaxImageBytes {
		return fmt.Errorf("%s has %d bytes, and an image may have %d", media.Name, size, tools.MaxImageBytes)
	}
	for _, earlier := range *shown {
		size += len(earlier.Data)
	}
	if size > maxMediaBytes || len(*shown) == maxMediaCount {
		return fmt.Errorf("%s was not shown: one script may show %d files, of %d MB together", media.Name, maxMediaCount, maxMediaBytes>>20)
	}
	*shown = append(*shown, media)
	return nil
}
