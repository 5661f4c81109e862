package acp

import (
	"encoding/base64"
	"net/url"
	"path/filepath"
	"strings"
	"unicode"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/attempt"
	"github.com/errand/errand/schemas"
)

// taskOf makes a task of a prompt's blocks. A file is named where the user mentioned it, and its content, if given, follows the text.
func (f folder) taskOf(blocks []sdk.ContentBlock) (task run.Task, err error) {
	var text strings.Builder
	for i, block := range blocks {
		words, given, err := f.read(block)
		if err != nil {
			return task, badRequest("block %d of the prompt cannot be used: %v", i+1, err)
		}
		if given != nil {
			task.Given = append(task.Given, *given)
		}
		if before := text.String(); before != "" && words != "" && !isSpace(before[len(before)-1]) && !isSpace(words[0]) {
			if block.Text != nil && blocks[i-1].Text != nil {
				text.WriteString("\n\n")
			} else {
				text.WriteString(" ")
			}
		}
		text.WriteString(words)
	}
	task.Prompt = text.String()
	if strings.TrimSpace(task.Prompt) == "" && task.Given == nil {
		return task, badRequest("the prompt is empty")
	}
	return task, nil
}

func isSpace(b byte) bool { return b <= unicode.MaxASCII && unicode.IsSpace(rune(b)) }

// read returns what a block adds to the prompt's text, and what it brings with it.
func (f folder) read(block sdk.ContentBlock) (words string, given *schemas.Given, err error) {
	switch {
	case block.Text != nil:
		return block.Text.Text, nil, nil
	case block.ResourceLink != nil: // The model reads it if it needs to, through the gate.
		return "@" + f.nameOf(block.ResourceLink.Uri), nil, nil
	case block.Image != nil:
		given, err = attachment("image", block.Image.MimeType, block.Image.Data)
		return "", given, err
	case block.Audio != nil:
		given, err = attachment("audio", block.Audio.MimeType, block.Audio.Data)
		return "", given, err
	case block.Resource.Resource.TextResourceContents != nil:
		file := block.Resource.Resource.TextResourceContents
		given = &schemas.Given{Name: f.nameOf(file.Uri), Data: []byte(file.Text)}
		return "@" + given.Name, given, nil
	}
	blob, mime := block.Resource.Resource.BlobResourceContents, ""
	if blob.MimeType != nil {
		mime = *blob.MimeType
	}
	given, err = attachment(f.nameOf(blob.Uri), mime, blob.Blob)
	return "@" + f.nameOf(blob.Uri), given, err
}

// attachment judges content by its bytes, since a broken image would have the provider refuse every later request.
func attachment(name, mime, encoded string) (*schemas.Given, error) {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, err
	}
	given, err := attempt.Attachment(name, data)
	switch {
	case given.MIME != "":
	case strings.HasPrefix(mime, "audio/") && len(data) > 0: // Many formats have no mark to tell them by.
		return &schemas.Given{Name: name, MIME: mime, Data: data}, nil
	case strings.HasPrefix(mime, "image/") && mime != "image/svg+xml":
		err = schemas.Setup("bad_input", "it is not a whole PNG, JPEG, GIF or WebP image")
	}
	return &given, err
}

// nameOf returns a file URI as a path, with the lines that it selects. Any other stays as it is.
func (f folder) nameOf(uri string) string {
	parsed, err := url.Parse(uri)
	if err != nil || parsed.Scheme != "file" || (parsed.Host != "" && parsed.Host != "localhost") {
		return uri
	}
	path := filepath.FromSlash(parsed.Path)
	if len(path) > 0 && filepath.VolumeName(path[1:]) != "" { // A Windows path comes as file:///C:/.
		path = path[1:]
	}
	if parsed.Fragment != "" {
		return f.shortPath(path) + "#" + parsed.Fragment
	}
	return f.shortPath(path)
}
