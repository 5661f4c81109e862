package interpreter

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.starlark.net/starlark"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// codec is one of Python's encodings, with its way of handling errors.
type codec struct{ name, errors string }

func (c codec) key() string {
	return strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(cmp.Or(c.name, "utf8")))
}

// withoutMark returns the codec for all text after the first, which alone has a byte-order mark.
func (c codec) withoutMark() codec {
	switch c.key() {
	case "utf8sig":
		c.name = "utf8"
	case "utf16":
		c.name = "utf16le"
	}
	return c
}

// lookUp returns the last character of an encoding of single bytes, or a UTF-16, or neither for UTF-8.
func (c codec) lookUp() (last rune, wide encoding.Encoding, err error) {
	switch c.key() {
	case "utf8", "utf8sig":
	case "ascii", "usascii":
		last = 0x7f
	case "latin1", "iso88591":
		last = 0xff
	case "utf16":
		wide = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case "utf16le":
		wide = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case "utf16be":
		wide = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	default:
		err = fmt.Errorf("unknown encoding %q; there are utf-8, utf-8-sig, utf-16, ascii and latin-1", c.name)
	}
	return last, wide, err
}

func (c codec) decode(data string) (string, error) {
	last, wide, err := c.lookUp()
	switch {
	case err != nil:
		return "", err
	case wide != nil:
		return wide.NewDecoder().String(data)
	case c.key() == "utf8sig":
		data = strings.TrimPrefix(data, "\uFEFF")
	}
	if last == 0 && utf8.ValidString(data) {
		return data, nil
	}
	var text strings.Builder
	for i := 0; i < len(data); {
		r, width, valid := rune(data[i]), 1, rune(data[i]) <= last
		if last == 0 {
			r, width = utf8.DecodeRuneInString(data[i:])
			valid = r != utf8.RuneError || width > 1
		}
		switch {
		case valid:
			text.WriteRune(r)
		case c.errors == "replace":
			text.WriteRune(utf8.RuneError)
		case c.errors != "ignore":
			return "", fmt.Errorf(`%s cannot decode byte %#x in position %d; give another encoding, or errors="replace"`,
				cmp.Or(c.name, "utf-8"), data[i], i)
		}
		i += width
	}
	return text.String(), nil
}

func (c codec) encode(text string) (string, error) {
	last, wide, err := c.lookUp()
	switch {
	case wide != nil:
		return wide.NewEncoder().String(text)
	case c.key() == "utf8sig":
		return "\uFEFF" + text, nil
	case last == 0:
		return text, err
	}
	var data []byte
	for _, r := range text {
		switch {
		case r <= last:
			data = append(data, byte(r))
		case c.errors == "replace":
			data = append(data, '?')
		case c.errors != "ignore":
			return "", fmt.Errorf("%s cannot encode %q", c.name, r)
		}
	}
	return string(data), nil
}

func transcode(c call, convert func(codec, string) (string, error)) (string, error) {
	var given content
	var codec codec
	if err := c.unpack("value", &given, "encoding??", &codec.name, "errors??", &codec.errors); err != nil {
		return "", err
	}
	return convert(codec, string(given))
}

func encode(c call) (starlark.Value, error) {
	data, err := transcode(c, codec.encode)
	return starlark.Bytes(data), err
}

func decode(c call) (starlark.Value, error) {
	text, err := transcode(c, codec.decode)
	return starlark.String(text), err
}

// interpolate is Python's format % values. Starlark's own has no widths or precisions.
func interpolate(format string, values starlark.Value) (starlark.Value, error) {
	args, isTuple := values.(starlark.Tuple)
	if !isTuple {
		args = starlark.Tuple{values}
	}
	mapping, _ := values.(starlark.Mapping)
	var text strings.Builder
	for {
		plain, rest, found := strings.Cut(format, "%")
		if text.WriteString(plain); !found {
			break
		}
		var value starlark.Value
		if key, after, closed := strings.Cut(rest, ")"); strings.HasPrefix(rest, "(") && closed && mapping != nil {
			value, found, _ = mapping.Get(starlark.String(key[1:]))
			if !found {
				return nil, fmt.Errorf("key %q not in dict", key[1:])
			}
			rest = after
		}
		at := len(rest) - len(strings.TrimLeft(rest, "-+ #.0123456789"))
		if at == len(rest) {
			return nil, errors.New("incomplete format")
		}
		format = rest[at+1:]
		if rest[at] == '%' {
			text.WriteByte('%')
			continue
		}
		if value == nil && len(args) == 0 {
			return nil, errors.New("not enough arguments for format string")
		} else if value == nil {
			value, args = args[0], args[1:]
		}
		piece, err := formatValue("%"+rest[:at], rest[at], value)
		if err != nil {
			return nil, err
		}
		text.WriteString(piece)
	}
	if len(args) > 0 && mapping == nil {
		return nil, errors.New("too many arguments for format string")
	}
	return starlark.String(text.String()), nil
}

func formatValue(flags string, verb byte, value starlark.Value) (string, error) {
	switch verb {
	case 's', 'r', 'c':
		text, isString := starlark.AsString(value)
		if code, err := starlark.AsInt32(value); verb == 'c' && err == nil {
			text = string(rune(code))
		} else if !isString || verb == 'r' {
			text = represent(value)
		}
		return fmt.Sprintf(flags+"s", text), nil
	case 'd', 'i', 'x', 'X', 'o', 'b':
		number, err := starlark.NumberToInt(value)
		if err != nil {
			return "", fmt.Errorf("%%%c format: %w", verb, err)
		}
		return fmt.Sprintf(flags+strings.Replace(string(verb), "i", "d", 1), number.BigInt()), nil
	case 'f', 'F', 'e', 'E', 'g', 'G':
		number, ok := starlark.AsFloat(value)
		if !ok {
			return "", fmt.Errorf("%%%c format needs a number, not %s", verb, value.Type())
		}
		if !strings.Contains(flags, ".") {
			flags += ".6"
		}
		return fmt.Sprintf(flags+string(verb), number), nil
	}
	return "", fmt.Errorf("unknown conversion %%%c", verb)
}

// formatFloat writes a number as Python does.
func formatFloat(number float64) string {
	if size := math.Abs(number); size != 0 && !(size >= 1e-4 && size < 1e16) {
		return strings.TrimPrefix(strings.ToLower(strconv.FormatFloat(number, 'e', -1, 64)), "+")
	}
	text := strconv.FormatFloat(number, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}
