package tools

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/tools/splice"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/schemas"
)

// draft is a file that a tool is about to change.
type draft struct {
	splice.File
	abs, name string
	data      []byte
	exists    bool
	notText   error // why File is empty although the file is not
}

// load reads a file in order to change it. It need not exist.
func (s *Set) load(ctx context.Context, path string) (*draft, error) {
	if strings.TrimSpace(path) == "" || strings.HasSuffix(path, "/") {
		return nil, errors.New("path must name a file")
	}
	d := &draft{abs: s.w.Abs(path), name: s.w.Rel(path)}
	// The model asked to write, so a refused read is recorded as a refused write, which names the right flag.
	data, err := s.w.ReadFile(workspace.WithCaller(ctx, workspace.Caller{}), path, maxFileBytes)
	if _, denied := errors.AsType[*workspace.DeniedError](err); denied || s.w.Mode() == schemas.ReadOnly {
		root, _, err := s.w.Root(ctx, path, true)
		if err != nil {
			return nil, err
		}
		root.Close()
	}
	if errors.Is(err, fs.ErrNotExist) {
		return d, nil
	} else if err != nil {
		return nil, err
	}
	d.data, d.exists = data, true
	d.File, d.notText = splice.Decode(data)
	return d, nil
}

// loadFresh is load for a change that rests on what the model has read.
func (s *Set) loadFresh(ctx context.Context, path string) (*draft, error) {
	d, err := s.load(ctx, path)
	if err == nil && d.exists && s.seen.stale(d.abs, d.data) {
		return nil, errStale(d)
	}
	return d, err
}

func errStale(d *draft) error {
	return fmt.Errorf("%s was changed by someone else since you read it, so nothing was written. Read it again, and keep their change", d.name)
}

// editable returns why a part of the file cannot be changed, or nil.
func (s *Set) editable(ctx context.Context, d *draft) error {
	if !d.exists {
		return s.missing(ctx, d.abs)
	}
	if d.notText != nil {
		return fmt.Errorf("%s cannot be edited: %w", d.name, d.notText)
	}
	return nil
}

// rewrite returns the model's content as the whole new text of the file.
func (s *Set) rewrite(d *draft, content string) (string, error) {
	content, err := s.restore(d, content)
	if err != nil {
		return "", err
	}
	return d.Rewrite(content)
}

// endingsNote tells a model that may have meant to convert a file's line endings that it has not.
func endingsNote(saved, given string) string {
	if strings.Contains(saved, "\r\n") && !strings.Contains(given, "\r\n") {
		return " Its CRLF line endings are kept; only bash can convert them."
	}
	return ""
}

// save writes the file's new text, and tells the model what follows from it.
func (s *Set) save(ctx context.Context, d *draft, text, summary string) (loop.Output, error) {
	if d.exists && d.notText == nil && text == d.Text {
		return say("%s is unchanged: it already has this text.%s", d.name, endingsNote(text, ""))
	}
	data := d.Encode(text)
	if err := s.w.WriteFile(ctx, d.abs, data); err != nil {
		return loop.Output{}, err
	}
	s.seen.note(d.abs, data)
	edit := schemas.Edit{Path: d.abs, After: text}
	if d.exists {
		edit.Before = &d.Text
	}
	return loop.Output{Text: summary + s.feedback(ctx, d, text), Edits: []schemas.Edit{edit}}, nil
}
