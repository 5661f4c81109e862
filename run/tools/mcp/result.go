package mcp

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"reflect"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/internal/fold"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/tools"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/schemas"
)

const (
	// maxTextBytes bounds all the text of a result together, structured content included.
	maxTextBytes = 50_000
	// All the media of a result together fit the strictest vendor's limit for one image.
	maxMediaBytes = 5 << 20 / 4 * 3
	maxMediaCount = 8
)

type wholeKey struct{}

// reader is who takes a result that is not cut.
type reader struct {
	structured *json.RawMessage
	// outside says that it outlasts the session, and so the files in the session's temp folder.
	outside bool
}

// Whole returns a context for a call whose result goes to a script, and not to a model.
// Its text is not cut, and its structured content is put in structured.
func Whole(ctx context.Context, structured *json.RawMessage) context.Context {
	return context.WithValue(ctx, wholeKey{}, reader{structured: structured})
}

// ForCaller is Whole for a result that errand prints, so nothing of it is left in a file.
// If structured is nil, the structured content joins the text unless it repeats it.
func ForCaller(ctx context.Context, structured *json.RawMessage) context.Context {
	return context.WithValue(ctx, wholeKey{}, reader{structured, true})
}

// rendering is a result on its way to becoming a tool's output.
type rendering struct {
	reader
	w      *workspace.Workspace
	output loop.Output
	texts  []string
	// shown holds each text, and each file in base64, so that structured content does not repeat them.
	shown      map[string]bool
	mediaBytes int
}

func render(ctx context.Context, w *workspace.Workspace, result *sdk.CallToolResult) loop.Output {
	r := rendering{w: w, output: loop.Output{Failed: result.IsError}, shown: map[string]bool{}}
	r.reader, _ = ctx.Value(wholeKey{}).(reader)
	for _, content := range result.Content {
		r.add(content)
	}
	if value := result.StructuredContent; value != nil {
		if r.structured != nil {
			*r.structured = r.encode(value)
		}
		if len(r.texts) == 0 || (r.structured == nil && !r.repeats(value)) {
			r.texts = append(r.texts, string(r.encode(r.withoutShown(value))))
		}
	}
	whole := strings.Join(r.texts, "\n")
	w.Masker().Discover(whole)
	r.output.Text = Bound(ctx, w, w.Mask(whole))
	return r.output
}

func (r *rendering) add(content sdk.Content) {
	switch content := content.(type) {
	case *sdk.TextContent:
		r.addText(content.Text)
	case *sdk.ImageContent:
		r.addFile(content.MIMEType, content.Data)
	case *sdk.AudioContent:
		r.addFile(content.MIMEType, content.Data)
	case *sdk.ResourceLink:
		r.addText(strings.TrimSpace(fmt.Sprintf("[resource %s] %s %s", content.URI, content.Name, content.Description)))
	case *sdk.EmbeddedResource:
		if resource := content.Resource; resource != nil && resource.Blob != nil {
			r.addFile(resource.MIMEType, resource.Blob)
		} else if resource != nil {
			r.addText(resource.Text)
		}
	}
}

func (r *rendering) addText(text string) {
	r.texts, r.shown[text] = append(r.texts, text), true
}

// addFile shows the model what it can take, and leaves the rest on disk.
func (r *rendering) addFile(mime string, data []byte) {
	r.shown[base64.StdEncoding.EncodeToString(data)] = true
	why := "too large to show"
	if r.mediaBytes+len(data) <= maxMediaBytes && len(r.output.Media) < maxMediaCount {
		media, ok := tools.Sniff("result", withoutDamagedNotes(data))
		if ok {
			r.output.Media, r.mediaBytes = append(r.output.Media, media), r.mediaBytes+len(data)
			return
		}
		why = "not in a form that can be shown"
	}
	if r.outside {
		r.output.Media = append(r.output.Media, providers.Media{Name: "result", MIME: r.w.Mask(mime), Data: []byte(r.w.Mask(string(data)))})
		return
	}
	r.texts = append(r.texts, fmt.Sprintf("[%d bytes of %.60s, %s. %s]", len(data), mime, why, save(r.w, r.w.Mask(string(data)))))
}

// withoutDamagedNotes drops a PNG's optional chunks whose checksums are wrong, which viewers skip and strict decoders refuse.
// The reference server's own image has one.
func withoutDamagedNotes(data []byte) []byte {
	const signature, framing, optional = "\x89PNG\r\n\x1a\n", 12, 0x20
	rest, isPNG := bytes.CutPrefix(data, []byte(signature))
	if !isPNG {
		return data
	}
	kept := []byte(signature)
	for len(rest) >= framing {
		size := uint64(binary.BigEndian.Uint32(rest)) + framing
		if size > uint64(len(rest)) {
			break
		}
		if rest[4]&optional == 0 || crc32.ChecksumIEEE(rest[4:size-4]) == binary.BigEndian.Uint32(rest[size-4:]) {
			kept = append(kept, rest[:size]...)
		}
		rest = rest[size:]
	}
	return append(kept, rest...)
}

// repeats reports whether structured content is one of the texts, as servers send both. Some wrap it in one key.
func (r *rendering) repeats(structured any) bool {
	forms := []any{structured}
	if object, ok := structured.(map[string]any); ok && len(object) == 1 {
		for _, inner := range object {
			forms = append(forms, inner)
		}
	}
	for _, text := range r.texts {
		parsed, err := schemas.Decode([]byte(text))
		for _, form := range forms {
			if form == any(text) || (err == nil && reflect.DeepEqual(form, parsed)) {
				return true
			}
		}
	}
	return false
}

func (r *rendering) withoutShown(value any) any {
	switch value := value.(type) {
	case string:
		if len(value) > 100 && r.shown[value] {
			return "(given above)"
		}
	case []any:
		for i := range value {
			value[i] = r.withoutShown(value[i])
		}
	case map[string]any:
		for key := range value {
			value[key] = r.withoutShown(value[key])
		}
	}
	return value
}

func (r *rendering) encode(value any) []byte {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it was decoded from JSON
	return r.w.Masker().MaskJSON([]byte(strings.TrimSpace(text.String())))
}

// Bound returns masked text from an outside tool as the model may have it: if it is long, its start and where the whole is.
func Bound(ctx context.Context, w *workspace.Workspace, result string) string {
	if len(result) <= maxTextBytes || ctx.Value(wholeKey{}) != nil {
		return result
	}
	note := fmt.Sprintf("\n[The result was cut: it has %d bytes. %s]", len(result), save(w, result))
	return text.Head(result, maxTextBytes-len(note)) + note
}

// save puts content where tools and commands can read it, and returns a sentence that says where.
func save(w *workspace.Workspace, content string) string {
	path, err := fold.Save(w, content)
	if err != nil {
		return "It could not be saved: " + err.Error()
	}
	return "All of it is in " + path
}
