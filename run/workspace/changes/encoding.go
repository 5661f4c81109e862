package changes

import (
	"bufio"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
)

// An encoded Set is the header, a letter for whether the rest is compressed, and then varints and
// counted strings in the order that codec.set gives.
const (
	header            = "errand changes 1\n"
	plain, compressed = 'p', 'z'
	// Less content than this is stored as it is, since setting up a compressor would cost more than the run.
	compressFromBytes = 256 << 10
	maxStringBytes    = 1 << 20
)

// Encode writes the Set with the content of both sides, for Decode.
func (s *Set) Encode(w io.Writer) error {
	var size int64
	for _, file := range s.Files {
		for _, image := range []*Image{file.Before, file.After} {
			if image != nil {
				size += image.Size
			}
		}
	}
	if size < compressFromBytes {
		return s.encode(w, header+string(plain))
	}
	if _, err := io.WriteString(w, header+string(compressed)); err != nil {
		return err
	}
	compressor, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // fails only for an unknown level
	return errors.Join(s.encode(compressor, ""), compressor.Close())
}

func (s *Set) encode(w io.Writer, prefix string) error {
	c := &codec{out: bufio.NewWriter(w)}
	_, c.err = c.out.WriteString(prefix)
	c.set(s)
	return errors.Join(c.err, c.out.Flush())
}

// Decode reads what Encode wrote.
func Decode(r io.Reader) (*Set, error) {
	c := &codec{in: bufio.NewReader(r)}
	start := make([]byte, len(header)+1)
	if _, err := io.ReadFull(c.in, start); err != nil || string(start[:len(header)]) != header {
		return nil, errors.New("the stored changes are damaged, or are from a newer version of errand")
	}
	if start[len(header)] == compressed {
		var inflated *gzip.Reader
		inflated, c.err = gzip.NewReader(c.in)
		c.in = bufio.NewReader(inflated)
	}
	set := &Set{}
	if c.set(set); c.err == nil {
		_, c.err = io.Copy(io.Discard, c.in) // gzip checks its sum at the end
	}
	if c.err != nil {
		return nil, fmt.Errorf("the stored changes are damaged: %w", c.err)
	}
	return set, nil
}

// codec writes values to out or reads them from in, so that the format is stated once. It keeps its first error.
type codec struct {
	out   *bufio.Writer
	in    *bufio.Reader
	store store
	err   error
}

func (c *codec) set(s *Set) {
	c.text(&s.within)
	number(c, &s.hashBytes, 0, 64)
	number(c, &s.begun, 0, 1<<63-1)
	number(c, &s.taken, 0, 1<<63-1)
	list(c, &s.Warnings, c.text)
	list(c, &s.replaced, func(inode *uint64) { number(c, inode, 0, 1<<64-1) })
	list(c, &s.leftovers, c.path)
	list(c, &s.moves, func(m *move) {
		c.path(&m.from)
		c.path(&m.to)
	})
	list(c, &s.folders, func(f *folderChange) {
		c.path(&f.path)
		c.mode(&f.before)
		c.mode(&f.after)
	})
	list(c, &s.Files, func(f *File) {
		c.path(&f.Path)
		c.image(&f.Before)
		c.image(&f.After)
	})
}

func (c *codec) image(slot **Image) {
	present := 0
	if *slot != nil {
		present = 1
	}
	if number(c, &present, 0, 1); present == 0 {
		return
	}
	if c.in != nil {
		*slot = &Image{}
	}
	image := *slot
	c.mode(&image.Mode)
	number(c, &image.Size, 0, 1<<63-1)
	number(c, &image.modified, -1<<63, 1<<63-1)
	number(c, &image.inode, 0, 1<<64-1)
	c.text(&image.Missing)
	switch size := image.Size; {
	case c.err != nil || image.Missing != "":
	case c.out != nil:
		_, c.err = io.Copy(c.out, image.Open())
	default:
		if c.err = c.store.fill(image, c.in); c.err == nil && image.Size != size {
			c.err = io.ErrUnexpectedEOF
		}
	}
}

func (c *codec) mode(mode *fs.FileMode) { number(c, mode, 0, 1<<32-1) }

func (c *codec) path(path *string) {
	c.text(path)
	if c.err == nil && (!filepath.IsLocal(*path) || strings.Contains("/"+*path+"/", "/./") || strings.Contains("/"+*path+"/", "/../")) {
		c.err = fmt.Errorf("%q is not a path within the workspace", *path)
	}
}

func (c *codec) text(text *string) {
	length := len(*text)
	switch number(c, &length, 0, maxStringBytes); {
	case c.err != nil:
	case c.out != nil:
		_, c.err = c.out.WriteString(*text)
	default:
		data := make([]byte, length)
		_, c.err = io.ReadFull(c.in, data)
		*text = string(data)
	}
}

func number[T ~int | ~int64 | ~uint32 | ~uint64](c *codec, n *T, least, most T) {
	switch {
	case c.err != nil:
	case c.out != nil:
		_, c.err = c.out.Write(binary.AppendUvarint(c.out.AvailableBuffer(), uint64(*n)))
	default:
		var value uint64
		value, c.err = binary.ReadUvarint(c.in)
		if *n = T(value); *n < least || *n > most {
			*n, c.err = least, errors.New("a number is out of range")
		}
	}
}

func list[T any](c *codec, items *[]T, transfer func(*T)) {
	count := len(*items)
	number(c, &count, 0, 1<<31-1)
	for i := 0; i < count && c.err == nil; i++ {
		if c.in != nil {
			*items = append(*items, *new(T))
		}
		transfer(&(*items)[i])
	}
}
