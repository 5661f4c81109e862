//go:build unix

package supervisor

import (
	"encoding/binary"
	"io"
	"strconv"
	"strings"
)

// A message is its length and then its fields, each ended by a NUL. Unlike JSON, that keeps names and values
// that are not UTF-8, and unlike gob it costs nothing to set up.
type message interface {
	// fields returns pointers to strings, lists of strings, ints and bools.
	fields() []any
}

func (s *Spec) fields() []any {
	return []any{
		&s.Level, &s.ABI, &s.Network, &s.Routed, &s.Hosts, &s.Temp, &s.Guarded,
		&s.Writable, &s.Unreadable, &s.Needed, &s.Closed, &s.Scratch, &s.SplitLinks, &s.MaxMemory, &s.MaxProcesses, &s.Disks, &s.StandIn,
	}
}

func (r *Request) fields() []any {
	c := &r.Rules
	return []any{
		&r.Path, &r.Argv, &r.Env, &r.Dir, &r.Label, &r.List, &r.Waits, &r.Script,
		&c.Pinned, &c.Protected, &c.Hidden, &c.Blanked, &c.Untouched, &c.Replaced,
	}
}

func (e *Exit) fields() []any { return []any{&e.Code, &e.Busy, &e.Error, &e.Exceeded, &e.left} }

func send(w io.Writer, m message) error {
	data := make([]byte, 4, 1024)
	put := func(text string) {
		text, _, _ = strings.Cut(text, "\x00") // as the system would read it
		data = append(append(data, text...), 0)
	}
	for _, field := range m.fields() {
		switch field := field.(type) {
		case *string:
			put(*field)
		case *int:
			put(strconv.Itoa(*field))
		case *bool:
			put(strconv.FormatBool(*field))
		case *[]string:
			put(strconv.Itoa(len(*field)))
			for _, item := range *field {
				put(item)
			}
		}
	}
	binary.LittleEndian.PutUint32(data, uint32(len(data)-4))
	_, err := w.Write(data)
	return err
}

// receive reads what send wrote. Both ends are the same binary, so the fields need no checks.
func receive(r io.Reader, m message) error {
	var size [4]byte
	if _, err := io.ReadFull(r, size[:]); err != nil {
		return err
	}
	data := make([]byte, binary.LittleEndian.Uint32(size[:]))
	if _, err := io.ReadFull(r, data); err != nil {
		return err
	}
	rest := string(data)
	next := func() (text string) {
		text, rest, _ = strings.Cut(rest, "\x00")
		return text
	}
	for _, field := range m.fields() {
		switch field := field.(type) {
		case *string:
			*field = next()
		case *int:
			*field, _ = strconv.Atoi(next())
		case *bool:
			*field = next() == "true"
		case *[]string:
			for count, _ := strconv.Atoi(next()); count > 0; count-- {
				*field = append(*field, next())
			}
		}
	}
	return nil
}
