package tools

import (
	"bytes"
	"fmt"
	"image"
	_ "image/gif" // These are the formats that models take.
	_ "image/jpeg"
	_ "image/png"
	"net/http"
	"path/filepath"
	"strings"

	_ "golang.org/x/image/webp" // Models take WebP too, which the standard library lacks.

	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/tools/splice"
)

const (
	pdfType = "application/pdf"
	// These are the strictest vendor's limits. One file over them would fail every later request.
	maxImageSide = 8000
	maxPDFBytes  = 10 << 20
)

// MaxImageBytes is the size of the largest image that every vendor takes, which is 5 MiB in base64.
const MaxImageBytes = 5 << 20 / 4 * 3

// Sniff returns data as media if its content, whatever its name, is a whole PNG, JPEG, GIF or WebP
// image of at most 8,000 pixels a side, a whole PDF that is not encrypted, sound or video.
func Sniff(name string, data []byte) (providers.Media, bool) {
	kind := mediaType(data)
	if kind == "" || flaw(kind, data) != "" {
		return providers.Media{}, false
	}
	return providers.Media{MIME: kind, Name: filepath.Base(name), Data: data}, true
}

// mediaType returns the type of media that a file starting with head claims to be, or "".
func mediaType(head []byte) string {
	kind := http.DetectContentType(head)
	if kind == pdfType {
		return kind
	}
	if !splice.IsBinary(head) {
		return "" // Text may well start with "ID3" or "GIF89a".
	}
	has := func(offset int, mark string) bool {
		return bytes.HasPrefix(head[min(offset, len(head)):], []byte(mark))
	}
	switch {
	case kind == "image/png" || kind == "image/jpeg" || kind == "image/gif" || kind == "image/webp":
		return kind
	case kind == "audio/wave":
		return "audio/wav"
	case kind == "application/ogg":
		return "audio/ogg"
	case has(0, "fLaC"):
		return "audio/flac"
	case has(0, "\xff\xfb") || has(0, "\xff\xf3") || has(0, "\xff\xf2"):
		return "audio/mpeg"
	case has(4, "ftypM4A"):
		return "audio/mp4"
	case has(4, "ftypqt"):
		return "video/quicktime"
	case has(4, "ftypiso"):
		return "video/mp4"
	case strings.HasPrefix(kind, "audio/") || strings.HasPrefix(kind, "video/"):
		return kind
	}
	return ""
}

// flaw says why a provider would refuse the file, or returns "".
func flaw(kind string, data []byte) string {
	switch {
	case kind == pdfType && !bytes.Contains(data[max(len(data)-4096, 0):], []byte("%%EOF")):
		return "damaged or cut short"
	case kind == pdfType && bytes.Contains(data, []byte("/Encrypt ")):
		return "encrypted"
	case strings.HasPrefix(kind, "image/"):
		size, _, err := image.DecodeConfig(bytes.NewReader(data))
		if max(size.Width, size.Height) > maxImageSide {
			return fmt.Sprintf("%d by %d pixels, over the limit of %d a side", size.Width, size.Height, maxImageSide)
		}
		if err == nil {
			_, _, err = image.Decode(bytes.NewReader(data))
		}
		if err != nil {
			return "damaged or cut short"
		}
	}
	return ""
}
