// Drives every method of errand acp serve with the official SDK, and checks each frame against its schema.
// TestOfficialClient runs this in an empty project, with the replies of a scripted model.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk/unstable";
import Ajv from "ajv/dist/2020.js";

const schema = createRequire(import.meta.url)("@agentclientprotocol/sdk/schema/v1/schema.unstable.json");
const ajv = new Ajv({ strict: false, validateFormats: false }).addSchema(schema, "acp");

// The top of the schema takes any params as an extension's, so each is also held to its own method's definition.
function validate(method, suffix, value) {
  const [name] = Object.entries(schema.$defs).find(([name, d]) => d["x-method"] === method && suffix.test(name)) ?? [];
  assert(name, `the schema has no ${method}`);
  assert(ajv.validate(`acp#/$defs/${name}`, value), `${name}: ${ajv.errorsText()} in ${JSON.stringify(value)}`);
}
assert.throws(() => validate("session/update", /Notification$/, { sessionId: "a", update: { sessionUpdate: "tool_call" } }));

const errand = spawn("errand", ["acp", "serve"], { stdio: ["pipe", "pipe", "inherit"] });
const [sent, received] = [[], []];
errand.stdout.on("data", (chunk) => received.push(chunk));
const toErrand = new Writable({ write: (chunk, _, done) => (sent.push(chunk), errand.stdin.write(chunk, done)) });

const cwd = process.cwd();
const buffers = new Map([[`${cwd}/a.txt`, "unsaved\n"]]);
const questions = [];
let updates = [];
let onUpdate = () => {};
const { agent } = acp
  .client()
  .onNotification("session/update", ({ params }) => (updates.push(params.update), onUpdate(params.update)))
  .onRequest("fs/read_text_file", ({ params }) => {
    if (!buffers.has(params.path)) throw acp.RequestError.resourceNotFound(params.path);
    return { content: buffers.get(params.path) };
  })
  .onRequest("fs/write_text_file", ({ params }) => (buffers.set(params.path, params.content), {}))
  .onRequest("session/request_permission", ({ params }) => {
    questions.push(params.toolCall);
    return { outcome: { outcome: "selected", optionId: params.options.find((o) => o.kind.startsWith("allow")).optionId } };
  })
  .connect(acp.ndJsonStream(Writable.toWeb(toErrand), Readable.toWeb(errand.stdout)));

const request = (method, params) => ((updates = []), agent.request(method, params));
const prompt = (sessionId, text, ...more) => request("session/prompt", { sessionId, prompt: [{ type: "text", text }, ...more] });
const joined = (kind) => updates.filter((u) => u.sessionUpdate === kind).map((u) => u.content.text ?? "").join("");

const { agentCapabilities } = await request("initialize", {
  protocolVersion: acp.PROTOCOL_VERSION,
  clientCapabilities: { fs: { readTextFile: true, writeTextFile: true }, session: { notices: {} } },
});
assert.deepEqual(Object.keys(agentCapabilities.sessionCapabilities).sort(), ["close", "delete", "fork", "list", "resume"]);
await assert.rejects(request("authenticate", { methodId: "none" }), { code: -32602 });

const { sessionId } = await request("session/new", { cwd, mcpServers: [] });
const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const first = await prompt(sessionId, "Edit",
  { type: "resource_link", name: "a.txt", uri: `file://${cwd}/a.txt` },
  { type: "resource", resource: { uri: "untitled:1", text: "notes" } },
  { type: "image", mimeType: "image/png", data: pixel },
  { type: "audio", mimeType: "audio/webm", data: "AAAA" });
assert.equal(first.stopReason, "end_turn");
assert.equal(joined("agent_message_chunk"), "Edited.");
assert.equal(joined("agent_thought_chunk"), "Edit, then run.");
assert.deepEqual(questions.map((q) => q.kind), ["other", "edit", "execute"]);
assert.equal(questions[1].content[0].newText, "edited\n");
assert.equal(buffers.get(`${cwd}/a.txt`), "edited\n");
assert(!existsSync("a.txt"));
assert.equal(readFileSync("ran.txt", "utf8"), "ran\n");

onUpdate = (update) => update.sessionUpdate === "agent_message_chunk" && agent.notify("session/cancel", { sessionId });
assert.equal((await prompt(sessionId, "Stall")).stopReason, "cancelled");
onUpdate = () => {};
for (const command of ["/help", "/model", "/cost", "/commands", "/session info", "/workflow", "/compact", "/clear"]) {
  assert.equal((await prompt(sessionId, command)).stopReason, "end_turn");
}

await request("session/set_mode", { sessionId, modeId: "workspace" });
await request("session/set_config_option", { sessionId, configId: "modelRef", value: "anthropic/claude-haiku-4-5" });
const { configOptions } = await request("session/set_config_option", { sessionId, configId: "thinkingLevel", value: "none" });
assert.deepEqual(configOptions.map((o) => o.currentValue), ["anthropic/claude-haiku-4-5", "none", "workspace"]);

const fork = await request("session/fork", { sessionId, cwd });
await request("session/close", { sessionId });
await assert.rejects(prompt(sessionId, "Closed"), { code: -32002 });
await request("session/load", { sessionId, cwd, mcpServers: [] });
assert.match(joined("user_message_chunk"), /^Edit @a.txt.*Stall$/s);
assert.deepEqual(updates.filter((u) => u.sessionUpdate === "tool_call").map((u) => u.kind), ["edit", "execute"]);
await request("session/resume", { sessionId: fork.sessionId, cwd });
assert.equal((await prompt(fork.sessionId, "Go on")).stopReason, "end_turn");
await request("session/delete", { sessionId });
assert.deepEqual((await request("session/list", { cwd })).sessions.map((s) => s.sessionId), [fork.sessionId]);

errand.stdin.end();
assert.deepEqual(await once(errand, "close"), [0, null]);

const frames = (chunks) => Buffer.concat(chunks).toString().trimEnd().split("\n").map((line) => JSON.parse(line));
const methods = new Map(frames(sent).filter((f) => f.method && "id" in f).map((f) => [f.id, f.method]));
const kinds = new Set();
for (const frame of frames(received)) {
  assert(ajv.validate("acp", frame), `${ajv.errorsText()} in ${JSON.stringify(frame)}`);
  if (frame.method) {
    validate(frame.method, /(Request|Notification)$/, frame.params);
    kinds.add(frame.params.update?.sessionUpdate ?? frame.method);
  } else {
    if (!frame.error) validate(methods.get(frame.id), /Response$/, frame.result);
    assert(methods.delete(frame.id), `request ${frame.id} was answered twice`);
  }
}
assert.equal(methods.size, 0);
assert.deepEqual([...kinds].sort(), [
  "agent_message_chunk", "agent_thought_chunk", "available_commands_update", "config_option_update", "current_mode_update",
  "fs/read_text_file", "fs/write_text_file", "notice", "session/request_permission", "session_info_update",
  "tool_call", "tool_call_update", "usage_update", "user_message_chunk",
]);
console.log(`${frames(received).length} frames are valid`);
