package providers

import (
	"runtime"
	"testing"
	"time"
)

func TestMemoLastsAsLongAsItsMessage(t *testing.T) {
	var memo Memo[string]
	message := UserText("first")
	memo.Get(message, (*Message).Text)
	runtime.GC()
	if got := memo.Get(message, func(*Message) string { return "again" }); got != "first" {
		t.Errorf("got %q, want the first value", got)
	}
	for range 3000 {
		runtime.GC()
		empty := true
		for range memo.values.Range {
			empty = false
		}
		if empty {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Error("the value outlived its message")
}
