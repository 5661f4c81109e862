"""Gives a tiny real model small tasks. It may fail them, but every result must be valid and honest.

Usage: check.py DIRECTORY [CASE ...]. The directory is the one that the script `run` prepares; events stay in it.
"""
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any

import jsonschema

HERE = Path(__file__).resolve().parent
OUTPUT = {"type": "object", "properties": {"capital": {"type": "string"}}, "required": ["capital"], "additionalProperties": False}
READ = ["--tools", "read", "Call the read tool with path notes.txt, then say which colour it names."]
WRITE = ["--tools", "write", "--verify", "grep -q hello hello.txt", "Call the write tool to create hello.txt with the content hello."]
SCHEMA = ["--tools", "read", "--output-schema", "../output.json", "What is the capital of France?"]
TEXT = {"supports_tool_calling": False}

# Each case is a profile's keys and the arguments of a run.
CASES: dict[str, tuple[dict[str, Any], list[str]]] = {
    "native-read": ({}, READ),
    "native-forced": ({"generationParams": {"temperature": 0, "toolChoice": "required"}}, READ),
    "native-write": ({}, WRITE),
    "native-schema": ({}, SCHEMA),
    "messages-write": ({"type": "anthropic"}, WRITE),
    "responses-write": ({"type": "responses"}, WRITE),
    "responses-schema": ({"type": "responses"}, SCHEMA),
    "fenced-read": (TEXT, READ),
    "fenced-write": (TEXT, WRITE),
    "qwen-write": (TEXT | {"tool_call_format": "qwen-xml"}, WRITE),
    "dsml-write": (TEXT | {"tool_call_format": "dsml"}, WRITE),
    "text-schema": (TEXT, SCHEMA),
    "overflow": ({}, ["Summarise: " + "one two three " * 3000]),
}


def wait_until_ready(url: str, server: subprocess.Popen) -> None:
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        try:
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url + "/health", timeout=5)
            return
        except OSError:
            time.sleep(0.5)
    sys.exit("llama-server did not start; see server.log")


def check(directory: Path, url: str, name: str, root: Path) -> str:
    keys, arguments = CASES[name]
    work = root / "work"
    work.mkdir()
    (work / "notes.txt").write_text("The colour is green.\n")
    (root / "output.json").write_text(json.dumps(OUTPUT))
    profile = {"ref": "tiny", "type": "openai", "id": "smollm2", "max_output": 120, "generationParams": {"temperature": 0},
               "base_url": url if keys.get("type") == "anthropic" else url + "/v1"} | keys
    (root / "config.json").write_text(json.dumps({"models": [profile]}))
    run = subprocess.run([directory / "errand", "run", "--config", root / "config.json", "--quiet", "--max-steps", "4", "--timeout", "10m",
                          "--events", directory / f"{name}.jsonl", *arguments],
                         cwd=work, env={"PATH": os.environ["PATH"], "HOME": str(root)}, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    result = json.loads(run.stdout)
    jsonschema.validate(result, json.loads((HERE / "../../schemas/result.schema.json").read_text()))
    code = (result["error"] or {}).get("code", "")
    assert run.returncode == result["exit_code"] and (run.returncode == 0) == (result["status"] == "completed"), result
    assert result["status"] not in ("internal_error", "setup_error"), result["error"]
    assert {change["path"] for change in result["changes"]} >= {path.name for path in work.iterdir() if path.is_file()} - {"notes.txt"}, result
    assert (code == "context_overflow") == (name == "overflow"), result["error"]
    if run.returncode == 0 and arguments is WRITE:
        assert "hello" in (work / "hello.txt").read_text()
    if run.returncode == 0 and arguments is SCHEMA:
        jsonschema.validate(result["output"], OUTPUT)
    usage = result["usage"]
    return f"{result['status']:17}{code:18}{usage['steps']} steps, {usage['tool_calls']} calls  {result['answer'][:60]!r}"


def main(directory: Path, names: list[str]) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    command = [directory / "env/bin/llama-server", "--model", directory / "model.gguf", "--host", "127.0.0.1", "--port", str(port),
               "--ctx-size", "4096", "--parallel", "1", "--threads", str(max(1, (os.cpu_count() or 1) // 2)),
               "--jinja", "--chat-template-file", HERE / "chatml-tools.jinja"]
    with (directory / "server.log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            wait_until_ready(url, server)
            for name in names:
                with tempfile.TemporaryDirectory() as root:
                    print(f"{name:17}{check(directory, url, name, Path(root))}", flush=True)
        finally:
            server.terminate()
    print(f"all {len(names)} results are valid and honest")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:] or list(CASES))
