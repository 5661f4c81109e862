package tools

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/errand/errand/run/internal/fold"
	"github.com/errand/errand/run/internal/outline"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/tools/index"
	"github.com/errand/errand/run/tools/splice"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/walk"
)

type mapArguments struct {
	Query string `json:"query"`
	Path  string `json:"path"`
}

func (s *Set) projectMap(ctx context.Context, args mapArguments) (loop.Output, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, searchTimeout, errSearchTimeout)
	defer cancel()
	t, err := s.openTree(ctx, args.Path)
	if err != nil {
		return loop.Output{}, err
	}
	t.root.Close()
	place := s.w.Rel(t.abs)
	view, err := "", index.ErrNotIndexed
	if !filepath.IsAbs(place) {
		view, err = s.index.Map(ctx, place, args.Query)
	}
	if errors.Is(err, index.ErrNotIndexed) && place != "." {
		view, err = s.mapUnindexed(ctx, t, args.Query)
	}
	if errors.Is(err, index.ErrNotIndexed) {
		return say("%s has no files, apart from any that git ignores.", place)
	}
	return loop.Output{Text: fold.Text(s.w, s.show(view), maxOutputBytes)}, err
}

// mapUnindexed maps an ignored or outside place, such as an installed package, with an index of its own.
func (s *Set) mapUnindexed(ctx context.Context, t *tree, query string) (string, error) {
	dir, place, cacheDir := t.abs, ".", s.cacheDir
	var files index.Source = source{s.w}
	if !t.isDir {
		dir, place, cacheDir, files = filepath.Dir(t.abs), filepath.Base(t.abs), "", oneFile{source{s.w}, t.abs}
	}
	view, err := index.New(dir, cacheDir, files).Map(ctx, place, query)
	return "Paths below are inside " + s.w.Rel(dir) + "/\n" + view, err
}

// source gives the index the files that the workspace does not hide, as they are on disk.
type source struct{ w *workspace.Workspace }

func (s source) Walk(ctx context.Context, dir string, visit func(string, fs.DirEntry) error) error {
	return walk.Within(ctx, s.w.Dir(), dir, s.w.Hidden, visit)
}

func (s source) Text(ctx context.Context, abs string) ([]byte, error) {
	file, err := s.w.Open(ctx, abs)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	data := make([]byte, min(info.Size(), outline.MaxBytes+1))
	_, err = io.ReadFull(file, data)
	return splice.Text(data), err
}

// oneFile is a source without the file's neighbours, which may not be open to the model.
type oneFile struct {
	source
	abs string
}

func (o oneFile) Walk(ctx context.Context, _ string, visit func(string, fs.DirEntry) error) error {
	return o.source.Walk(ctx, o.abs, visit)
}
