package changes

import (
	"bufio"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/errand/errand/run/internal/files"
)

// An encoded Set is the header, a letter for whether the rest is compressed, and then varints and
// counted strings in the order that codec.set gives.
const (
	header            = "errand changes 3\n"
	version           = 3
	plain, compressed = 'p', 'z'
	// Less content than this is stored as it is, since setting up a compressor would cost more than the run.
	compressFromBytes = 256 << 10
	// With a folder beside it, an encoded Set holds no larger file than the first of these, and no more content than the second.
	maxInlineFileBytes, maxInlineBytes = 8 << 20, 64 << 20
	maxStringBytes                     = 1 << 20
)

// Encode writes the Set with the content of both sides, for Decode. Unless dir is empty, the old content of large files goes
// to a new folder there, and their new content is left out. Such folders last for 30 days, or until RemoveBeside.
func (s *Set) Encode(w io.Writer, dir string) error {
	var size int64
	for file := range s.Contents() {
		for _, image := range []*Image{file.Before, file.After} {
			if image != nil && image.Missing == "" {
				size += image.Size
			}
		}
	}
	if size < compressFromBytes {
		return s.encode(w, dir, header+string(plain))
	}
	if _, err := io.WriteString(w, header+string(compressed)); err != nil {
		return err
	}
	compressor, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // This fails only for an unknown level.
	return errors.Join(s.encode(compressor, dir, ""), compressor.Close())
}

func (s *Set) encode(w io.Writer, dir, prefix string) error {
	c := &codec{out: bufio.NewWriter(w), dir: dir, version: version, workspace: s.dir}
	_, c.err = c.out.WriteString(prefix)
	c.set(s, true)
	return errors.Join(c.err, c.out.Flush())
}

// Decode reads what Encode wrote, in this version of errand or an earlier one. Content that is no longer in dir is Missing.
func Decode(r io.Reader, dir string) (*Set, error) {
	c := &codec{in: bufio.NewReader(r), dir: dir}
	start := make([]byte, len(header)+1)
	_, err := io.ReadFull(c.in, start)
	c.version = versionIn(string(start[:len(header)]), header)
	if err != nil || c.version == 0 {
		return nil, errors.New("the stored changes are damaged, or are from a newer version of errand")
	}
	if start[len(header)] == compressed {
		var inflated *gzip.Reader
		inflated, c.err = gzip.NewReader(c.in)
		c.in = bufio.NewReader(inflated)
	}
	set := &Set{}
	if c.set(set, true); c.err == nil {
		_, c.err = io.Copy(io.Discard, c.in) // Gzip checks its sum at the end.
	}
	if c.err != nil {
		return nil, fmt.Errorf("the stored changes are damaged: %w", c.err)
	}
	set.beside = c.folder
	return set, nil
}

// versionIn returns the version that a line gives, if it is the newest header or an earlier one, and otherwise 0.
func versionIn(line, newest string) int {
	if at := len(newest) - 2; len(line) == len(newest) && line[:at] == newest[:at] && line[at] > '0' && line <= newest {
		return int(line[at] - '0')
	}
	return 0
}

// RemoveBeside removes the folder in which a decoded Set has its large files.
func (s *Set) RemoveBeside() error {
	if s.beside == "" {
		return nil
	}
	return files.RemoveAll(s.beside)
}

// codec writes values to out or reads them from in, so that the format is stated once. It keeps its first error.
type codec struct {
	out   *bufio.Writer
	in    *bufio.Reader
	store store
	err   error

	version   int
	workspace string
	dir       string // holds the content that is not inline
	folder    string // in dir, for the content that is written there
	inline    int64  // bytes of content so far
	named     int    // files written so far
}

func (c *codec) set(s *Set, outermost bool) {
	c.text(&s.within)
	number(c, &s.hashBytes, 0, 64)
	number(c, &s.begun, 0, math.MaxInt64)
	number(c, &s.taken, 0, math.MaxInt64)
	list(c, &s.Warnings, c.text)
	list(c, &s.replaced, c.inode)
	list(c, &s.leftovers, c.path)
	list(c, &s.moves, func(m *move) {
		c.path(&m.from)
		if c.path(&m.to); c.version > 1 {
			c.inode(&m.inode)
		}
	})
	list(c, &s.folders, func(f *folderChange) {
		c.path(&f.path)
		c.mode(&f.before)
		if c.mode(&f.after); c.version > 1 {
			c.flag(&f.ignored)
		}
	})
	list(c, &s.Files, c.file)
	if c.version == 1 || !outermost {
		return
	}
	list(c, &s.ignored, c.file)
	list(c, &s.gits, func(g *gitChanges) {
		if c.text(&g.dir); c.in != nil {
			g.Set = &Set{}
		}
		if c.err == nil && !filepath.IsAbs(g.dir) && !filepath.IsLocal(g.dir) {
			c.err = fmt.Errorf("%q is not a git folder", g.dir)
		}
		if c.set(g.Set, false); c.version > 2 {
			list(c, &g.values, c.file)
		}
	})
	if c.version > 2 {
		list(c, &s.theirs, c.file)
		list(c, &s.left, c.text)
		list(c, &s.builds, c.text)
	}
}

func (c *codec) file(f *File) {
	before, after := f.Before, f.After
	beside := c.out != nil && c.dir != "" && !c.fits(before)
	if beside {
		before = c.writeBeside(before)
	}
	if c.out != nil && c.dir != "" && !c.fits(after) {
		after = &Image{Mode: after.Mode, Size: after.Size, Missing: "too large to store", modified: after.modified, inode: after.inode}
	}
	c.path(&f.Path)
	c.image(&before, beside, nil)
	if c.image(&after, false, nil); c.version > 1 {
		c.flag(&f.byOthers)
		c.text(&f.group)
	}
	if c.in != nil {
		f.Before, f.After = before, after
	}
}

// fits reports whether there is room for an image's content inline, and takes that room.
func (c *codec) fits(image *Image) bool {
	if image == nil || image.Missing != "" {
		return true
	}
	fits := image.Size <= maxInlineFileBytes && c.inline+image.Size <= maxInlineBytes
	if fits {
		c.inline += image.Size
	}
	return fits
}

// writeBeside gives an image a file in the folder beside the encoded Set.
func (c *codec) writeBeside(image *Image) *Image {
	if c.folder == "" && c.err == nil {
		if c.err = os.MkdirAll(c.dir, 0o700); c.err == nil {
			files.RemoveOlder(c.dir, recordAge)
			c.folder, c.err = os.MkdirTemp(c.dir, "")
		}
		if c.err == nil {
			c.err = os.WriteFile(filepath.Join(c.folder, originName), []byte(c.workspace), 0o600)
		}
	}
	c.named++
	own := *image
	own.file = filepath.Join(c.folder, strconv.Itoa(c.named))
	if c.err == nil && (image.file == "" || os.Link(image.file, own.file) != nil) {
		own.linked, c.err = false, createFile(own.file, 0o600, image.Open())
	}
	return &own
}

// Where an image's content is.
const (
	absent = iota
	inlined
	inOwnFile
	inContentFile
)

// image transfers an image. With byName, content in a file of its own stays there, as does content in shared.
func (c *codec) image(slot **Image, byName bool, shared *spill) {
	place := inlined
	switch image := *slot; {
	case image == nil:
		place = absent
	case image.Missing != "":
	case image.file != "" && byName:
		place = inOwnFile
	case image.spill != nil && image.spill == shared:
		place = inContentFile
	}
	if number(c, &place, absent, inContentFile); place == absent {
		return
	}
	if c.in != nil {
		*slot = &Image{}
	}
	image := *slot
	c.mode(&image.Mode)
	number(c, &image.Size, 0, math.MaxInt64)
	number(c, &image.modified, math.MinInt64, math.MaxInt64)
	c.inode(&image.inode)
	c.text(&image.Missing)
	switch size := image.Size; {
	case c.err != nil || image.Missing != "":
	case place == inOwnFile:
		c.ownFile(slot)
	case place == inContentFile && shared != nil:
		if c.in != nil {
			image.spill = shared
		}
		number(c, &image.offset, 0, math.MaxInt64)
	case c.out != nil:
		_, c.err = io.CopyN(c.out, image.Open(), size)
	default:
		c.err = c.store.fill(image, c.in)
		if c.err == nil && image.Size != size {
			c.err = io.ErrUnexpectedEOF
		}
	}
}

// ownFile transfers a name within c.dir, so that a damaged store cannot have an undo copy some other file into the workspace.
func (c *codec) ownFile(slot **Image) {
	name, _ := relative(c.dir, (*slot).file)
	c.path(&name)
	if c.flag(&(*slot).linked); c.in == nil || c.err != nil {
		return
	}
	if c.dir == "" {
		(*slot).Missing = "its copy is not in the store"
		return
	}
	(*slot).file = filepath.Join(c.dir, name)
	if folder := parent(name); folder != "" {
		c.folder = filepath.Join(c.dir, folder)
	}
	*slot = (*slot).checked()
}

func (c *codec) inode(inode *uint64) { number(c, inode, 0, math.MaxUint64) }

func (c *codec) flag(flag *bool) {
	n := 0
	if *flag {
		n = 1
	}
	if number(c, &n, 0, 1); c.in != nil {
		*flag = n == 1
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
		*n = T(value)
		if *n < least || *n > most {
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
