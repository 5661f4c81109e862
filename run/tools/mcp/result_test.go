package mcp

import (
	"bufio"
	"bytes"
	"io"
	"strings"
	"testing"
)

func FuzzWithoutDamagedNotes(f *testing.F) {
	f.Add([]byte("\x89PNG\r\n\x1a\n\x00\x00\x00\x01iCCPxjunk\xff\xff\xff\xffIDATjunk"))
	f.Fuzz(func(t *testing.T, data []byte) {
		once := withoutDamagedNotes(data)
		if len(once) > len(data) || !bytes.Equal(once, withoutDamagedNotes(once)) {
			t.Errorf("%q became %q", data, once)
		}
	})
}

func TestOnlyMessagesPassStdio(t *testing.T) {
	const message = `{"jsonrpc":"2.0","method":"ping"}`
	noisy := "\uFEFF" + message + "\r\n\nready\n{\"level\":1}\nsent \"jsonrpc\"\n[info] " + message + "\n" + message
	got, err := io.ReadAll(&messages{lines: bufio.NewScanner(strings.NewReader(noisy))})
	if string(got) != message+"\n"+message+"\n" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
