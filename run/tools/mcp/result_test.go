package mcp

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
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
	got, err := io.ReadAll(&messages{lines: bufio.NewReader(strings.NewReader(noisy))})
	if string(got) != message+"\n"+message+"\n" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAServersMessagesArriveInOrderThroughItsNoise(t *testing.T) {
	message := func(id int, text string) string {
		return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"result":%q}`, id, text)
	}
	output := "\uFEFF" + message(1, strings.Repeat("long ", 100_000)) + "\r\nsent \"jsonrpc\"\n[info] " + message(9, "") +
		"\n[" + message(2, "") + "," + message(3, "") + "]\n" + message(4, "")
	for ending, want := range map[string]string{"": "EOF", "\n" + `{"jsonrpc":"2.0"}`: "invalid request", "\n" + strings.Repeat("x", MaxMessageBytes+1): "over the limit"} {
		_, input := io.Pipe()
		connection, err := (&serverPipes{from: strings.NewReader(output + ending), to: input}).Connect(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for id := range int64(4) {
			if got, err := connection.Read(t.Context()); err != nil || got.(*jsonrpc.Response).ID.Raw() != id+1 {
				t.Fatalf("message %d: %v", id+1, err)
			}
		}
		if _, err := connection.Read(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		connection.Close()
	}
}
