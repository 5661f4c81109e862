package endtoend

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/errand/errand/providers/scripted"
)

func (d *desk) export(id string) string {
	command := exec.Command("errand", "session", "export", id)
	command.Env = d.env
	output, err := command.CombinedOutput()
	if err != nil {
		d.t.Fatalf("%v: %s", err, output)
	}
	return string(output)
}

// story returns who said what, and which calls were made.
func (e *editor) story() string {
	var lines []string
	for _, frame := range e.seen {
		switch kind := frame.text("params.update.sessionUpdate"); kind {
		case "user_message_chunk", "agent_message_chunk", "agent_thought_chunk":
			lines = append(lines, kind[:strings.IndexByte(kind, '_')]+": "+strings.TrimSpace(frame.text("params.update.content.text")))
		case "tool_call":
			lines = append(lines, frame.text("params.update.title"))
		case "tool_call_update":
			lines = append(lines, frame.text("params.update.status"))
		}
	}
	return strings.Join(lines, "\n")
}

func TestEditorLoadsTheWholeStory(t *testing.T) {
	t.Parallel()
	d := newDesk(t,
		scripted.Reply{Reasoning: "Hm.", Calls: []scripted.Call{{Name: "write", Arguments: rpc{"path": "a.txt", "content": "a\n"}}}},
		scripted.Calling("finish", rpc{"status": "done", "answer": "Written."}),
		scripted.Reply{Text: "The summary."},
		scripted.Reply{Text: strings.Repeat("long ", 20_000)},
		scripted.Reply{Calls: []scripted.Call{{Name: "read", Arguments: rpc{"path": "b.txt"}}}, InputTokens: 990_000},
		scripted.Reply{Text: "Another summary."},
		scripted.Reply{Text: "No such file."})
	d.env = append(d.env, "ERRAND_CONFIG="+filepath.Join(d.home, "window.yaml"), "ERRAND_MODEL=small")
	if err := os.WriteFile(filepath.Join(d.home, "window.yaml"), []byte("models: [{ref: small, type: anthropic, id: claude-sonnet-4-5, context_window: 100000}]"), 0o644); err != nil {
		t.Fatal(err)
	}
	e, id := d.open("--permissions", "workspace")
	for _, prompt := range []string{"Write", "/compact", "Write", "Read", "/clear", "Write"} {
		e.say(id, prompt)
	}
	before := d.export(id)

	e = d.start()
	d.is(e.load(id), "error", "null")
	d.is(rpc{"story": strings.ReplaceAll(e.story(), "long ", "")}, "story", strings.Join([]string{
		"user: Write", "agent: Hm.", "Write a.txt", "completed", "agent: Written.", "agent: errand: the history was compacted here",
		"user: Write", "agent: long", "user: Read", "Read b.txt", "failed", "agent: errand: the history was compacted here", "agent: No such file.",
		"agent: errand: the history was cleared here", "user: Write", "agent: All done.",
	}, "\n"))
	d.is(e.updates("tool_call_update")[0], "content.0.newText", "a\n")
	d.is(e.update("usage_update"), "params.update.size", "100000")
	e.stdin.Close()
	if e.exit(); d.export(id) != before {
		t.Error("loading changed the session")
	}
}

func TestEditorManagesSessions(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	e, id := d.open()
	e.say(id, "First")
	fork := e.call("session/fork", rpc{"sessionId": id, "cwd": d.dir}).text("result.sessionId")
	e.say(fork, "In the fork")
	d.has(d.lastRequest().Text(), "First", "In the fork")

	d.is(e.call("session/close", rpc{"sessionId": id}), "result", "{}")
	d.is(e.prompt(id, "Closed"), "error.code", "-32002")
	d.is(e.call("session/resume", rpc{"sessionId": id, "cwd": d.dir}), "result.modes.currentModeId", "ask")
	d.is(rpc{"story": e.story()}, "story", "")
	e.say(id, "Second")
	if sent := d.lastRequest().Text(); !strings.Contains(sent, "First") || strings.Contains(sent, "fork") {
		t.Errorf("the model was sent %q", sent)
	}
	d.is(e.call("session/list", rpc{"cwd": d.dir}), "result.sessions.0.sessionId", id, "result.sessions.0.title", "First", "result.sessions.1.sessionId", fork, "result.nextCursor", "null")
	for _, other := range []string{"latest", id[:12], ""} {
		d.is(e.load(other), "error.code", "-32002")
	}
	for range 2 {
		d.is(e.call("session/delete", rpc{"sessionId": id}), "result", "{}")
	}
	d.is(e.load(id), "error.code", "-32002")
	e.load(fork)
	d.has(e.story(), "user: First", "user: In the fork")

	for _, cwd := range []string{"relative", filepath.Join(d.dir, "missing"), d.write("file", "")} {
		d.is(e.call("session/new", rpc{"cwd": cwd, "mcpServers": []rpc{}}), "error.code", "-32602")
	}
	elsewhere := t.TempDir()
	for range 51 {
		e.newSession(elsewhere)
	}
	first := e.call("session/list", rpc{})
	d.is(e.call("session/list", rpc{"cursor": first.text("result.nextCursor")}), "result.sessions.1.sessionId", fork, "result.nextCursor", "null")
	d.is(e.call("session/list", rpc{"cwd": d.dir}), "result.sessions.1", "null")
	d.is(e.call("session/list", rpc{"cursor": "x"}), "error.code", "-32602")
}

func TestEditorRunsManySessionsAtOnce(t *testing.T) {
	t.Parallel()
	const sessions = 16
	var together sync.WaitGroup
	together.Add(sessions)
	d := newDeskWith(t, scripted.Start(func(request *scripted.Request) scripted.Reply {
		if len(request.Results()) > 0 {
			return scripted.Reply{Text: "Done."}
		}
		together.Done()
		together.Wait()
		return scripted.Calling("write", rpc{"path": "mine.txt", "content": request.Text()})
	}))
	e := d.start("--permissions", "workspace")
	var ids []string
	for i := range sessions {
		ids = append(ids, e.newSession(filepath.Dir(d.write(fmt.Sprint(i, "/README"), ""))))
	}
	var prompts []int
	for _, id := range ids {
		prompts = append(prompts, e.begin(id, id))
	}
	for i, id := range ids {
		d.is(e.reply(prompts[i]), "result.stopReason", "end_turn")
		d.has(d.read(fmt.Sprint(i, "/mine.txt")), id)
	}
	e.stdin.Close()
	e.exit()

	logs, _ := filepath.Glob(filepath.Join(d.home, "*", "errand", "errand.log"))
	onMac, _ := filepath.Glob(filepath.Join(d.home, "*", "*", "errand", "errand.log"))
	log, _ := os.ReadFile(append(logs, onMac...)[0])
	requests := map[string]rpc{}
	for line := range strings.Lines(string(log)) {
		var record rpc
		if err := json.Unmarshal([]byte(line), &record); err != nil {
			t.Fatal(err)
		}
		d.is(record, "pid", fmt.Sprint(e.process.Process.Pid))
		requests[record.text("method")+record.text("session_id")] = record
	}
	for i, id := range ids {
		for _, method := range []string{"session/new", "session/prompt"} {
			d.is(requests[method+id], "cwd", filepath.Join(d.dir, fmt.Sprint(i)))
		}
	}
}

func TestEditorWorksWithoutAStore(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	damaged := d.write("damaged.db", strings.Repeat("not a database\n", 100))
	e, id := d.open("--db-path", damaged)
	d.has(e.say(id, "Hello"), "will not be saved", "All done.")
	d.has(e.prompt(id, "/session save").text("error.message"), "only in memory")
	d.has(e.call("session/list", rpc{}).text("error.message"), damaged)

	e, id = d.open("--no-session")
	e.say(id, "Hello")
	e.load(id)
	d.has(e.story(), "user: Hello")
	if _, err := os.Stat(filepath.Join(d.home, "sessions.db")); err == nil {
		t.Error("--no-session made a store")
	}
}
