package acp

import (
	"context"
	"errors"
	"os"
	"strings"
	"unicode/utf8"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/errand/errand/run/workspace"
)

// errUseDisk has the gate read the file itself.
var errUseDisk = errors.New("the editor cannot give this file")

// buffers returns the file methods that the client offers. The gate has passed every path that they get.
func (s *session) buffers() (files workspace.Files) {
	offers := s.server.offers.Load().Fs
	if offers.ReadTextFile {
		files.Read = s.readBuffer
	}
	if offers.WriteTextFile {
		files.Write = s.writeBuffer
	}
	return files
}

func (s *session) readBuffer(ctx context.Context, path string) (string, error) {
	if !s.working.Load() { // The client may not even know the session yet.
		return "", errUseDisk
	}
	buffer, err := s.server.conn.ReadTextFile(ctx, sdk.ReadTextFileRequest{SessionId: s.id, Path: s.editorPath(path)})
	if err == nil {
		err = s.server.inbox.unpark(buffer.Meta, &buffer.Content)
	}
	if err != nil {
		return "", clientError(err)
	}
	// A client that takes every file for UTF-8 garbles the others, and an edit would store the damage.
	if strings.ContainsRune(buffer.Content, utf8.RuneError) && !isUTF8(path) {
		return "", errUseDisk
	}
	return buffer.Content, nil
}

func isUTF8(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > MaxFrameBytes {
		return true
	}
	data, _ := os.ReadFile(path)
	return utf8.Valid(data)
}

func (s *session) writeBuffer(ctx context.Context, path, text string) error {
	if !utf8.ValidString(text) { // The protocol cannot carry it.
		return os.WriteFile(path, []byte(text), 0o666)
	}
	_, err := s.server.conn.WriteTextFile(ctx, sdk.WriteTextFileRequest{SessionId: s.id, Path: s.editorPath(path), Content: text})
	return clientError(err)
}
