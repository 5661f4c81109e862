package interpreter

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"github.com/errand/errand/run/internal/lazy"
)

var quotedOrFloat = lazy.Regexp(`"(?:[^"\\]|\\.)*"|[\d.]+e\+\d+|\+inf`)

// represent writes a value as Starlark does, but its floats, at any depth, as Python does.
func represent(value starlark.Value) string {
	text := value.String()
	if !strings.Contains(text, "e+") && !strings.Contains(text, "+inf") {
		return text
	}
	return quotedOrFloat().ReplaceAllStringFunc(text, func(found string) string {
		if number, err := strconv.ParseFloat(found, 64); err == nil {
			return formatFloat(number)
		}
		return found
	})
}

// represented is a value for Starlark's own functions to write.
type represented struct{ starlark.Value }

func (r represented) String() string { return represent(r.Value) }

func forWriting(value starlark.Value) starlark.Value {
	switch value.(type) {
	case starlark.String, starlark.Bytes:
		return value
	}
	return represented{value}
}

// native passes a call on to Starlark's own function.
func (c call) native() (starlark.Value, error) {
	return starlark.Call(c.thread, starlark.Universe[c.name], c.args, c.kwargs)
}

// pythonBuiltins replace Starlark's own, where those differ from Python's.
func pythonBuiltins() map[string]function {
	return map[string]function{
		"repr": toString, "int": toNumber, "float": toNumber, "min": minOrMax, "max": minOrMax,
		"enumerate": func(c call) (starlark.Value, error) {
			var iterable, start starlark.Value = nil, starlark.MakeInt(0)
			if err := c.unpack("iterable", &iterable, "start?", &start); err != nil {
				return nil, err
			}
			c.args, c.kwargs = starlark.Tuple{iterable, start}, nil
			return c.native()
		},
	}
}

func toString(c call) (starlark.Value, error) {
	if c.name == "str" && len(c.args)+len(c.kwargs) > 1 {
		return decode(c)
	}
	if len(c.args) == 1 {
		c.args = starlark.Tuple{forWriting(c.args[0])}
	}
	return c.native()
}

func toNumber(c call) (starlark.Value, error) {
	if len(c.args) > 0 {
		if text, ok := textOf(c.args[0]); ok {
			c.args = append(starlark.Tuple{starlark.String(strings.TrimSpace(text))}, c.args[1:]...)
		}
	}
	return c.native()
}

func textOf(value starlark.Value) (string, bool) {
	if data, ok := value.(starlark.Bytes); ok {
		return string(data), true
	}
	return starlark.AsString(value)
}

// minOrMax adds Python's default argument to Starlark's min and max.
func minOrMax(c call) (starlark.Value, error) {
	at := slices.IndexFunc(c.kwargs, func(pair starlark.Tuple) bool { return pair[0] == starlark.String("default") })
	if at < 0 || len(c.args) != 1 {
		return c.native()
	}
	items, err := call{c.thread, "list", c.args, nil}.native()
	if err != nil || !items.Truth() {
		return c.kwargs[at][1], err
	}
	c.args, c.kwargs = starlark.Tuple{items}, slices.Concat(c.kwargs[:at], c.kwargs[at+1:])
	return c.native()
}

// typeName returns what type() says of the values that the function of this name makes, if it is a type in Python.
func typeName(function string) string {
	switch function {
	case "str":
		return "string"
	case "int", "float", "bool", "bytes", "list", "tuple", "dict", "set", "range":
		return function
	}
	return ""
}

// withTypeNames turns Python's types, alone or in a list or tuple, into what type() returns.
func withTypeNames(value starlark.Value) starlark.Value {
	name := func(item starlark.Value) string {
		if function, ok := item.(starlark.Callable); ok && strings.HasPrefix(function.Type(), "builtin") {
			return typeName(function.Name())
		}
		return ""
	}
	switch value := value.(type) {
	case starlark.Tuple:
		items := slices.Clone(value)
		for i, item := range items {
			if named := name(item); named != "" {
				items[i] = starlark.String(named)
			}
		}
		return items
	case *starlark.List:
		return starlark.NewList(withTypeNames(starlark.Tuple(slices.Collect(value.Elements()))).(starlark.Tuple))
	}
	if named := name(value); named != "" {
		return starlark.String(named)
	}
	return value
}

// stringType is str, whose attributes are the methods of strings, as in map(str.strip, lines).
type stringType struct {
	*starlark.Builtin
	session *session
}

func (stringType) Type() string        { return "builtin_type" }
func (stringType) AttrNames() []string { return starlark.String("").AttrNames() }

func (t stringType) Attr(name string) (starlark.Value, error) {
	if method, err := (extended{starlark.String(""), t.session}).Attr(name); method == nil {
		return nil, err
	}
	return builtin(name, func(c call) (starlark.Value, error) {
		var text starlark.String
		if err := starlark.UnpackPositionalArgs(name, c.args[:min(1, len(c.args))], nil, 1, &text); err != nil {
			return nil, err
		}
		method, _ := extended{text, t.session}.Attr(name) // The name was found above.
		return starlark.Call(c.thread, method, c.args[1:], c.kwargs)
	}), nil
}

// stringMethod calls Starlark's own method of a string, as Python's would be called.
func stringMethod(text starlark.String, c call) (starlark.Value, error) {
	switch c.name {
	case "splitlines":
		return splitLines(string(text), c)
	case "split", "rsplit":
		var separator, most starlark.Value = starlark.None, starlark.MakeInt(-1)
		if err := c.unpack("sep?", &separator, "maxsplit?", &most); err != nil {
			return nil, err
		}
		c.args, c.kwargs = starlark.Tuple{separator, most}, nil
	case "format":
		c = c.converted(forWriting)
	}
	method, _ := text.Attr(c.name) // The caller found it.
	return starlark.Call(c.thread, method, c.args, c.kwargs)
}

func (c call) converted(convert func(starlark.Value) starlark.Value) call {
	c.args, c.kwargs = slices.Clone(c.args), slices.Clone(c.kwargs)
	for i, arg := range c.args {
		c.args[i] = convert(arg)
	}
	for i, pair := range c.kwargs {
		c.kwargs[i] = starlark.Tuple{pair[0], convert(pair[1])}
	}
	return c
}

func splitLines(text string, c call) (starlark.Value, error) {
	var keepEnds starlark.Value = starlark.False
	err := c.unpack("keepends?", &keepEnds)
	var lines []starlark.Value
	start := 0
	for at, r := range text {
		if at < start || (r >= ' ' && r < 0x85) || !strings.ContainsRune("\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029", r) {
			continue
		}
		next := at + len(string(r))
		if strings.HasPrefix(text[at:], "\r\n") {
			next++
		}
		if keepEnds.Truth() {
			at = next
		}
		lines, start = append(lines, starlark.String(text[start:at])), next
	}
	if start < len(text) {
		lines = append(lines, starlark.String(text[start:]))
	}
	return starlark.NewList(lines), err
}

// privateUse is where bytesMethod puts the bytes that a string's method must take for no space, line break or letter.
const privateUse = 0xF700

// bytesMethod calls the string's method of the same name.
func bytesMethod(data starlark.Bytes, c call) (starlark.Value, error) {
	positions := slices.Contains([]string{"find", "rfind", "index", "rindex", "count", "startswith", "endswith"}, c.name)
	widen := func(data string) starlark.Value {
		if positions {
			return starlark.String(data)
		}
		var text strings.Builder
		for _, b := range []byte(data) {
			if b >= 0x80 || (c.name == "splitlines" && b != '\n' && b != '\r' && b < ' ') {
				text.WriteRune(privateUse + rune(b))
			} else {
				text.WriteByte(b)
			}
		}
		return starlark.String(text.String())
	}
	widened := c.converted(func(value starlark.Value) starlark.Value { return eachText(value, widen) })
	result, err := stringMethod(widen(string(data)).(starlark.String), widened)
	return eachText(result, func(text string) starlark.Value {
		narrow := make([]byte, 0, len(text))
		for _, r := range text {
			narrow = append(narrow, byte(r))
		}
		return starlark.Bytes(narrow)
	}), err
}

// eachText converts a string or bytes, or those in a list or tuple.
func eachText(value starlark.Value, convert func(string) starlark.Value) starlark.Value {
	var items []starlark.Value
	switch value := value.(type) {
	case starlark.Tuple:
		items = slices.Clone(value)
	case *starlark.List:
		items = slices.Collect(value.Elements())
	default:
		if text, ok := textOf(value); ok {
			return convert(text)
		}
		return value
	}
	for i, item := range items {
		if text, ok := textOf(item); ok {
			items[i] = convert(text)
		}
	}
	if value.Type() == "list" {
		return starlark.NewList(items)
	}
	return starlark.Tuple(items)
}

// slicer is the target of items[low:high] = values, which is rewritten as $slice(items)[low, high] = values.
type slicer struct {
	starlark.Value
	session *session
}

func (slicer) Get(starlark.Value) (starlark.Value, bool, error) { return nil, false, nil }

func (s slicer) SetKey(bounds, values starlark.Value) error {
	if s.Type() != "list" {
		return errors.New("only a list's slice can be assigned to, not a " + s.Type() + "'s")
	}
	method, err := extended{s.Value.(*starlark.List), s.session}.Attr("set_slice")
	if err == nil {
		_, err = starlark.Call(s.session.thread(), method, starlark.Tuple{bounds, values}, nil)
	}
	return err
}
