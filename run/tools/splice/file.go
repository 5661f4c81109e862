// Package splice changes part of a text file and leaves every other byte as it was.
package splice

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	markUTF8    = "\xef\xbb\xbf"
	markUTF16LE = "\xff\xfe"
	markUTF16BE = "\xfe\xff"
	probeBytes  = 8000 // as in git
)

// File is a text file's content, and how it is saved.
type File struct {
	// Text has no byte-order mark. Line endings and bytes that are not UTF-8 are as in the file.
	Text string
	mark string
}

func markOf(data []byte) string {
	for _, mark := range [...]string{markUTF8, markUTF16LE, markUTF16BE} {
		if bytes.HasPrefix(data, []byte(mark)) {
			return mark
		}
	}
	return ""
}

// HasMark reports whether data starts with a byte-order mark.
func HasMark(data []byte) bool { return markOf(data) != "" }

// IsBinary reports whether a file that starts with head is not text: it has a NUL, or
// it is not UTF-8 and has more control characters than a text in any other encoding would.
func IsBinary(head []byte) bool {
	head = head[:min(len(head), probeBytes)]
	if mark := markOf(head); mark == markUTF16LE || mark == markUTF16BE {
		return bytes.Contains(head, []byte{0, 0, 0})
	}
	if hasNUL := bytes.IndexByte(head, 0) >= 0; hasNUL || utf8.Valid(head) {
		return hasNUL
	}
	controls := 0
	for _, c := range head {
		if c < ' ' && (c < '\b' || c > '\r') && c != '\x1b' {
			controls++
		}
	}
	return controls > 1+len(head)/50
}

// NewReader returns the text of source, decoded as its byte-order mark says.
func NewReader(source io.Reader) io.Reader {
	return transform.NewReader(source, utf.BOMOverride(transform.Nop))
}

// Text is NewReader for a whole file.
func Text(data []byte) []byte {
	if HasMark(data) {
		data, _ = io.ReadAll(NewReader(bytes.NewReader(data))) // What cannot be decoded becomes U+FFFD.
	}
	return data
}

// Decode reads a file's bytes. It fails unless Encode would give the same bytes back.
func Decode(data []byte) (File, error) {
	if IsBinary(data) {
		return File{}, errors.New("it is a binary file")
	}
	file := File{mark: markOf(data)}
	text, err := file.encoding().NewDecoder().Bytes(data[len(file.mark):])
	file.Text = string(text)
	if err != nil || !bytes.Equal(file.Encode(file.Text), data) {
		return File{}, errors.New("it is damaged UTF-16, which an edit would damage further")
	}
	return file, nil
}

// Encode returns the bytes of a file that holds text and is saved like f.
func (f File) Encode(text string) []byte {
	encoded, _ := f.encoding().NewEncoder().String(text) // These encodings take any text.
	return append([]byte(f.mark), encoded...)
}

func (f File) encoding() encoding.Encoding {
	switch f.mark {
	case markUTF16LE:
		return utf.UTF16(utf.LittleEndian, utf.IgnoreBOM)
	case markUTF16BE:
		return utf.UTF16(utf.BigEndian, utf.IgnoreBOM)
	}
	return encoding.Nop
}

// Rewrite returns content as the file's new text. The model sees no line endings and no invalid
// bytes, so the lines that it repeats keep theirs and new lines follow the file's habit.
func (f File) Rewrite(content string) (string, error) {
	if f.mark != "" {
		content = strings.TrimPrefix(content, markUTF8)
	}
	shown := fold(f.Text, false).text
	if shown == f.Text || strings.Contains(content, "\r\n") && utf8.ValidString(f.Text) {
		return content, nil
	}
	merger, ending := merger{}, "\n"
	if strings.Contains(content, "\uFFFD") { // Otherwise no invalid byte stays, and the file becomes UTF-8.
		merger = f.merger()
	}
	if 2*strings.Count(f.Text, "\r\n") > strings.Count(f.Text, "\n") {
		ending = "\r\n"
	}
	return merger.merge(f.Text, shown, unix(content), ending, nil)
}

// endingAt returns the ending of the line that holds offset, or of the one before if it has none.
func (f File) endingAt(offset int) string {
	end := offset + strings.IndexByte(f.Text[offset:], '\n')
	if end < offset {
		end = strings.LastIndexByte(f.Text, '\n')
	}
	if end > 0 && f.Text[end-1] == '\r' {
		return "\r\n"
	}
	return "\n"
}

// merger notes what may not be added to the file: nothing, unless it has bytes that are not UTF-8.
func (f File) merger() merger {
	if utf8.ValidString(f.Text) {
		return merger{}
	}
	if strings.ContainsFunc(f.Text, func(r rune) bool { return r > unicode.MaxASCII && r != utf8.RuneError }) {
		return merger{func(r rune) bool { return r == utf8.RuneError }} // UTF-8 with stray bytes
	}
	return merger{func(r rune) bool { return r > unicode.MaxASCII }}
}

func unix(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }
