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
		if dir, pattern = doublestar.SplitPattern(pattern); !filepath.IsAbs(dir) {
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
	for i := range paths[:min(len(paths), maxListed)] {
		paths[i] = s.w.Rel(paths[i])
	}
	return loop.Output{Text: cmp.Or(listing(paths, "Narrow the pattern or path."), noFiles)}, nil
}

// listing returns as many names as fit, one a line.
func listing(names []string, advice string) string {
	shown, size := 0, 0
	for ; shown < min(len(names), maxListed) && size < maxOutputBytes; shown++ {
		size += len(names[shown]) + 1
	}
	text := strings.Join(names[:shown], "\n")
	if shown < len(names) {
		text += fmt.Sprintf("\n[The first %d of %d. %s]", shown, len(names), advice)
	}
	return text
}
