package interpreter

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"go.starlark.net/starlark"
)

// maxUnsaved is how much of a file's writing is held before it goes to the parent.
const maxUnsaved = 8 << 20

// file is what open returns. Reading takes the whole file at once. Writing is saved before
// anything else could see the file, since Starlark has no with statement and files are seldom closed.
type file struct {
	session          *session
	name, path, mode string
	codec            codec
	newline          starlark.Value
	closed           bool

	text   string // what there is to read
	offset int

	pending []byte
	// replace says that pending is the whole of the file, and not more for its end.
	replace bool
}

func (s *session) open(c call) (starlark.Value, error) {
	f := &file{session: s, mode: "r", newline: starlark.None}
	var buffering int
	err := c.unpack("file", &f.name, "mode?", &f.mode, "buffering?", &buffering,
		"encoding??", &f.codec.name, "errors??", &f.codec.errors, "newline?", &f.newline)
	if err != nil {
		return nil, err
	}
	kind := strings.Trim(f.mode, "bt")
	if !slices.Contains([]string{"r", "w", "a", "x"}, kind) {
		return nil, fmt.Errorf("open: the mode is r, w, a or x, with or without b, and not %q", f.mode)
	}
	if _, err := f.codec.encode(""); err != nil { // An unknown codec must fail before the file is emptied.
		return nil, err
	}
	if err := s.save(); err != nil {
		return nil, err
	}
	reply, err := s.parent.ask("open", map[string]string{"path": f.name, "mode": kind})
	if err != nil {
		return nil, err
	}
	var opened struct {
		Path     string
		Deferred bool // the file is not yet made or emptied
		Begun    bool // it has content to add to
	}
	if err := json.Unmarshal(reply.Value, &opened); err != nil {
		return nil, err
	}
	f.path, f.replace = opened.Path, opened.Deferred && kind != "a"
	if opened.Deferred {
		s.unsaved = append(s.unsaved, f)
	}
	if opened.Begun {
		f.codec = f.codec.withoutMark()
	}
	if kind == "r" {
		err = f.fill(string(reply.Blobs[0]))
	}
	return f, err
}

func (f *file) binary() bool   { return strings.Contains(f.mode, "b") }
func (f *file) readable() bool { return strings.Contains(f.mode, "r") }

func (f *file) fill(data string) (err error) {
	f.text = data
	if f.binary() {
		return nil
	}
	if f.text, err = f.codec.decode(data); err != nil {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	if f.newline == starlark.None && strings.Contains(f.text, "\r") {
		f.text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(f.text)
	}
	return nil
}

// save sends the parent what has been written.
func (s *session) save() (failure error) {
	for _, f := range s.unsaved {
		_, err := s.parent.ask("write", map[string]any{"path": f.path, "append": !f.replace}, f.pending)
		f.pending, f.replace, failure = nil, false, cmp.Or(failure, err)
	}
	s.unsaved = nil
	return failure
}

func (f *file) String() string        { return fmt.Sprintf("<file %q, mode %q>", f.name, f.mode) }
func (f *file) Type() string          { return "file" }
func (f *file) Freeze()               {}
func (f *file) Truth() starlark.Bool  { return true }
func (f *file) Hash() (uint32, error) { return starlark.String(f.path).Hash() }

func (f *file) AttrNames() []string {
	return []string{"close", "closed", "flush", "mode", "name", "read", "readline", "readlines", "seek", "tell", "write", "writelines"}
}

func (f *file) Attr(name string) (starlark.Value, error) {
	switch name {
	case "name":
		return starlark.String(f.name), nil
	case "mode":
		return starlark.String(f.mode), nil
	case "closed":
		return starlark.Bool(f.closed), nil
	case "flush", "close":
		return builtin(name, func(call) (starlark.Value, error) {
			f.closed = f.closed || name == "close"
			return starlark.None, f.session.save()
		}), nil
	case "read":
		return f.method(name, true, f.read), nil
	case "readline":
		return f.method(name, true, func(c call) (starlark.Value, error) { return f.line(), c.unpack() }), nil
	case "readlines":
		return f.method(name, true, func(c call) (starlark.Value, error) {
			return starlark.NewList(slices.Collect(starlark.Elements(f))), c.unpack()
		}), nil
	case "seek":
		return f.method(name, true, f.seek), nil
	case "tell":
		return f.method(name, true, func(call) (starlark.Value, error) { return starlark.MakeInt(f.offset), nil }), nil
	case "write":
		return f.method(name, false, f.write), nil
	case "writelines":
		return f.method(name, false, f.writeLines), nil
	}
	return nil, nil
}

func (f *file) method(name string, reads bool, do function) starlark.Value {
	return builtin(name, func(c call) (starlark.Value, error) {
		switch {
		case f.closed:
			return nil, fmt.Errorf("%s: %s is closed", name, f.name)
		case reads != f.readable():
			return nil, fmt.Errorf("%s: %s was opened with mode %q", name, f.name, f.mode)
		}
		return do(c)
	})
}

// take reads n bytes.
func (f *file) take(n int) starlark.Value {
	piece := f.text[f.offset : f.offset+n]
	f.offset += n
	if f.binary() {
		return starlark.Bytes(piece)
	}
	return starlark.String(piece)
}

func (f *file) read(c call) (starlark.Value, error) {
	size, rest := -1, f.text[f.offset:]
	if err := c.unpack("size??", &size); err != nil {
		return nil, err
	}
	if size < 0 {
		return f.take(len(rest)), nil
	}
	n := min(size, len(rest))
	if !f.binary() {
		for n = 0; size > 0 && n < len(rest); size-- {
			_, width := utf8.DecodeRuneInString(rest[n:])
			n += width
		}
	}
	return f.take(n), nil
}

func (f *file) line() starlark.Value {
	rest := f.text[f.offset:]
	return f.take(cmp.Or(strings.IndexByte(rest, '\n')+1, len(rest)))
}

func (f *file) seek(c call) (starlark.Value, error) {
	var offset, whence int
	if err := c.unpack("offset", &offset, "whence?", &whence); err != nil {
		return nil, err
	}
	if whence < 0 || whence > 2 {
		return nil, errors.New("seek: whence is 0, 1 or 2")
	}
	f.offset = min(max(offset+[]int{0, f.offset, len(f.text)}[whence], 0), len(f.text))
	return starlark.MakeInt(f.offset), nil
}

func (f *file) Iterate() starlark.Iterator { return f }
func (f *file) Done()                      {}

func (f *file) Next(into *starlark.Value) bool {
	*into = f.line()
	return bool((*into).Truth())
}

func (f *file) write(c call) (starlark.Value, error) {
	var given content
	err := c.unpack("data", &given)
	if err != nil {
		return nil, err
	}
	data, size := string(given), len(given)
	if !f.binary() {
		size = utf8.RuneCountInString(data)
		if ending, _ := starlark.AsString(f.newline); ending != "" {
			data = strings.ReplaceAll(data, "\n", ending)
		}
		if data, err = f.codec.encode(data); err != nil {
			return nil, err
		}
		f.codec = f.codec.withoutMark()
	}
	if !slices.Contains(f.session.unsaved, f) {
		f.session.unsaved = append(f.session.unsaved, f)
	}
	f.pending = append(f.pending, data...)
	if len(f.pending) > maxUnsaved {
		err = f.session.save()
	}
	return starlark.MakeInt(size), err
}

func (f *file) writeLines(c call) (starlark.Value, error) {
	var lines starlark.Iterable
	if err := c.unpack("lines", &lines); err != nil {
		return nil, err
	}
	for line := range starlark.Elements(lines) {
		if _, err := f.write(call{c.thread, c.name, starlark.Tuple{line}, nil}); err != nil {
			return nil, err
		}
	}
	return starlark.None, nil
}
