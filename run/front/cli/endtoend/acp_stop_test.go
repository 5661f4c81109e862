//go:build unix

package endtoend

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/errand/errand/providers/scripted"
)

// sleeper has the model start a command that holds a pipe open. awake waits for it to start, and gone for it to end.
func sleeper(t *testing.T) (d *desk, awake, gone func()) {
	d = newDesk(t, scripted.Calling("bash", rpc{"command": "(echo up; sleep 600) > pipe"}))
	path := filepath.Join(d.dir, "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	pipe, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { pipe.Close() })
	await := func(what string, happened func(int, error) bool) func() {
		return func() {
			deadline := time.Now().Add(editorPatience)
			_ = pipe.SetReadDeadline(deadline) // where pipes take none, the read does not block
			for !happened(pipe.Read(make([]byte, 16))) {
				if time.Sleep(5 * time.Millisecond); time.Now().After(deadline) {
					t.Fatal("the command never " + what)
				}
			}
		}
	}
	return d, await("started", func(n int, _ error) bool { return n > 0 }), await("ended", func(_ int, err error) bool { return errors.Is(err, io.EOF) })
}

func TestEditorCancelsAStream(t *testing.T) {
	t.Parallel()
	d := newDesk(t, scripted.Calling("glob", rpc{"pattern": "*"}), scripted.Reply{Text: "Half a thought ", Stall: true})
	e, id := d.open()
	prompt := e.begin(id, "Go")
	e.update("agent_message_chunk") // before the reply has ended
	e.cancel(id)
	e.cancel(id)
	// The provider had counted one token of the cancelled reply.
	d.is(e.reply(prompt), "result.stopReason", "cancelled", "result.usage.outputTokens", "21")
	d.is(rpc{"said": e.say(id, "Again")}, "said", "All done.")
}

func TestEditorCancelsACommand(t *testing.T) {
	t.Parallel()
	d, awake, gone := sleeper(t)
	e, id := d.open("--permissions", "workspace")
	prompt := e.begin(id, "Go")
	awake()
	e.cancel(id)
	d.is(e.reply(prompt), "result.stopReason", "cancelled")
	d.is(e.updates("tool_call_update")[0], "status", "failed")
	gone()
	e.say(id, "Again")
}

func TestEditorCancelsAQuestion(t *testing.T) {
	t.Parallel()
	write := scripted.Calling("write", rpc{"path": "a", "content": "a"})
	d := newDesk(t, write, write)
	e, id := d.open()
	prompt := e.begin(id, "Go")
	question := e.until("method", "session/request_permission")
	e.cancel(id)
	d.is(e.reply(prompt), "result.stopReason", "cancelled")
	e.write(rpc{"id": question["id"], "result": rpc{"outcome": rpc{"outcome": "selected", "optionId": "allow_always"}}}) // too late

	e.answer = func(rpc) any { return rpc{"outcome": rpc{"outcome": "cancelled"}} }
	d.is(e.prompt(id, "Again"), "result.stopReason", "cancelled")
	if d.read("a") != "" || len(d.model.Requests()) != 2 {
		t.Error("the run went on")
	}
	e.say(id, "Once more")
}

func TestEditorCancelsAtOnce(t *testing.T) {
	t.Parallel()
	d := newDeskWith(t, scripted.StartWith(func(request *scripted.Request) scripted.Reply {
		return scripted.Reply{Text: "Here it is. ", Stall: !strings.HasSuffix(request.Text(), "Answer")}
	}, scripted.Options{Forget: true})) // or it would refuse the requests that are cut off halfway
	e, id := d.open()
	for range 30 {
		prompt := e.begin(id, "Stall")
		e.cancel(id)
		d.is(e.reply(prompt), "result.stopReason", "cancelled")
		e.cancel(id) // it is not for the next prompt
		e.say(id, "Answer")
	}
	first, second := e.begin(id, "Stall"), e.begin(id, "Answer")
	d.is(e.reply(first), "result.stopReason", "cancelled")
	d.is(e.reply(second), "result.stopReason", "end_turn")
}

func TestEditorLeavesNoProcess(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		stop func(e *editor, id string)
		exit int
	}{
		"stdin":   {func(e *editor, _ string) { e.stdin.Close() }, 0},
		"sigterm": {func(e *editor, _ string) { _ = e.process.Process.Signal(syscall.SIGTERM) }, 143},
		"sigint":  {func(e *editor, _ string) { _ = e.process.Process.Signal(os.Interrupt) }, 130},
		"close":   {func(e *editor, id string) { e.call("session/close", rpc{"sessionId": id}) }, -1},
	} {
		t.Run(name, func(t *testing.T) {
			d, awake, gone := sleeper(t)
			e, id := d.open("--permissions", "workspace")
			prompt := e.begin(id, "Go")
			awake()
			c.stop(e, id)
			d.is(e.reply(prompt), "result.stopReason", "cancelled")
			if gone(); c.exit >= 0 && e.exit() != c.exit {
				t.Errorf("exit %d: %s", e.exit(), &e.stderr)
			}
			e = d.start()
			e.load(id)
			d.has(e.story(), "user: Go", "sleep 600", "failed")
			e.say(id, "Go on")
		})
	}
}

func TestEditorThatStopsReadingIsLeft(t *testing.T) {
	t.Parallel()
	d := newDesk(t, scripted.Reply{Text: strings.Repeat("word ", 1_000_000), Stall: true})
	e, id := d.open()
	e.begin(id, "Go")
	e.update("agent_message_chunk")
	if e.stdin.Close(); e.exit() != 0 {
		t.Errorf("exit %d: %s", e.exit(), &e.stderr)
	}

	e, _ = d.open()
	e.stdout.Close()
	if e.send("session/list", rpc{}); e.exit() != 0 {
		t.Errorf("exit %d: %s", e.exit(), &e.stderr)
	}
}

func TestEditorFramesOfAnyShape(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	e, id := d.open("--model", "anthropic/a-model-with-no-known-window")
	for line, code := range map[string]string{
		"not json": "-32700", `{"id":`: "-32700", strings.Repeat("[", 100_000): "-32700", "[]": "-32600", "{}": "-32600", `{"id":"x","method":7}`: "-32600",
		`{"id":"<x>","method":"no/such"}`: "-32601", `{"id":"x","method":"session/prompt","params":[1]}`: "-32602",
	} {
		e.seen = nil
		_, _ = io.WriteString(e.stdin, "\r\n"+line+"\r\n")
		e.until("error.code", code)
	}
	_, _ = io.WriteString(e.stdin, "\uFEFF"+`{"jsonrpc":"2.0","id":"bare","method":"session/list"}`+"\n")
	d.is(e.until("id", "bare"), "result.sessions.0.sessionId", id)

	d.has(e.prompt(id, strings.Repeat("a", 65<<20)).text("error.message"), "64 MiB")
	large := strings.Repeat("a large prompt ", 800_000)
	if e.say(id, large); d.lastRequest().Text() != large {
		t.Error("the prompt did not arrive whole")
	}
	d.is(e.update("usage_update"), "params.update.cost", "null") // its price is not known either
}
