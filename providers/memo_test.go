package providers

import (
	"runtime"
	"testing"
	"weak"
)

func TestMemoLastsAsLongAsItsMessage(t *testing.T) {
	var memo Memo[string]
	message := UserText("first")
	memo.Get(message, (*Message).Text)
	runtime.GC()
	if got := memo.Get(message, func(*Message) string { return "again" }); got != "first" {
		t.Errorf("got %q, want the first value", got)
	}
	// The entry's removal is up to the collector, but the memo must not keep the message alive.
	pointer := weak.Make(message)
	runtime.GC()
	if pointer.Value() != nil {
		t.Error("the memo keeps its message alive")
	}
	runtime.KeepAlive(&memo)
}
