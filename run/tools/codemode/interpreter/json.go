package interpreter

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf16"

	starlarkjson "go.starlark.net/lib/json"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

const maxJSONDepth = 1000

func fromJSON(thread *starlark.Thread, text []byte) (starlark.Value, error) {
	return starlark.Call(thread, starlarkjson.Module.Members["decode"], starlark.Tuple{starlark.String(cmp.Or(string(text), "null"))}, nil)
}

func toJSON(thread *starlark.Thread, value starlark.Value) ([]byte, error) {
	e := encoder{thread: thread, comma: ",", colon: ":", strict: true}
	err := e.encode(value, 0)
	return e.text, err
}

func loads(c call) (starlark.Value, error) {
	var text content
	if err := c.unpack("s", &text); err != nil {
		return nil, err
	}
	return fromJSON(c.thread, []byte(strings.TrimPrefix(string(text), "\uFEFF")))
}

func load(c call) (starlark.Value, error) {
	var from *file
	if err := c.unpack("fp", &from); err != nil {
		return nil, err
	}
	return loads(call{c.thread, c.name, starlark.Tuple{from.take(len(from.text) - from.offset)}, nil})
}

func dump(c call) (starlark.Value, error) {
	var into *file
	var value starlark.Value
	if err := starlark.UnpackPositionalArgs(c.name, c.args, nil, 2, &value, &into); err != nil {
		return nil, err
	}
	text, err := dumps(call{c.thread, c.name, c.args[:1], c.kwargs})
	if err == nil {
		_, err = starlark.Call(c.thread, into.method(c.name, false, into.write), starlark.Tuple{text}, nil)
	}
	return starlark.None, err
}

func dumps(c call) (starlark.Value, error) {
	e := encoder{thread: c.thread, comma: ", ", colon: ": ", ascii: true}
	var value, indent starlark.Value
	var separators starlark.Indexable
	err := c.unpack("obj", &value, "indent??", &indent, "separators??", &separators,
		"sort_keys?", &e.sorted, "ensure_ascii?", &e.ascii, "default??", &e.fallback)
	if err != nil {
		return nil, err
	}
	if indent != nil {
		e.comma, e.newline = ",", "\n"
		e.indent, _ = starlark.AsString(indent)
		if indent.Type() == "int" {
			width, _ := starlark.AsInt32(indent)
			e.indent = strings.Repeat(" ", max(width, 0))
		}
	}
	if separators != nil && separators.Len() == 2 {
		e.comma, _ = starlark.AsString(separators.Index(0))
		e.colon, _ = starlark.AsString(separators.Index(1))
	}
	err = e.encode(value, 0)
	return starlark.String(e.text), err
}

// encoder writes JSON as Python does. Starlark's own sorts keys and has no options.
type encoder struct {
	thread                        *starlark.Thread
	comma, colon, newline, indent string
	// strict refuses NaN and Infinity.
	sorted, ascii, strict bool
	fallback              starlark.Callable
	text                  []byte
}

func (e *encoder) write(text string) { e.text = append(e.text, text...) }

func (e *encoder) encode(value starlark.Value, depth int) error {
	if depth > maxJSONDepth {
		return errors.New("the value holds itself, or is nested too deeply for JSON")
	}
	switch value := value.(type) {
	case starlark.NoneType:
		e.write("null")
	case starlark.Bool, starlark.Int:
		e.write(strings.ToLower(value.String()))
	case starlark.Float:
		if e.strict && (math.IsNaN(float64(value)) || math.IsInf(float64(value), 0)) {
			return fmt.Errorf("JSON has no %v", value)
		}
		e.write(strings.Replace(strings.Replace(formatFloat(float64(value)), "nan", "NaN", 1), "inf", "Infinity", 1))
	case starlark.String:
		e.quote(string(value))
	case starlark.IterableMapping:
		return e.object(value.Items(), depth)
	case *starlark.List, starlark.Tuple, *namedTuple:
		list := value.(starlark.Indexable)
		return e.sequence("[", "]", list.Len(), depth, func(i int) error { return e.encode(list.Index(i), depth+1) })
	default:
		if e.fallback == nil {
			return fmt.Errorf("a value of type %s is not JSON serializable", value.Type())
		}
		other, err := starlark.Call(e.thread, e.fallback, starlark.Tuple{value}, nil)
		if err != nil {
			return err
		}
		return e.encode(other, depth+1)
	}
	return nil
}

func (e *encoder) object(items []starlark.Tuple, depth int) (err error) {
	if e.sorted {
		slices.SortFunc(items, func(a, b starlark.Tuple) int {
			less, failure := starlark.Compare(syntax.LT, a[0], b[0])
			err = cmp.Or(err, failure)
			if less {
				return -1
			}
			return 1
		})
	}
	return cmp.Or(err, e.sequence("{", "}", len(items), depth, func(i int) error {
		switch key := items[i][0].(type) {
		case starlark.String:
			e.quote(string(key))
		case starlark.Int, starlark.Float, starlark.Bool, starlark.NoneType:
			text, _ := toJSON(e.thread, key)
			e.quote(string(text))
		default:
			return fmt.Errorf("a key of type %s is not JSON serializable", key.Type())
		}
		e.write(e.colon)
		return e.encode(items[i][1], depth+1)
	}))
}

func (e *encoder) sequence(opening, closing string, count, depth int, item func(int) error) error {
	e.write(opening)
	for i := range count {
		if i > 0 {
			e.write(e.comma)
		}
		e.write(e.newline + strings.Repeat(e.indent, depth+1))
		if err := item(i); err != nil {
			return err
		}
	}
	if count > 0 {
		e.write(e.newline + strings.Repeat(e.indent, depth))
	}
	e.write(closing)
	return nil
}

func (e *encoder) quote(text string) {
	e.write(`"`)
	for _, r := range text {
		if i := strings.IndexRune("\"\\\n\r\t\b\f", r); i >= 0 {
			e.text = append(e.text, '\\', `"\nrtbf`[i])
		} else if r < ' ' || (e.ascii && r > '~') {
			for _, unit := range utf16.AppendRune(nil, r) {
				e.text = fmt.Appendf(e.text, `\u%04x`, unit)
			}
		} else {
			e.write(string(r))
		}
	}
	e.write(`"`)
}
