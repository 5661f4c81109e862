package tools

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/outline"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/tools/splice"
	"github.com/errand/errand/schemas"
)

// A larger file is streamed from disk, without asking an editor for its buffer.
const maxHeldBytes = outline.MaxBytes

type readArguments struct {
	Path   string `json:"path"`
	Offset int    `json:"offset"`
	Limit  int    `json:"limit"`
	Symbol string `json:"symbol"`
}

func (s *Set) read(ctx context.Context, args readArguments) (loop.Output, error) {
	if args.Offset < 0 || args.Limit < 0 {
		return loop.Output{}, errors.New("offset and limit cannot be negative. offset is a line number, from 1")
	}
	file, err := s.w.Open(ctx, args.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return s.readHeld(ctx, args) // An editor may have it unsaved.
	} else if err != nil {
		return loop.Output{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return loop.Output{}, err
	}
	if info.IsDir() {
		return s.readFolder(file, args.Path)
	}
	whole := bufio.NewReaderSize(cancellable{ctx, file}, 8<<10)
	start, _ := whole.Peek(whole.Size())
	switch kind := mediaType(start); {
	case kind == pdfType || strings.HasPrefix(kind, "image/"):
		return readMedia(whole, s.w.Rel(args.Path), kind, info.Size())
	case splice.IsBinary(start):
		return say("%s is a binary file (%s, %d bytes) and cannot be shown. Inspect it with bash.",
			s.w.Rel(args.Path), cmp.Or(kind, "not text, a valid image or a PDF"), info.Size())
	case info.Size() <= maxHeldBytes || args.Symbol != "":
		return s.readHeld(ctx, args)
	}
	s.seen.note(s.w.Abs(args.Path), nil)
	return s.page(splice.NewReader(whole), args.Offset, args.Limit)
}

func (s *Set) readHeld(ctx context.Context, args readArguments) (loop.Output, error) {
	data, err := s.w.ReadFile(ctx, args.Path, 2*maxHeldBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return loop.Output{}, s.missing(ctx, args.Path)
	} else if err != nil {
		return loop.Output{}, err
	}
	text := splice.Text(data)
	var output loop.Output
	if args.Symbol == "" {
		output, err = s.page(bytes.NewReader(text), args.Offset, args.Limit)
	} else {
		output, err = s.readSymbol(ctx, args, string(text))
	}
	if err == nil {
		s.seen.note(s.w.Abs(args.Path), data)
	}
	return output, err
}

func (s *Set) readSymbol(ctx context.Context, args readArguments, text string) (loop.Output, error) {
	symbols, err := s.findSymbol(ctx, args.Path, text, args.Symbol)
	if err != nil {
		return loop.Output{}, err
	}
	var pages []string
	for size := 0; len(symbols) > 0 && size < maxOutputBytes; symbols = symbols[1:] {
		symbol := symbols[0]
		first := symbol.Line - strings.Count(text[leadIn(text, symbol.Start):symbol.Start], "\n")
		page := pager{set: s, first: first, limit: min(symbol.EndLine-first+1, maxLines), room: maxOutputBytes - size}
		if err := page.fill(strings.NewReader(text)); err != nil {
			return loop.Output{}, err
		}
		if page.last < symbol.EndLine {
			fmt.Fprintf(&page.out, "[It ends at line %d. Continue with offset=%d and no symbol.]\n", symbol.EndLine, page.last+1)
		}
		pages, size = append(pages, page.out.String()), size+page.out.Len()
	}
	return loop.Output{Text: strings.TrimSuffix(strings.Join(pages, "\n"), "\n")}, nil
}

func readMedia(source io.Reader, name, kind string, size int64) (loop.Output, error) {
	limit, advice := int64(MaxImageBytes), "Convert or shrink it with bash first."
	if kind == pdfType {
		limit, advice = maxPDFBytes, "Try pdftotext in bash."
	}
	data, err := io.ReadAll(io.LimitReader(source, limit+1))
	if err != nil {
		return loop.Output{}, err
	}
	problem := fmt.Sprintf("over the limit of %d bytes", limit)
	if int64(len(data)) <= limit {
		problem = flaw(kind, data)
	}
	about := fmt.Sprintf("%s (%s, %d bytes)", name, kind, size)
	if problem != "" {
		return say("%s cannot be shown: it is %s. %s", about, problem, advice)
	}
	return loop.Output{Text: about, Media: []providers.Media{{MIME: kind, Name: filepath.Base(name), Data: data}}}, nil
}

func (s *Set) readFolder(folder *os.File, path string) (loop.Output, error) {
	names := s.namesIn(folder, path)
	return say("%s is a folder. It holds:\n%s", s.w.Rel(path), cmp.Or(s.listing(names), "nothing"))
}

// namesIn lists what the model may see of a folder, with a slash after each folder in it.
func (s *Set) namesIn(folder *os.File, path string) (names []string) {
	dir := files.Real(s.w.Abs(path))
	entries, _ := folder.ReadDir(-1)
	for _, entry := range entries {
		switch {
		case s.w.Hidden(filepath.Join(dir, entry.Name()), entry.IsDir()):
		case entry.IsDir():
			names = append(names, entry.Name()+"/")
		default:
			names = append(names, entry.Name())
		}
	}
	slices.Sort(names)
	return names
}

var errMissing = errors.New("does not exist")

// missing returns the error for a path that does not exist, with a neighbour that may have been meant.
func (s *Set) missing(ctx context.Context, path string) error {
	hint, dir := "; search for it by name", filepath.Dir(s.w.Abs(path))
	if !filepath.IsAbs(s.w.Rel(dir)) {
		if folder, err := s.w.Open(ctx, dir); err == nil {
			defer folder.Close()
			if nearest := schemas.Nearest(filepath.Base(path), s.namesIn(folder, dir)); nearest != "" {
				hint = fmt.Sprintf(" (did you mean %s?)", s.w.Rel(filepath.Join(dir, nearest)))
			}
		}
	}
	return fmt.Errorf("%s %w%s", s.w.Rel(path), errMissing, hint)
}

// cancellable stops the reading of a large file when its context ends.
type cancellable struct {
	ctx context.Context
	io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.Reader.Read(p)
}
