package endtoend

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errand/errand/providers/scripted"
)

// editorPatience bounds each wait of these tests. It measures nothing.
const editorPatience = 2 * time.Minute

// rpc is a decoded frame, or a part of one.
type rpc map[string]any

// at returns the value at a path like result.sessions.0.cwd, or nil.
func (r rpc) at(path string) any {
	var value any = map[string]any(r)
	for key := range strings.SplitSeq(path, ".") {
		list, _ := value.([]any)
		if i, err := strconv.Atoi(key); err == nil && i < len(list) {
			value = list[i]
		} else {
			object, _ := value.(map[string]any)
			value = object[key]
		}
	}
	return value
}

func (r rpc) text(path string) string {
	if text, ok := r.at(path).(string); ok {
		return text
	}
	encoded, _ := json.Marshal(r.at(path))
	return string(encoded)
}

// desk is a user's home and project, with a scripted model.
type desk struct {
	t         testing.TB
	home, dir string
	env       []string
	model     *scripted.Server
}

func newDesk(t testing.TB, replies ...scripted.Reply) *desk {
	return newDeskWith(t, scripted.Start(scripted.Play(replies...)))
}

func newDeskWith(t testing.TB, model *scripted.Server) *desk {
	d := &desk{t: t, home: t.TempDir(), model: model}
	d.dir, _ = filepath.EvalSymlinks(t.TempDir())
	d.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + d.home, "ERRAND_RETRY_DELAY=1ms", "ERRAND_DB_PATH=" + filepath.Join(d.home, "sessions.db"),
		"ERRAND_BASE_URL=" + model.URL, "ERRAND_MODEL=anthropic/claude-sonnet-4-5", "ANTHROPIC_API_KEY=" + testKey,
		"HTTPS_PROXY=" + model.URL, // so that a switch of model can reach no vendor
	}
	t.Cleanup(func() {
		if model.Close(); len(model.Rejected()) > 0 {
			t.Errorf("the model refused: %q", model.Rejected())
		}
	})
	return d
}

func (d *desk) write(name, text string) string {
	path := filepath.Join(d.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		d.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		d.t.Fatal(err)
	}
	return path
}

func (d *desk) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(d.dir, name))
	return string(data)
}

func (d *desk) lastRequest() *scripted.Request {
	requests := d.model.Requests()
	if len(requests) == 0 {
		d.t.Fatal("the model had no request")
	}
	return requests[len(requests)-1]
}

// has fails the test unless text holds each of the parts.
func (d *desk) has(text string, parts ...string) {
	d.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			d.t.Fatalf("no %q in: %.3000s", part, text)
		}
	}
}

// is checks pairs of a path and its value.
func (d *desk) is(frame rpc, pairs ...string) {
	d.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := frame.text(pairs[i]); got != pairs[i+1] {
			d.t.Fatalf("%s is %.300s, not %.300s, in %.3000s", pairs[i], got, pairs[i+1], fmt.Sprint(frame))
		}
	}
}

// editor is a client of the real binary. Like a real one, it knows a session only once it has been told of it.
type editor struct {
	*desk
	process *exec.Cmd
	stdin   io.WriteCloser
	stdout  io.ReadCloser
	frames  chan rpc
	stderr  bytes.Buffer
	lastID  int
	known   map[string]bool
	// seen is every frame since the last request was sent.
	seen []rpc
	// answer, if it returns a result, answers a request of the agent's.
	answer func(request rpc) any
	exit   func() int
}

func (d *desk) start(flags ...string) *editor {
	e := &editor{desk: d, process: exec.Command("errand", append([]string{"acp", "serve"}, flags...)...), frames: make(chan rpc, 64), known: map[string]bool{}}
	e.process.Env, e.process.Dir, e.process.Stderr = d.env, d.home, &e.stderr
	e.stdin, _ = e.process.StdinPipe()
	stdout, writer, _ := os.Pipe()
	e.stdout, e.process.Stdout = stdout, writer
	if err := e.process.Start(); err != nil {
		d.t.Fatal(err)
	}
	writer.Close()
	go func() {
		defer close(e.frames)
		lines := bufio.NewScanner(stdout)
		lines.Buffer(nil, 100<<20)
		for lines.Scan() {
			var frame rpc
			if json.Unmarshal(lines.Bytes(), &frame) != nil || frame["jsonrpc"] != "2.0" {
				frame = rpc{"garbage": lines.Text()}
			}
			e.frames <- frame
		}
	}()
	e.exit = sync.OnceValue(func() int {
		defer time.AfterFunc(editorPatience, func() { _ = e.process.Process.Kill() }).Stop()
		_ = e.process.Wait()
		return e.process.ProcessState.ExitCode()
	})
	d.t.Cleanup(func() {
		e.stdin.Close()
		for range e.frames {
			continue
		}
		if e.exit(); strings.Contains(e.stderr.String(), "DATA RACE") {
			d.t.Error(&e.stderr)
		}
		stdout.Close()
	})
	return e
}

// open starts a server and a session.
func (d *desk) open(flags ...string) (*editor, string) {
	e := d.start(flags...)
	e.call("initialize", rpc{"protocolVersion": 1})
	return e, e.newSession(d.dir)
}

func (e *editor) write(frame rpc) {
	frame["jsonrpc"] = "2.0"
	line, _ := json.Marshal(frame)
	_, _ = e.stdin.Write(append(line, '\n')) // a server that is gone shows in the next read
}

func (e *editor) send(method string, params rpc) int {
	e.lastID++
	e.seen = nil
	if method == "session/load" {
		e.known[params.text("sessionId")] = true
	}
	e.write(rpc{"id": e.lastID, "method": method, "params": params})
	return e.lastID
}

// until reads frames up to the first with that value at that path, which may have been read already.
func (e *editor) until(path, value string) rpc {
	e.t.Helper()
	wanted := func(frame rpc) bool { return frame.text(path) == value && (path != "id" || frame["method"] == nil) }
	if i := slices.IndexFunc(e.seen, wanted); i >= 0 {
		return e.seen[i]
	}
	for deadline := time.After(editorPatience); ; {
		var frame rpc
		select {
		case frame = <-e.frames:
		case <-deadline:
		}
		if frame == nil || frame["garbage"] != nil {
			e.t.Fatalf("waiting for %s=%s, got %v after %.3000s", path, value, frame, fmt.Sprint(e.seen))
		}
		if id, ok := frame.at("result.sessionId").(string); ok {
			e.known[id] = true
		} else if id, ok := frame.at("params.sessionId").(string); ok && !e.known[id] {
			e.t.Fatalf("a frame came before its session was known: %v", frame)
		}
		if e.seen = append(e.seen, frame); frame["method"] != nil && frame["id"] != nil && e.answer != nil {
			if result := e.answer(frame); result != nil {
				e.write(rpc{"id": frame["id"], "result": result})
			}
		}
		if wanted(frame) {
			return frame
		}
	}
}

func (e *editor) reply(id int) rpc {
	e.t.Helper()
	return e.until("id", strconv.Itoa(id))
}

func (e *editor) call(method string, params rpc) rpc {
	e.t.Helper()
	return e.reply(e.send(method, params))
}

func (e *editor) update(kind string) rpc {
	e.t.Helper()
	return e.until("params.update.sessionUpdate", kind)
}

func (e *editor) newSession(dir string, servers ...rpc) string {
	e.t.Helper()
	reply := e.call("session/new", rpc{"cwd": dir, "mcpServers": append([]rpc{}, servers...)})
	e.is(reply, "error", "null")
	e.update("available_commands_update")
	return reply.text("result.sessionId")
}

func (e *editor) load(id string) rpc {
	e.t.Helper()
	return e.call("session/load", rpc{"sessionId": id, "cwd": e.dir, "mcpServers": []rpc{}})
}

func (e *editor) begin(id, text string, more ...rpc) int {
	return e.send("session/prompt", rpc{"sessionId": id, "prompt": append([]rpc{{"type": "text", "text": text}}, more...)})
}

func (e *editor) prompt(id, text string, more ...rpc) rpc {
	e.t.Helper()
	return e.reply(e.begin(id, text, more...))
}

// say sends a prompt that must end its turn, and returns what the agent said.
func (e *editor) say(id, text string, more ...rpc) string {
	e.t.Helper()
	e.is(e.prompt(id, text, more...), "result.stopReason", "end_turn")
	return e.joined("agent_message_chunk")
}

func (e *editor) set(id, option, value string) rpc {
	e.t.Helper()
	return e.call("session/set_config_option", rpc{"sessionId": id, "configId": option, "value": value})
}

func (e *editor) cancel(id string) {
	e.write(rpc{"method": "session/cancel", "params": rpc{"sessionId": id}})
}

func (e *editor) updates(kind string) (updates []rpc) {
	for _, frame := range e.seen {
		if frame.at("params.update.sessionUpdate") == kind {
			updates = append(updates, frame.at("params.update").(map[string]any))
		}
	}
	return updates
}

func (e *editor) joined(kind string) string {
	var text strings.Builder
	for _, update := range e.updates(kind) {
		text.WriteString(update.text("content.text"))
	}
	return text.String()
}

// choosing answers each request for permission with the next of the options, and keeps the requests.
func (e *editor) choosing(options ...string) *[]rpc {
	var asked []rpc
	e.answer = func(request rpc) any {
		if asked = append(asked, request); len(asked) > len(options) {
			e.t.Fatalf("asked once too often: %v", request)
		}
		return rpc{"outcome": rpc{"outcome": "selected", "optionId": options[len(asked)-1]}}
	}
	return &asked
}
