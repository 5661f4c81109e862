package gocache

import (
	"bytes"
	"io"
	"os"
	"strings"
	"testing"
	"time"
)

func TestOnlyOldEntriesAreTrimmed(t *testing.T) {
	dir, r := t.TempDir(), request{ActionID: bytes.Repeat([]byte{1}, idBytes), OutputID: bytes.Repeat([]byte{2}, idBytes)}
	if _, err := put(dir, r, []byte("built")); err != nil {
		t.Fatal(err)
	}
	trim(dir, time.Now().AddDate(0, 0, 4))
	if content, _ := os.ReadFile(get(dir, r.ActionID).DiskPath); string(content) != "built" {
		t.Fatalf("after four days the entry holds %q", content)
	}
	if trim(dir, time.Now().AddDate(0, 0, 6)); !get(dir, r.ActionID).Miss {
		t.Fatal("the entry is there after six days")
	}
}

// FuzzServe checks that no request writes to the user's cache.
func FuzzServe(f *testing.F) {
	id := `"` + strings.Repeat("A", 43) + `="`
	f.Add(`{"ID":1,"Command":"put","ActionID":` + id + `,"OutputID":` + id + `,"BodySize":1}` + "\n\n\"YQ==\"\n" + `{"Command":"get","ActionID":` + id + "}\n" + `{"Command":"close"}` + "\n")
	f.Add(`{"Command":"get"}` + "\n")
	f.Fuzz(func(t *testing.T, requests string) {
		users := t.TempDir()
		_ = Serve(strings.NewReader(requests), io.Discard, t.TempDir(), users)
		if entries, _ := os.ReadDir(users); len(entries) > 0 {
			t.Fatal(entries)
		}
	})
}
