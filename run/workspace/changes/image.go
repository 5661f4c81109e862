package changes

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"sync"

	"github.com/errand/errand/run/internal/files"
)

const (
	maxFileBytes   = 1 << 30 // the largest file whose content is kept
	maxStoreBytes  = 4 << 30 // all content of one baseline, or of one Set
	maxMemoryBytes = 2 << 20 // past this a store writes to a temporary file
	tooLarge       = "larger than 1 GiB"
	// A write for each of many tiny files, such as loose objects, would cost as much as reading them. More of those stay in memory.
	tinyBytes, maxTinyBytes = 512, 16 << 20
	bufferBytes             = 64 << 10
)

// Image is a file or symbolic link at one moment.
type Image struct {
	Mode fs.FileMode
	Size int64
	// Missing says why the content is not here, such as its size, and is otherwise empty.
	Missing string

	modified int64
	inode    uint64
	data     []byte
	spill    *spill // holds the content at offset, if data does not
	offset   int64
	file     string // holds the content, if it has a file of its own
	linked   bool   // that file is a hard link to the original, and no copy
}

// IsLink reports whether the content is the target of a symbolic link.
func (m *Image) IsLink() bool { return m.Mode&fs.ModeSymlink != 0 }

// Open returns a reader of the content, which is empty if the content is Missing or m is nil.
func (m *Image) Open() io.Reader {
	switch {
	case m == nil:
		return bytes.NewReader(nil)
	case m.file != "" && m.Missing == "":
		return &fileReader{path: m.file}
	case m.spill != nil:
		return io.NewSectionReader(m.spill, m.offset, m.Size)
	}
	return bytes.NewReader(m.data)
}

func (m *Image) text() (string, error) {
	var text strings.Builder
	if m != nil && m.Missing == "" {
		text.Grow(int(m.Size))
	}
	_, err := io.Copy(&text, m.Open())
	return text.String(), err
}

func imageOf(s files.Stamp) *Image {
	return &Image{Mode: s.Mode, Size: s.Size, modified: s.Modified, inode: s.Inode}
}

// matches reports whether the file seen at path has the image's content.
// For content that is missing, size and time have to do.
func (m *Image) matches(path string, seen files.Stamp) bool {
	if m.Mode.Type() != seen.Mode.Type() || m.Size != seen.Size && !seen.IsLink() {
		return false
	}
	if m.Missing != "" || m.linked && m.inode == seen.Inode {
		return m.modified == seen.Modified
	}
	content, err := openContent(path, seen)
	if err != nil {
		return false
	}
	defer content.Close()
	return sameBytes(m.Open(), content)
}

func openContent(path string, seen files.Stamp) (io.ReadCloser, error) {
	if !seen.IsLink() {
		return files.OpenStamped(path, seen)
	}
	target, err := os.Readlink(path)
	return io.NopCloser(strings.NewReader(target)), err
}

var buffers = sync.Pool{New: func() any { return new([bufferBytes]byte) }}

func sameBytes(a, b io.Reader) bool {
	buffer := buffers.Get().(*[bufferBytes]byte)
	defer buffers.Put(buffer)
	left, right := buffer[:bufferBytes/2], buffer[bufferBytes/2:]
	for {
		n, errA := io.ReadFull(a, left)
		m, errB := io.ReadFull(b, right)
		if !bytes.Equal(left[:n], right[:m]) {
			return false
		}
		if errA != nil || errB != nil {
			return atEnd(errA) && atEnd(errB)
		}
	}
}

func atEnd(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

// store holds the content of images: the first of it in memory, the rest in a temporary file.
type store struct {
	mu      sync.Mutex
	memory  int64
	spilled int64
	spill   *spill
	path    string // of the spill, if it has to outlive the process
}

// spill is a temporary file that lasts as long as an Image needs it. Where the system allows, it has
// no name, so no command can reach it and a killed process leaves nothing.
type spill struct{ *os.File }

// capture returns an image of the file seen at path. What cannot be kept is Missing.
func (s *store) capture(path string, seen files.Stamp) *Image {
	image := imageOf(seen)
	if seen.IsLink() {
		target, err := os.Readlink(path)
		if err == nil {
			image.data, image.Size = []byte(target), int64(len(target))
			return image
		}
	}
	content, err := files.OpenStamped(path, seen)
	if err == nil {
		err = s.fill(image, content)
		content.Close()
	}
	if err != nil {
		image.Missing = err.Error()
	}
	return image
}

// fill reads the image's content: Size bytes, or fewer if the reader ends first.
func (s *store) fill(image *Image, content io.Reader) error {
	file, offset, err := s.reserve(image.Size)
	if err != nil {
		return err
	}
	if file == nil {
		data := make([]byte, image.Size)
		n, err := io.ReadFull(content, data)
		if err != nil && !atEnd(err) {
			return err
		}
		image.data, image.Size, image.spill, image.file, image.linked = data[:n], int64(n), nil, "", false
		return nil
	}
	buffer := buffers.Get().(*[bufferBytes]byte)
	defer buffers.Put(buffer)
	n, err := io.CopyBuffer(io.NewOffsetWriter(file, offset), io.LimitReader(content, image.Size), buffer[:])
	if err == nil {
		image.data, image.Size, image.spill, image.offset, image.file, image.linked = nil, n, file, offset, "", false
	}
	return err
}

// reserve finds room for size bytes; no file means in memory.
func (s *store) reserve(size int64) (*spill, int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case size > maxFileBytes:
		return nil, 0, errors.New(tooLarge)
	case s.memory+size <= maxMemoryBytes || size <= tinyBytes && s.memory+size <= maxTinyBytes:
		s.memory += size
		return nil, 0, nil
	case s.spilled+size > maxStoreBytes:
		return nil, 0, fmt.Errorf("past the %d GiB kept in all", maxStoreBytes>>30)
	case s.spill == nil && s.path != "":
		file, err := os.OpenFile(s.path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return nil, 0, err
		}
		s.spill = &spill{file}
	case s.spill == nil:
		file, err := os.CreateTemp("", "errand-changes-")
		if err != nil {
			return nil, 0, err
		}
		s.spill = &spill{file}
		if os.Remove(file.Name()) != nil {
			runtime.AddCleanup(s.spill, func(file *os.File) { file.Close(); os.Remove(file.Name()) }, file)
		}
	}
	s.spilled += size
	return s.spill, s.spilled - size, nil
}

// adopt returns an image that does not depend on another store's file.
func (s *store) adopt(image *Image) *Image {
	own := *image.checked()
	if own.Missing == "" && (image.spill != nil || image.file != "" && image.Size <= maxFileBytes) {
		if err := s.fill(&own, image.Open()); err != nil && image.file == "" {
			own.spill, own.Missing = nil, err.Error()
		}
	}
	return &own
}

func (s *store) close() error {
	if s.spill == nil {
		return nil
	}
	return s.spill.Close()
}

// checked returns the image, or one that is Missing if its file is gone or has been written through another name.
func (m *Image) checked() *Image {
	if m == nil || m.file == "" || m.Missing != "" {
		return m
	}
	spoiled := *m
	switch now, err := files.Lstat(m.file); {
	case err != nil:
		spoiled.Missing = "its copy has expired or was removed"
	case now.Size != m.Size || m.linked && now.Modified != m.modified:
		spoiled.Missing = "it was too large to copy, and was written in place"
	default:
		return m
	}
	return &spoiled
}

// fileReader opens its file at the first read and closes it at the end, so that an image holds no descriptor.
type fileReader struct {
	path string
	file *os.File
	err  error
}

func (r *fileReader) Read(p []byte) (n int, err error) {
	if r.file == nil && r.err == nil {
		r.file, r.err = os.Open(r.path)
	}
	if r.err == nil {
		if n, r.err = r.file.Read(p); r.err != nil {
			r.file.Close()
		}
	}
	return n, r.err
}
