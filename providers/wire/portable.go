package wire

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/errand/errand/providers"
)

// Empty stands in for a message or result with nothing in it, which vendors refuse.
const Empty = "(empty)"

const (
	maxToolName = 64
	madeUpID    = "auto_"
)

// Blank reports whether text holds only white space.
func Blank(text string) bool { return strings.TrimSpace(text) == "" }

func safeRune(r rune) rune {
	if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
		return r
	}
	return '_'
}

// Digest returns nine letters and digits that stand for text.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base32.StdEncoding.EncodeToString(sum[:10])[:9]
}

// ToolName returns name if every vendor takes it, else a stand-in that they do.
func ToolName(name string) string {
	safe := strings.Map(safeRune, name)
	if safe == "" || safe[0] <= '9' { // a digit or a dash
		safe = "_" + safe
	}
	if safe == name && len(name) <= maxToolName {
		return name
	}
	suffix := "_" + Digest(name)
	return safe[:min(len(safe), maxToolName-len(suffix))] + suffix
}

// CallID returns id if it is at most limit letters, digits, dashes and underscores, else its digest.
func CallID(id string, limit int) string {
	if id != "" && len(id) <= limit && strings.Map(safeRune, id) == id {
		return id
	}
	return Digest(id)
}

// NewCallID makes up an id for a call that came without a usable one.
func NewCallID() string { return madeUpID + rand.Text()[:12] }

// MadeUp reports whether id came from NewCallID.
func MadeUp(id string) bool { return strings.HasPrefix(id, madeUpID) }

func isObject(text string) bool {
	return strings.HasPrefix(strings.TrimSpace(text), "{") && json.Valid([]byte(text))
}

// Arguments returns a call's arguments as history. Servers parse them, so broken ones become {}.
func Arguments(call providers.Part) string {
	if isObject(call.Arguments) {
		return call.Arguments
	}
	return "{}"
}

// IsImage reports whether media is in one of the image formats that every vendor with vision takes.
func IsImage(media providers.Media) bool {
	switch media.MIME {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		return true
	}
	return false
}

// IsPDF reports whether media is a PDF.
func IsPDF(media providers.Media) bool { return media.MIME == "application/pdf" }

// DataURL returns media as a data: URL.
func DataURL(media providers.Media) string {
	return "data:" + media.MIME + ";base64," + base64.StdEncoding.EncodeToString(media.Data)
}

// Unreadable tells a model about media that it cannot be given.
func Unreadable(media providers.Media) string {
	return fmt.Sprintf("[%s (%s, %d bytes) was left out: this model cannot take it]",
		cmp.Or(media.Name, "a file"), media.MIME, len(media.Data))
}

// Content splits a user's part into its text and its encoded media. Media for which encode
// returns nil is named in the text. A result's text is never blank unless it has media.
func (c *Config) Content(part providers.Part, encode func(providers.Media) Object) (text string, media []Object) {
	text = part.Text
	for _, item := range part.Media {
		var encoded Object
		if !c.TextOnly() {
			encoded = encode(item)
		}
		if encoded == nil {
			text = strings.TrimLeft(text+"\n"+Unreadable(item), "\n")
			continue
		}
		media = append(media, encoded)
	}
	switch {
	case !Blank(text):
		return text, media
	case part.Kind == providers.Result && len(media) == 0:
		return Empty, nil
	}
	return "", media
}

// Native returns the fields that a wire stored on a part, or nothing for another model's part.
func (c *Config) Native(message *providers.Message, part providers.Part) Object {
	var fields map[string]json.RawMessage
	object := Object{}
	if c.Wrote(message) && json.Unmarshal(part.Native, &fields) == nil {
		for key, value := range fields {
			object[key] = value
		}
	}
	return object
}
