package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
)

// Object is a JSON object under construction.
type Object map[string]any

// Set adds a key unless its value is the zero of its type, such as a nil pointer.
func Set[V comparable](object Object, key string, value V) {
	var zero V
	if value != zero {
		object[key] = value
	}
}

// JSON encodes a value that errand built, so a failure is a bug.
func JSON(value any) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(fmt.Errorf("encoding a request: %w", err))
	}
	return out.Bytes()[:out.Len()-1]
}

// Body is encoded JSON in pieces, so that old messages are sent without being copied.
type Body [][]byte

var (
	comma     = []byte(",")
	openList  = []byte("[")
	closeList = []byte("]")
	closeTurn = []byte("]}")
)

// Body encodes the object. Values that are already a Body are spliced in as they are.
func (o Object) Body() Body {
	pieces := 2*len(o) + 1
	for _, value := range o {
		encoded, _ := value.(Body)
		pieces += len(encoded)
	}
	body, separator := make(Body, 0, pieces), "{"
	for _, key := range slices.Sorted(maps.Keys(o)) {
		body = append(body, []byte(separator+`"`+key+`":`))
		if encoded, ok := o[key].(Body); ok {
			body = append(body, encoded...)
		} else {
			body = append(body, JSON(o[key]))
		}
		separator = ","
	}
	return append(body, []byte("}"))
}

// Bytes returns the pieces joined.
func (b Body) Bytes() []byte { return bytes.Join(b, nil) }

func (b Body) size() (size int64) {
	for _, piece := range b {
		size += int64(len(piece))
	}
	return size
}

// bodyReader reads a Body without changing it, so that a request can be sent again.
type bodyReader struct {
	piece []byte
	rest  Body
}

func (r *bodyReader) Read(buffer []byte) (n int, _ error) {
	for n < len(buffer) {
		if len(r.piece) == 0 {
			if len(r.rest) == 0 {
				return n, io.EOF
			}
			r.piece, r.rest = r.rest[0], r.rest[1:]
		}
		copied := copy(buffer[n:], r.piece)
		n, r.piece = n+copied, r.piece[copied:]
	}
	return n, nil
}

// Items is a run of encoded list items.
type Items []json.RawMessage

// Add appends a value.
func (i *Items) Add(value any) { *i = append(*i, JSON(value)) }

// List returns the items as a JSON array.
func (i Items) List() Body {
	return append(i.appendTo(append(make(Body, 0, 2*len(i)+2), openList)), closeList)
}

func (i Items) appendTo(body Body) Body {
	for n, item := range i {
		if n > 0 {
			body = append(body, comma)
		}
		body = append(body, item)
	}
	return body
}

// Turn is one message of a format whose messages are lists of blocks.
type Turn struct {
	// Head is the message's JSON up to and including the bracket that opens its blocks.
	Head   []byte
	Blocks Items
	// Closed keeps the next turn from being joined to this one.
	Closed bool
}

// Turns returns the turns as a JSON array, with neighbours of the same role joined.
func Turns(turns []Turn) Body {
	body := append(make(Body, 0, 5*len(turns)+2), openList)
	for n, turn := range turns {
		switch {
		case n == 0:
			body = append(body, turn.Head)
		case bytes.Equal(turn.Head, turns[n-1].Head) && !turns[n-1].Closed:
			body = append(body, comma)
		default:
			body = append(body, closeTurn, comma, turn.Head)
		}
		body = turn.Blocks.appendTo(body)
	}
	if len(turns) > 0 {
		body = append(body, closeTurn)
	}
	return append(body, closeList)
}
