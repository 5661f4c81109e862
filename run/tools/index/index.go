// Package index knows what the files of a project define and import, and ranks them for a query.
package index

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/errand/errand/run/internal/outline"
	"github.com/errand/errand/run/internal/parallel"
)

const (
	// Larger files are generated or bundled. They are listed but not parsed.
	maxSourceBytes = 512 << 10
	// A file whose lines are longer than this on average is minified, and not parsed either.
	maxMeanLineBytes = 500
	// One call parses for this long. The next goes on from there.
	parseBudget = 30 * time.Second
)

// Source is the project's files, as far as the model may see them. Paths are absolute.
type Source interface {
	// Walk calls visit, from several goroutines, for each file below dir that is neither ignored nor hidden.
	Walk(ctx context.Context, dir string, visit func(abs string, entry fs.DirEntry) error) error
	// Text returns a file's text as UTF-8.
	Text(ctx context.Context, abs string) ([]byte, error)
}

// Index is safe for concurrent use. It reads nothing until it is asked something.
type Index struct {
	root     string
	cacheDir string
	source   Source

	mu    sync.Mutex
	known map[string]facts // by path; nil until the cache is loaded
	dirty bool
}

// New returns the index of the tree at root. With no cacheDir, it lives in memory only.
func New(root, cacheDir string, source Source) *Index {
	return &Index{root: root, cacheDir: cacheDir, source: source}
}

// facts is what is kept of one file. It holds names and hashes, and none of the file's values.
type facts struct {
	stamp   string // changes when the file does
	symbols string // lines of "number name"
	imports string // one a line; for a manifest, see readManifest
	words   wordSet
}

type file struct {
	path     string // below the root, with slashes
	language outline.Language
	current  string // the file's stamp now, if it is of a kind that we read
	facts
}

func (f *file) outdated() bool { return f.current != "" && f.current != f.stamp }

// list returns the project's files in order, each with the facts that still hold for it.
func (ix *Index) list(ctx context.Context, wanted func(*file) bool) ([]*file, error) {
	if ix.known == nil {
		ix.known = ix.load()
	}
	var mu sync.Mutex
	var files []*file
	prefix := strings.TrimSuffix(ix.root, string(filepath.Separator)) + string(filepath.Separator)
	err := ix.source.Walk(ctx, ix.root, func(abs string, entry fs.DirEntry) error {
		f := &file{path: filepath.ToSlash(strings.TrimPrefix(abs, prefix)), language: outline.LanguageOf(abs)}
		if !wanted(f) {
			return nil
		}
		if entry.Type().IsRegular() && (f.language != "" || isManifest(entry.Name())) {
			f.current = stampOf(abs)
		}
		if known := ix.known[f.path]; known.stamp == f.current {
			f.facts = known
		}
		mu.Lock()
		defer mu.Unlock()
		files = append(files, f)
		return nil
	})
	slices.SortFunc(files, func(a, b *file) int { return strings.Compare(a.path, b.path) })
	return files, err
}

// update reads the outdated files, and parses those that wanted accepts.
func (ix *Index) update(ctx context.Context, files []*file, wanted func(*file, []byte) bool) error {
	outdated := slices.DeleteFunc(slices.Clone(files), func(f *file) bool { return !f.outdated() })
	err := parallel.Each(ctx, outdated, func(f *file) error {
		if text, err := ix.source.Text(ctx, ix.abs(f.path)); err == nil && wanted(f, text) {
			if found := readFacts(ctx, f, text); ctx.Err() == nil {
				f.facts = found
			}
		}
		return nil
	})
	for _, f := range outdated {
		if !f.outdated() {
			ix.known[f.path], ix.dirty = f.facts, true
		}
	}
	return err
}

func readFacts(ctx context.Context, f *file, text []byte) facts {
	found := facts{stamp: f.current}
	if f.language == "" {
		found.imports = readManifest(path.Base(f.path), text)
		return found
	}
	if isMinified(text) {
		return found
	}
	parsed := outline.Skim(ctx, f.path, text)
	var symbols []byte
	for _, symbol := range parsed.Symbols {
		symbols = fmt.Appendf(symbols, "%d %s\n", symbol.Line, symbol.Name)
	}
	found.symbols, found.imports, found.words = string(symbols), strings.Join(parsed.Imports, "\n"), wordsOf(text, parsed.Symbols)
	return found
}

func isMinified(text []byte) bool {
	return len(text) > 10*maxMeanLineBytes && len(text)/(bytes.Count(text, []byte{'\n'})+1) > maxMeanLineBytes
}

// refresh brings the whole index up to date, as far as the budget allows.
func (ix *Index) refresh(ctx context.Context) ([]*file, error) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	files, err := ix.list(ctx, func(*file) bool { return true })
	if err != nil {
		return nil, err
	}
	budget, cancel := context.WithTimeout(ctx, parseBudget)
	defer cancel()
	err = ix.update(budget, files, func(*file, []byte) bool { return true })
	if ix.dirty {
		ix.save(files)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = context.Cause(ctx)
	}
	return files, err
}

func (ix *Index) abs(path string) string { return filepath.Join(ix.root, filepath.FromSlash(path)) }

func lines(text string) iter.Seq[string] {
	return strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' })
}
