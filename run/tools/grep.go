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

	"github.com/errand/errand/run/internal/fold"
	"github.com/errand/errand/run/internal/parallel"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/tools/search"
)

const (
	maxMatches      = 200
	maxContext      = 50
	maxPatternBytes = 10_000
	// maxSavedMatchBytes bounds the file that holds the matches of a result that was cut.
	maxSavedMatchBytes = 4 << 20
	// A long line is shown as a window around its match.
	windowBefore, windowAfter = 300, 200
	filesPerJob               = 64
)

type grepArguments struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path"`
	Glob    string `json:"glob"`
	Context int    `json:"context"`
	Count   bool   `json:"count"`
}

// fileCount is what a search found in one file.
type fileCount struct {
	path    string
	matches int
	err     error
}

// grep counts the matches of all files in parallel, and then reads the files that have some again, in order, to show them.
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
	g := &grepper{set: s, tree: t, pattern: pattern}
	all, err := g.count(ctx, paths)
	if err != nil {
		return loop.Output{}, err
	}
	found := slices.DeleteFunc(slices.Clone(all), func(file fileCount) bool { return file.matches == 0 })
	var shown string
	switch {
	case len(found) == 0:
		shown = noMatches(all, args.Pattern)
	case args.Count:
		shown = g.listCounts(found)
	default:
		shown = g.listMatches(ctx, found, min(max(args.Context, 0), maxContext))
	}
	if unreadable := countFailed(all, false); unreadable > 0 {
		shown += fmt.Sprintf("\n[Could not read %s.]", text.Count(unreadable, "file"))
	}
	return loop.Output{Text: shown}, context.Cause(ctx)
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
}

func (g *grepper) count(ctx context.Context, paths []string) ([]fileCount, error) {
	all := make([]fileCount, len(paths))
	for i, path := range paths {
		all[i].path = path
	}
	// A few files may be large ones, which should not queue behind each other.
	jobs := slices.Collect(slices.Chunk(all, min(filesPerJob, 1+len(all)/(8*runtime.GOMAXPROCS(0)))))
	return all, parallel.Each(ctx, jobs, func(job []fileCount) error {
		files := opener{g.tree.root}
		defer files.close()
		for i := range job {
			job[i].err = g.scan(ctx, &files, job[i].path, 0, func(search.Line) bool {
				job[i].matches++
				return true
			})
		}
		return nil
	})
}

func (g *grepper) scan(ctx context.Context, files *opener, path string, around int, emit func(search.Line) bool) error {
	file, err := files.open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return g.pattern.Scan(ctx, file, around, emit)
}

func (g *grepper) listCounts(found []fileCount) string {
	lines := make([]string, len(found))
	for i, file := range found {
		lines[i] = fmt.Sprintf("%s:%d", g.set.w.Rel(file.path), file.matches)
	}
	return g.set.listing(lines) + "\n[" + totals(found) + ".]"
}

func (g *grepper) listMatches(ctx context.Context, found []fileCount, around int) string {
	files := opener{g.tree.root}
	defer files.close()
	var all strings.Builder
	matches, shownMatches, shownBytes := 0, 0, 0
	for i := 0; i < len(found) && all.Len() < maxSavedMatchBytes; i++ {
		if i > 0 {
			all.WriteString("\n")
		}
		all.WriteString(g.set.w.Rel(found[i].path) + "\n")
		previous := 0
		// A file that can no longer be read is listed without its lines.
		_ = g.scan(ctx, &files, found[i].path, around, func(line search.Line) bool {
			if around > 0 && previous > 0 && line.Number > previous+1 {
				all.WriteString("--\n")
			}
			separator := "-"
			previous = line.Number
			if line.Match {
				separator, matches = ":", matches+1
			}
			fmt.Fprint(&all, line.Number, separator, g.window(line), "\n")
			if matches <= maxMatches && all.Len() <= maxOutputBytes {
				shownMatches, shownBytes = matches, all.Len()
			}
			return all.Len() < maxSavedMatchBytes
		})
	}
	if matches == shownMatches && all.Len() <= maxOutputBytes {
		return strings.TrimSuffix(all.String(), "\n")
	}
	saved := "All"
	if all.Len() >= maxSavedMatchBytes {
		saved = fmt.Sprint("The first ", matches)
	}
	return fmt.Sprintf("%s[The first %d of %s. Narrow the search, or set count. %s]",
		all.String()[:shownBytes], shownMatches, totals(found), g.set.saveList(saved, all.String()))
}

func (g *grepper) window(line search.Line) string {
	shown := g.set.show(string(line.Text))
	if len(shown) > windowBefore+windowAfter && line.Match {
		if start := g.pattern.MatchStart(shown) - windowBefore; start > 0 {
			shown = "…" + text.Tail(shown, len(shown)-start)
		}
	}
	if len(shown) > windowBefore+windowAfter {
		return text.Head(shown, windowBefore+windowAfter) + "… [long line cut]"
	}
	return shown
}

func totals(found []fileCount) string {
	lines := 0
	for _, file := range found {
		lines += file.matches
	}
	return text.Count(lines, "matching line") + " in " + text.Count(len(found), "file")
}

func countFailed(all []fileCount, binary bool) (count int) {
	for _, file := range all {
		if file.err != nil && errors.Is(file.err, search.ErrBinary) == binary {
			count++
		}
	}
	return count
}

func noMatches(all []fileCount, pattern string) string {
	var binary, hint string
	if count := countFailed(all, true); count > 0 {
		binary = fmt.Sprintf("[Not searched: %s.]", text.Count(count, "binary file"))
	}
	if strings.Contains(pattern, "\n") || strings.Contains(pattern, `\n`) || strings.Contains(pattern, `\|`) {
		hint = `[A match cannot span lines, and \| is a literal bar: use | for "or".]`
	}
	return fold.Join(fmt.Sprintf("No matches in %s.", text.Count(len(all), "file")), binary, hint)
}
