package acp

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// Whatever the client writes, the SDK gets nothing or one line that it can read.
func FuzzAdmit(f *testing.F) {
	for _, seed := range []string{`{"id":1,"method":"session/list"}`, `{"id":1,"result":{"content":"a`, `{"id":null,"error":{}}`, `[1]`, `{"id":[`, "\uFEFF{}"} {
		f.Add([]byte(seed), true)
		f.Add([]byte(seed), false)
	}
	f.Fuzz(func(t *testing.T, line []byte, whole bool) {
		b := inbox{out: newOutbox(io.Discard, func(*exchange) {}, func(exchange) {})}
		defer b.out.abandon()
		passed := b.admit(bytes.ReplaceAll(line, []byte("\n"), nil), whole)
		if passed != nil && (json.Unmarshal(passed, &frame{}) != nil || bytes.IndexByte(passed, '\n') != len(passed)-1) {
			t.Errorf("%q became %q", line, passed)
		}
	})
}

func TestResponseOverTheLimitFailsItsRequest(t *testing.T) {
	var b inbox
	var passed frame
	if err := json.Unmarshal(b.admit([]byte(`{"jsonrpc":"2.0","id":7,"result":{"content":"aaa`), false), &passed); err != nil {
		t.Fatal(err)
	}
	if string(*passed.ID) != "7" || passed.Error == nil {
		t.Errorf("the SDK got %s", passed.line())
	}
}

func TestDifferingKeepsEveryChange(t *testing.T) {
	text := rapid.StringOf(rapid.RuneFrom([]rune("aé\n")))
	rapid.Check(t, func(t *rapid.T) {
		head, tail := text.Draw(t, "head"), text.Draw(t, "tail")
		before, after := head+text.Draw(t, "old")+tail, head+text.Draw(t, "new")+tail
		old, fresh := differing(before, after)
		for at := range len(before) - len(old) + 1 {
			if (at == 0 || before[at-1] == '\n') && strings.HasPrefix(before[at:], old) && before[:at]+fresh+before[at+len(old):] == after {
				return
			}
		}
		t.Fatalf("%q to %q is not a change of %q to %q", before, after, old, fresh)
	})
}

func TestRepeatedCallIDsAreToldApart(t *testing.T) {
	v := newView(nil, "", folder{})
	first, second := &toolCall{}, &toolCall{}
	v.register("call_0", first)
	v.register("call_0", second)
	if first.id != "call_0" || second.id == first.id || v.openCall("call_0") != second {
		t.Errorf("the ids are %q and %q", first.id, second.id)
	}
}
