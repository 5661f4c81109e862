package endtoend

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand/errand/providers/scripted"
)

// mcpPeer returns the script of one of the protocol's own packages, which npm install puts in testdata/mcp.
func mcpPeer(t *testing.T, name string) string {
	path, _ := filepath.Abs("testdata/mcp/node_modules/@modelcontextprotocol/" + name + "/dist/index.js")
	if _, err := os.Stat(path); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip("run npm install --ignore-scripts in testdata/mcp")
	}
	return path
}

// configure writes a settings file, and returns the flag that loads it.
func (s site) configure(format string, args ...any) string {
	path := filepath.Join(s.home, "settings.yaml")
	s.must(os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o600))
	return "--config=" + path
}

func (s site) wasSent(model *scripted.Server, texts ...string) {
	s.Helper()
	requests := model.Requests()
	for _, text := range texts {
		if body := string(requests[len(requests)-1].Body); !strings.Contains(body, text) {
			s.Errorf("the model was not sent %q, but %.3000s", text, body[max(strings.Index(body, "tool_result"), 0):])
		}
	}
}

func listenOnLoopback(s site, args ...string) string {
	server := exec.Command("node", append([]string{"--require", "./testdata/mcp/loopback.cjs"}, args...)...)
	stdout, err := server.StdoutPipe()
	s.must(err)
	s.must(server.Start())
	s.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if strings.Trim(lines.Text(), "0123456789") == "" && lines.Text() != "" {
			return "http://127.0.0.1:" + lines.Text()
		}
	}
	s.Fatal("the server ended")
	return ""
}

func TestServerEverythingOnEachTransport(t *testing.T) {
	script := mcpPeer(t, "server-everything")
	for name, entry := range map[string]func(site) string{
		"stdio": func(site) string { return fmt.Sprintf("command: node, args: [%q, stdio]", script) },
		"http": func(s site) string {
			return "type: http, url: " + listenOnLoopback(s, script, "streamableHttp") + "/mcp"
		},
		"sse": func(s site) string { return "type: sse, url: " + listenOnLoopback(s, script, "sse") + "/sse" },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			model := s.model(scripted.Play(scripted.Reply{Calls: []scripted.Call{
				{Name: "all__echo", Arguments: `{"message":"hello"}`},
				{Name: "all__get-sum", Arguments: `{"a":2,"b":40}`},
				{Name: "all__get-tiny-image", Arguments: `{}`},
				{Name: "all__get-structured-content", Arguments: `{"location":"Chicago"}`},
				{Name: "all__get-resource-reference", Arguments: `{}`},
				{Name: "all__trigger-long-running-operation", Arguments: `{"duration":0.2,"steps":2}`},
			}}))
			result := s.completes(s.errand(model, s.configure("mcpServers: {all: {%s, startupTimeout: 5m}}", entry(s)), "Try each."))
			s.wasSent(model, "Echo: hello", "is 42", `"media_type":"image/png"`, "humidity", "plaintext resource", "operation completed")
			if len(result.Warnings) > 0 {
				t.Error(result.Warnings)
			}
		})
	}
}

func TestServerFilesystemCompletesATask(t *testing.T) {
	script, s := mcpPeer(t, "server-filesystem"), newSite(t)
	s.must(os.WriteFile(filepath.Join(s.dir, "note.txt"), []byte("helo, world\n"), 0o644))
	model := s.model(scripted.Play(
		scripted.Calling("fs__read_text_file", `{"path":"note.txt"}`),
		scripted.Calling("fs__edit_file", `{"path":"note.txt","edits":[{"oldText":"helo","newText":"hello"}]}`),
	))
	result := s.completes(s.errand(model, s.configure("mcpServers: {fs: {command: node, args: [%q, .], startupTimeout: 5m}}", script),
		"--verify", "grep -q hello note.txt", "Fix the spelling."))
	if len(result.Changes) != 1 || strings.Count(string(model.Requests()[1].Body), "helo, world") != 1 {
		t.Errorf("the changes are %v, or the file's text was not sent exactly once", result.Changes)
	}
}

func TestMCPConformance(t *testing.T) {
	suite := mcpPeer(t, "conformance")
	client, _ := filepath.Abs("testdata/mcp/client.sh")
	for _, scenario := range []string{"initialize", "tools_call", "sse-retry"} {
		t.Run(scenario, func(t *testing.T) {
			s := newSite(t)
			var output []byte
			var err error
			for range 5 { // sse-retry times the client, which a busy machine can make late
				run := s.command(s.model(scripted.Play()), "node", suite, "client", "--command", "sh "+client, "--scenario", scenario, "--timeout", "300000")
				run.Stdout = nil
				_ = os.Remove(filepath.Join(s.home, scenario+".yaml"))
				if output, err = run.CombinedOutput(); !strings.Contains(string(output), "Client reconnected") {
					break
				}
			}
			if err != nil || !strings.Contains(string(output), "OVERALL: PASSED") {
				t.Errorf("%v: %.4000s", err, output)
			}
		})
	}
}
