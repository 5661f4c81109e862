package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/errand/errand/run/internal/fold"
	"github.com/errand/errand/run/loop"
)

const (
	maxListed = 500
	noFiles   = "No files match. Git-ignored folders are searched only when path names them."
)

type globArguments struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path"`
}

func (s *Set) glob(ctx context.Context, args globArguments) (loop.Output, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, searchTimeout, errSearchTimeout)
	defer cancel()
	if args.Pattern == "" || strings.HasSuffix(args.Pattern, "/") {
		args.Pattern += "**"
	}
	// The walk starts at the folder that the pattern spells out, and goes no deeper than it can match.
	dir, pattern, depth := args.Path, args.Pattern, 0
	if strings.Contains(pattern, "/") {
		dir, pattern = doublestar.SplitPattern(pattern)
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(args.Path, dir)
		}
		if !strings.Contains(pattern, "**") {
			depth = strings.Count(pattern, "/") + 1
		}
	}
	matches, err := globMatcher(pattern)
	if err != nil {
		return loop.Output{}, err
	}
	t, err := s.openTree(ctx, dir)
	if errors.Is(err, errMissing) && dir != args.Path {
		return say("No files match: %v", err)
	} else if err != nil {
		return loop.Output{}, err
	}
	defer t.root.Close()
	paths, err := s.files(ctx, t, func(path string, _ fs.DirEntry) bool { return matches(path) }, depth)
	if err != nil {
		return loop.Output{}, err
	}
	for i := range paths {
		paths[i] = s.w.Rel(paths[i])
	}
	return loop.Output{Text: cmp.Or(s.listing(paths), noFiles)}, nil
}

// listing returns as many names as fit, one a line, and saves the whole list if they do not all fit.
func (s *Set) listing(names []string) string {
	shown, size := 0, 0
	for ; shown < min(len(names), maxListed) && size < maxOutputBytes; shown++ {
		size += len(names[shown]) + 1
	}
	text := strings.Join(names[:shown], "\n")
	if shown < len(names) {
		text += fmt.Sprintf("\n[The first %d of %d. %s]", shown, len(names), s.saveList("All", s.masker.Mask(strings.Join(names, "\n")+"\n")))
	}
	return text
}

// saveList returns a sentence that says where the masked list is. which says what part of the results it holds.
func (s *Set) saveList(which, list string) string {
	path, err := fold.Save(s.w, list)
	if err != nil {
		return "The rest could not be saved: " + err.Error()
	}
	return which + " are in " + path
}
