package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/tools/parallel"
	"github.com/errand/errand/run/tools/search"
)

const (
	maxMatches      = 200
	maxContext      = 50
	maxPatternBytes = 10_000
	// A long line is shown as a window around its match.
	windowBefore, windowAfter = 300, 200
	filesPerJob               = 64
)

type grepArguments struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path"`
	Glob    string `json:"glob"`
	Context int    `json:"context"`
}

func (s *Set) grep(ctx context.Context, args grepArguments) (loop.Output, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, searchTimeout, errSearchTimeout)
	defer cancel()
	if len(args.Pattern) > maxPatternBytes {
		return loop.Output{}, fmt.Errorf("pattern is longer than %d bytes", maxPatternBytes)
	}
	pattern, err := search.Compile(args.Pattern)
	if err != nil {
		return loop.Output{}, fmt.Errorf(`%w. Put \ before a literal ( [ { * + or ?. RE2 has no look-around or back-references`, err)
	}
	t, err := s.openTree(ctx, args.Path)
	if err != nil {
		return loop.Output{}, err
	}
	defer t.root.Close()
	paths, err := s.filesToSearch(ctx, t, args.Glob)
	if err != nil {
		return loop.Output{}, err
	}
	if len(paths) == 0 {
		return say(noFiles)
	}
	g := &grepper{set: s, tree: t, pattern: pattern, around: min(max(args.Context, 0), maxContext)}
	// A few files may be large ones, which should not queue behind each other.
	jobs := slices.Collect(slices.Chunk(paths, min(filesPerJob, 1+len(paths)/(8*runtime.GOMAXPROCS(0)))))
	hits := make([][]hit, len(jobs))
	// Jobs start in order, so once enough is found, what the rest would find comes too late to be shown.
	err = parallel.Each(ctx, len(jobs), func(i int) bool {
		hits[i] = g.searchAll(ctx, jobs[i])
		return g.matches.Load() <= maxMatches && g.bytes.Load() <= maxOutputBytes
	})
	if err != nil {
		return loop.Output{}, err
	}
	return loop.Output{Text: g.render(slices.Concat(hits...), len(paths), args.Pattern)}, nil
}

// filesToSearch applies a glob, which "!" turns round, to paths below the tree or else below the workspace.
func (s *Set) filesToSearch(ctx context.Context, t *tree, glob string) ([]string, error) {
	glob, exclude := strings.CutPrefix(glob, "!")
	matches, err := globMatcher(cmp.Or(glob, "*"))
	if err != nil {
		return nil, err
	}
	prefix := s.w.Rel(t.abs) + "/"
	return s.files(ctx, t, func(path string, entry fs.DirEntry) bool {
		return entry.Type().IsRegular() && (glob == "" || exclude != (matches(path) || strings.Contains(glob, "/") && matches(prefix+path)))
	}, 0)
}

type grepper struct {
	set     *Set
	tree    *tree
	pattern *search.Pattern
	around  int

	matches, bytes, binary, unreadable atomic.Int64
}

// hit is a line of the result.
type hit struct {
	shown string
	match bool
}

func (g *grepper) searchAll(ctx context.Context, paths []string) (hits []hit) {
	files := opener{g.tree.root}
	defer files.close()
	matches, size := 0, 0
	hasRoom := func() bool { return matches <= maxMatches && size <= maxOutputBytes }
	for i := 0; i < len(paths) && hasRoom(); i++ {
		err := g.searchFile(ctx, &files, paths[i], func(line search.Line) bool {
			separator := "-"
			if line.Match {
				separator = ":"
				matches++
			}
			shown := fmt.Sprint(g.set.w.Rel(paths[i]), separator, line.Number, separator, g.window(line))
			hits, size = append(hits, hit{shown, line.Match}), size+len(shown)+1
			return hasRoom()
		})
		if errors.Is(err, search.ErrBinary) {
			g.binary.Add(1)
		} else if err != nil {
			g.unreadable.Add(1)
		}
	}
	g.matches.Add(int64(matches))
	g.bytes.Add(int64(size))
	return hits
}

func (g *grepper) searchFile(ctx context.Context, files *opener, path string, emit func(search.Line) bool) error {
	file, err := files.open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return g.pattern.Scan(ctx, file, g.around, emit)
}

func (g *grepper) window(line search.Line) string {
	shown := g.set.show(string(line.Text))
	if len(shown) > windowBefore+windowAfter && line.Match {
		if start := g.pattern.MatchEnd([]byte(shown)) - windowBefore; start > 0 {
			shown = "…" + shown[len(text.Head(shown, start)):]
		}
	}
	if len(shown) > windowBefore+windowAfter {
		return text.Head(shown, windowBefore+windowAfter) + "… [long line cut]"
	}
	return shown
}

func (g *grepper) render(hits []hit, files int, pattern string) string {
	var out strings.Builder
	matches := 0
	for _, hit := range hits {
		if hit.match && matches == maxMatches || out.Len() > maxOutputBytes {
			fmt.Fprintf(&out, "[Cut after %d matches; there may be many more. Narrow the pattern, path or glob.]", matches)
			return out.String()
		}
		if hit.match {
			matches++
		}
		out.WriteString(hit.shown + "\n")
	}
	if hits == nil {
		fmt.Fprintf(&out, "No matches in %s.\n", text.Count(files, "file"))
		if binary := int(g.binary.Load()); binary > 0 {
			fmt.Fprintf(&out, "[Not searched: %s.]\n", text.Count(binary, "binary file"))
		}
		if strings.Contains(pattern, "\n") || strings.Contains(pattern, `\n`) || strings.Contains(pattern, `\|`) {
			out.WriteString("[A match cannot span lines, and \\| is a literal bar: use | for \"or\".]\n")
		}
	}
	if unreadable := int(g.unreadable.Load()); unreadable > 0 {
		fmt.Fprintf(&out, "[Could not read %s.]", text.Count(unreadable, "file"))
	}
	return strings.TrimSuffix(out.String(), "\n")
}
