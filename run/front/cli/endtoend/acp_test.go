package endtoend

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand/errand/providers/scripted"
)

func TestEditorStreamsAndShowsCalls(t *testing.T) {
	t.Parallel()
	d := newDesk(t,
		scripted.Reply{Reasoning: "Look first.", Text: "Reading.", Calls: []scripted.Call{{Name: "read", Arguments: rpc{"path": "a.txt", "offset": 2}}}},
		scripted.Calling("text_edit", rpc{"path": "a.txt", "old_text": "one", "new_text": "```"}),
		scripted.Calling("read", rpc{"path": "missing.txt"}),
		scripted.Reply{Text: "Edited.", InputTokens: 5000, CachedTokens: 1000},
	)
	d.write("a.txt", "one\n"+testKey+"\n")
	link := filepath.Join(d.home, "link")
	if err := os.Symlink(d.dir, link); err != nil {
		t.Fatal(err)
	}
	e := d.start("--permissions", "workspace")
	e.call("initialize", rpc{"protocolVersion": 1})
	reply := e.prompt(e.newSession(link), "Edit a.txt")

	d.is(reply, "result.stopReason", "end_turn", "result.usage.outputTokens", "80", "result.usage.cachedReadTokens", "1000", "result._meta.errand.changes.0.path", "a.txt")
	d.is(rpc{"said": e.joined("agent_message_chunk"), "thought": e.joined("agent_thought_chunk")}, "said", "Reading.Edited.", "thought", "Look first.")
	calls, ends, path := e.updates("tool_call"), e.updates("tool_call_update"), filepath.Join(link, "a.txt")
	d.is(calls[0], "kind", "read", "title", "Read a.txt", "locations.0.path", path, "locations.0.line", "2", "rawInput.path", "a.txt")
	d.is(ends[1], "toolCallId", calls[1].text("toolCallId"), "status", "completed", "content.0.type", "diff", "content.0.path", path)
	d.has(ends[1].text("content.0.oldText"), "one\n")
	d.is(ends[2], "status", "failed")
	usage := e.updates("usage_update")
	if d.is(usage[3], "used", "5020", "cost.currency", "USD", "cost.amount", reply.text("result._meta.errand.usage.cost_usd")); usage[3].text("size") == "0" {
		t.Error("the window is not given")
	}
	d.is(e.updates("session_info_update")[0], "title", "Edit a.txt")
	if strings.Contains(fmt.Sprint(e.seen), testKey) {
		t.Error("the key reached the client")
	}
}

func TestEditorIsShownTheContextOfItsOwnConversation(t *testing.T) {
	t.Parallel()
	verdict := scripted.Calling("finish", rpc{"status": "done", "answer": "Fine.", "output": rpc{"passed": true, "reasons": []string{}}})
	verdict.InputTokens = 300
	d := newDesk(t, scripted.Reply{Text: "It is 4.", InputTokens: 5000}, verdict)
	e, id := d.open("--judge", "anthropic/claude-sonnet-4-5")
	e.say(id, "What is 2 + 2?")

	// The judge's reply adds to the cost, and leaves the context as full as it was.
	usage := e.updates("usage_update")
	d.is(rpc{"updates": len(usage)}, "updates", "2")
	if d.is(usage[1], "used", "5020"); usage[1].text("cost.amount") == usage[0].text("cost.amount") {
		t.Error("the judge's reply cost nothing")
	}
}

func TestEditorIsAskedForPermission(t *testing.T) {
	t.Parallel()
	write := func(name string) scripted.Reply {
		return scripted.Calling("write", rpc{"path": name, "content": "new\n"})
	}
	script := "echo '```' > ran.txt\n" + strings.Repeat(": padding\n", 50) + "true"
	d := newDesk(t, scripted.Calling("bash", rpc{"command": script}), write("refused"), write("unknown"), write("a"), write("b"),
		scripted.Calling("finish", rpc{"status": "blocked", "answer": "One is missing.", "questions": []string{"May I write it?"}}))
	e, id := d.open()
	asked := e.choosing("allow_once", "reject_once", "no such option", "allow_always")
	d.has(e.say(id, "Go"), "One is missing.\n\n- May I write it?", "errand stopped")

	d.is((*asked)[0], "params.toolCall.kind", "execute", "params.toolCall.title", script, "params.toolCall.rawInput.command", script,
		"params.toolCall.toolCallId", e.updates("tool_call")[0].text("toolCallId"), "params.toolCall.content.0.content.text", "````sh\n"+script+"\n````")
	d.is((*asked)[1], "params.toolCall.kind", "edit", "params.toolCall.content.0.newText", "new\n", "params.toolCall.content.0.oldText", "null",
		"params.toolCall.locations.0.path", filepath.Join(d.dir, "refused"), "params.options.1.kind", "allow_always")
	d.is(rpc{"files": d.read("ran.txt") + d.read("refused") + d.read("unknown") + d.read("a") + d.read("b")}, "files", "```\nnew\nnew\n")
}

func TestEditorBuffersReplaceTheDisk(t *testing.T) {
	t.Parallel()
	large := strings.Repeat("a line of the file\n", 700_000) // more than the SDK reads at once
	d := newDesk(t,
		scripted.Calling("text_edit", rpc{"path": "a.txt", "old_text": "unsaved", "new_text": "edited"}),
		scripted.Calling("text_edit", rpc{"path": "large.txt", "old_text": "last", "new_text": "final"}),
		scripted.Calling("text_edit", rpc{"path": "wide.txt", "old_text": "h", "new_text": "H"}))
	buffers := map[string]string{d.write("a.txt", "saved\n"): "unsaved\n", d.write("large.txt", "saved\n"): large + "last\n"}
	buffers[d.write("wide.txt", "\xff\xfeh\x00i\x00")] = "\uFFFD\uFFFDh\x00i\x00"
	e := d.start("--permissions", "workspace")
	e.call("initialize", rpc{"protocolVersion": 1, "clientCapabilities": rpc{"fs": rpc{"readTextFile": true, "writeTextFile": true}}})
	e.answer = func(request rpc) any {
		if request["method"] == "fs/write_text_file" {
			buffers[request.text("params.path")] = request.text("params.content")
			return rpc{}
		}
		return rpc{"content": buffers[request.text("params.path")]}
	}
	e.say(e.newSession(d.dir), "Edit them")
	d.is(rpc{"buffer": buffers[filepath.Join(d.dir, "a.txt")], "large": buffers[filepath.Join(d.dir, "large.txt")], "disk": d.read("a.txt") + d.read("large.txt"), "wide": d.read("wide.txt")},
		"buffer", "edited\n", "large", large+"final\n", "disk", "saved\nsaved\n", "wide", "\xff\xfeH\x00i\x00")
	d.is(e.updates("tool_call_update")[1], "content.0.oldText", "last\n", "content.0.newText", "final\n")
}

func TestEditorContentReachesTheModel(t *testing.T) {
	t.Parallel()
	var picture bytes.Buffer
	if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))); err != nil {
		t.Fatal(err)
	}
	pixels, sound := base64.StdEncoding.EncodeToString(picture.Bytes()), base64.StdEncoding.EncodeToString([]byte("RIFF\x24\x00\x00\x00WAVEfmt \x10\x00\x00\x00"))
	d := newDesk(t)
	d.env = append(d.env, "GEMINI_API_KEY="+testKey)
	e, id := d.open("--model", "gemini/gemini-2.5-pro")
	e.say(id, "Compare ", rpc{"type": "resource_link", "name": "b", "uri": "file://" + d.dir + "/my%20b.go#L1:2"}, rpc{"type": "text", "text": " with"},
		rpc{"type": "resource", "resource": rpc{"uri": "file://" + d.dir + "/a.go", "text": "package a // /skill:x"}},
		rpc{"type": "image", "mimeType": "image/jpeg", "data": pixels}, rpc{"type": "audio", "mimeType": "audio/wav", "data": sound})
	d.has(d.lastRequest().Text(), "Compare @my b.go#L1:2 with @a.go\n\n<file name=\"a.go\">\npackage a // /skill:x\n</file>")
	d.has(string(d.lastRequest().Body), pixels, "image/png", sound, "audio/wav")

	d.has(e.prompt(id, "See", rpc{"type": "image", "mimeType": "image/png", "data": pixels[:40]}).text("error.message"), "block 2", "not a whole")
	d.is(e.prompt(id, "See", rpc{"type": "image", "mimeType": "image/png", "data": "!"}), "error.code", "-32602")
	d.is(e.prompt(id, " "), "error.message", "the prompt is empty")
	e.load(id)
	d.is(e.updates("user_message_chunk")[1], "content.type", "image", "content.data", pixels)
}

func TestEditorHearsHowEachPromptEnded(t *testing.T) {
	t.Parallel()
	look := scripted.Calling("glob", rpc{"pattern": "*"})
	for name, c := range map[string]struct {
		flags        []string
		reply        scripted.Reply
		reason, text string
	}{
		"steps":    {[]string{"--max-steps", "2"}, look, "max_turn_requests", "raise --max-steps; send another message"},
		"tokens":   {[]string{"--max-tokens", "10"}, look, "max_tokens", "--max-tokens"},
		"timeout":  {[]string{"--timeout", "300ms"}, scripted.Reply{Stall: true}, "max_turn_requests", "--timeout"},
		"cut off":  {nil, scripted.Reply{Text: "And", Truncated: true}, "max_tokens", "output limit"},
		"refused":  {nil, scripted.Reply{Text: "No.", Refusal: true}, "refusal", "refused"},
		"stuck":    {nil, look, "null", "keeps repeating"},
		"verify":   {[]string{"--verify", "false"}, scripted.Reply{Text: "Done."}, "null", "verify_failed"},
		"provider": {nil, scripted.Reply{Status: 500, Text: "on fire"}, "null", "on fire"},
		"key":      {nil, scripted.Reply{Status: 401, Text: "bad key " + testKey}, "null", "setup_error"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDeskWith(t, scripted.Start(func(*scripted.Request) scripted.Reply { return c.reply }))
			e, id := d.open(c.flags...)
			for range 2 { // each prompt has its own budget
				reply := e.prompt(id, "Go")
				d.is(reply, "result.stopReason", c.reason)
				if d.has(e.joined("agent_message_chunk")+reply.text("error"), c.text); strings.Contains(fmt.Sprint(e.seen), testKey) {
					t.Error("the key reached the client")
				}
			}
			if name == "steps" && len(d.model.Requests()) != 4 {
				t.Errorf("two prompts of two steps made %d requests", len(d.model.Requests()))
			}
		})
	}
}

func TestEditorChoosesModelAndThinking(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	settings := filepath.Join(d.home, "models.yaml")
	if err := os.WriteFile(settings, fmt.Appendf(nil, `models:
  - {ref: small, id: claude-haiku-4-5, type: anthropic, base_url: %[1]s}
  - {ref: big, display_name: Big, id: claude-sonnet-4-5, type: anthropic, base_url: %[1]s, thinkingValues: [{name: Deep, value: "8192"}]}
  - {ref: keyless, id: claude-opus-4-5, type: anthropic, base_url: %[1]s, api_key_env: UNSET_KEY}
`, d.model.URL), 0o644); err != nil {
		t.Fatal(err)
	}
	d.env = append(d.env, "ERRAND_BASE_URL=", "ERRAND_MODEL=small")
	e, id := d.open("--config", settings)
	d.is(e.seen[0], "result.configOptions.0.id", "modelRef", "result.configOptions.0.currentValue", "small", "result.configOptions.0.options.1.name", "Big",
		"result.configOptions.1.id", "thinkingLevel", "result.modes.currentModeId", "ask")
	d.has(e.set(id, "modelRef", "bgi").text("error.message"), "big")
	d.has(e.set(id, "modelRef", "keyless").text("error.message"), "UNSET_KEY")
	d.is(e.set(id, "thinkingLevel", "loud"), "error.code", "-32602")
	d.is(e.set(id, "colour", "red"), "error.code", "-32602")
	d.is(e.set(id, "thinkingLevel", "low"), "result.configOptions.0.currentValue", "small", "result.configOptions.1.currentValue", "low")
	d.is(e.set(id, "modelRef", "big"), "result.configOptions.1.currentValue", "default", "result.configOptions.1.options.1.name", "Deep")
	e.set(id, "thinkingLevel", "8192")
	e.set(id, "mode", "full")

	e = d.start("--config", settings)
	d.is(e.load(id), "result.configOptions.0.currentValue", "big", "result.configOptions.1.currentValue", "8192", "result.modes.currentModeId", "ask")
	e.say(id, "Think")
	d.is(d.lastRequest().JSON(), "model", "claude-sonnet-4-5", "thinking.budget_tokens", "8192")
	e.say(id, "/model small --from-summary")
	d.is(e.updates("config_option_update")[0], "configOptions.0.currentValue", "small")
	e.say(id, "Go on")
	d.is(d.lastRequest().JSON(), "model", "claude-haiku-4-5", "thinking", "null")
	d.has(d.lastRequest().Text(), "This is a summary")
}

func TestEditorWithNoModelCanChooseOne(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.env = append(d.env, "ERRAND_MODEL=", "OPENAI_API_KEY="+testKey)
	e, id := d.open()
	reply := e.prompt(id, "Hello")
	d.is(reply, "error.data.code", "no_model")
	d.has(reply.text("error.message"), "ANTHROPIC_API_KEY")
	d.has(e.say(id, "/help"), "/model")
	e.say(id, "/model anthropic/claude-haiku-4-5")
	d.is(e.updates("config_option_update")[0], "configOptions.0.currentValue", "anthropic/claude-haiku-4-5")
}

func TestEditorChangesModeDuringAPrompt(t *testing.T) {
	t.Parallel()
	write := func(name string) scripted.Reply { return scripted.Calling("write", rpc{"path": name, "content": name}) }
	d := newDesk(t, write("a"), write("b"), scripted.Reply{Text: "Both."}, write("c"))
	e, id := d.open()
	prompt := e.begin(id, "Go")
	question := e.until("method", "session/request_permission")
	d.is(e.call("session/set_mode", rpc{"sessionId": id, "modeId": "workspace"}), "result", "{}")
	d.is(e.set(id, "thinkingLevel", "high"), "result.configOptions.2.currentValue", "workspace")
	e.write(rpc{"id": question["id"], "result": rpc{"outcome": rpc{"outcome": "selected", "optionId": "allow_once"}}})
	d.is(e.reply(prompt), "result.stopReason", "end_turn")
	d.is(d.lastRequest().JSON(), "thinking", "null")

	e.set(id, "mode", "read-only")
	d.is(e.updates("current_mode_update")[0], "currentModeId", "read-only")
	e.say(id, "More")
	d.is(d.lastRequest().JSON(), "thinking.type", "enabled")
	d.is(rpc{"files": d.read("a") + d.read("b") + d.read("c")}, "files", "ab")
}

func TestEditorIsAskedForTrust(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.write("errand.yaml", "setup: echo ran > setup.txt\n")
	e, id := d.open()
	asked := e.choosing("reject_once", "allow_always")
	d.is(e.prompt(id, "Go"), "error.data.code", "untrusted")
	d.has((*asked)[0].text("params.toolCall"), "setup", "errand.yaml")
	if d.read("setup.txt") != "" || len(d.model.Requests()) > 0 {
		t.Fatal("an untrusted project ran")
	}
	e.say(id, "Go")
	d.is(e.updates("config_option_update")[0], "configOptions.0.id", "modelRef")
	d.has(d.read("setup.txt"), "ran")

	e, id = d.open()
	e.choosing()
	e.say(id, "It is remembered")
	d.write("errand.yaml", "modles: []\n")
	d.has(e.call("session/new", rpc{"cwd": d.dir, "mcpServers": []rpc{}}).text("error.message"), "errand.yaml:1", "models")
	d.is(e.call("session/list", rpc{}), "result.sessions.2", "null")
}

func TestEditorSlashCommands(t *testing.T) {
	t.Parallel()
	d := newDesk(t, scripted.Calling("write", rpc{"path": "new.txt", "content": "new\n"}))
	d.write(".errand/commands/greet.md", "---\ndescription: Greet someone\n---\nSay hello to $ARGUMENTS\n")
	d.write(".errand/workflows/count.yaml", "name: count\ninputs: [{name: word}]\nsteps:\n  - {id: a, type: shell, command: 'echo {{word}}', capture: said}\n  - {id: b, type: output, message: 'It said {{said}}'}\n")
	e, id := d.open("--permissions", "workspace")
	d.has(e.update("available_commands_update").text("params"), `"greet"`, "Greet someone", `"compact"`)
	d.write(".agents/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies up\n---\nTidy.\n")
	d.has(e.say(id, "/help"), "/model", "/session", "/greet", "/skill:tidy")
	d.has(e.update("available_commands_update").text("params"), "skill:tidy")
	d.has(e.say(id, "/commands"), "/greet")
	d.has(e.say(id, "/cost"), "no tokens")
	d.has(e.say(id, "/compact"), "nothing")
	d.has(e.say(id, "/model"), "anthropic/claude-sonnet-4-5")
	d.has(e.say(id, "/workflow"), "/workflow count word=")
	d.has(e.say(id, "/workflow count word=hi"), "It said hi")
	d.is(e.updates("tool_call")[0], "kind", "execute", "title", "echo hi")
	for _, bad := range []string{"/gret", "/clear the cache", "/session frob", "/session delete " + id, "/model nope", "/workflow nope", "/undo"} {
		if reply := e.prompt(id, bad); reply["error"] == nil {
			t.Errorf("%s gave %v", bad, reply)
		}
	}
	if len(d.model.Requests()) > 0 {
		t.Fatal("a command reached the model")
	}

	e.say(id, "/greet Ada with /skill:tidy")
	d.has(d.lastRequest().Text(), "Say hello to Ada with ", ".agents/skills/tidy")
	d.has(e.say(id, "/cost"), "anthropic/claude-sonnet-4-5", "$", "steps: 2")
	if d.has(e.say(id, "/undo"), "new.txt"); d.read("new.txt") != "" {
		t.Error("the file is still there")
	}
	e.say(id, "/clear")
	e.say(id, "Afresh")
	d.is(rpc{"sent": d.lastRequest().Text()}, "sent", "Afresh")

	e.say(id, "/session rename my work")
	d.is(e.updates("session_info_update")[0], "title", "my work")
	d.has(e.say(id, "/session info"), id, "my work", "workspace")
	d.has(e.say(id, "/session save"), id)
	e, second := d.open()
	d.has(e.say(second, "/session list"), id, second)
	d.has(e.say(second, "/session resume my work"), "--resume "+id)
	e.say(second, "/session delete my work")
	d.is(e.load(id), "error.code", "-32002")
}

func TestEditorAuthenticates(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	e := d.start()
	d.is(e.call("initialize", rpc{"protocolVersion": 1}), "result.authMethods.0.id", "model-key")
	d.is(e.call("authenticate", rpc{"methodId": "model-key"}), "result", "{}")
	d.is(e.call("authenticate", rpc{"methodId": "other"}), "error.code", "-32602")
	d.is(d.start("--model", "cloudflare/m", "--base-url", "https://models.invalid").call("authenticate", rpc{"methodId": "model-key"}), "error.data.code", "auth")
}
