package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func load(t testing.TB, text string, env ...string) (*Settings, error) {
	path := filepath.Join(t.TempDir(), "settings.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(Source{Dir: filepath.Dir(path), File: path, Env: append(Env{}, env...)})
}

const everyKey = `version: "1.0"
models:
  - ref: full
    display_name: Every key
    id: some-model
    type: anthropic
    base_url: https://models.example
    api_key_env: SOME_KEY
    auth_method: apikey
    context_window: 1000
    max_output: 100
    input_cost_per_million: 1
    output_cost_per_million: 2.5
    cache_read_cost_per_million: 0
    cache_write_cost_per_million: 1.25
    timeout: 5m
    systemPromptPath: ./prompt.md
    disable_edit_tool: true
    thinkingValues: [{name: Brief, value: 1024, description: Little}]
    generationParams: {temperature: 0, topP: 1, topK: 3, frequencyPenalty: -1, presencePenalty: 1, n: 1,
      maxGenerationTokens: 50, stopSequences: [END], toolChoice: auto, thinkingBudget: "2048"}
    codeMode: {enabled: true, maxTimeout: 10, largeOutputCharLimit: 99}
    patchRequest:
      includeHeaders: {X-Title: mine}
      jsonPatch: [{op: add, path: /a, value: {b: 1}}]
    mcpServers:
      local: {command: server, args: [--port, 8080], env: {DEBUG: true}, timeout: 30, enabledTools: [a]}
      remote: {type: sse, url: "https://mcp.example", headers: {Authorization: "Bearer ${NOT_SET}"}}
    compaction:
      autoTriggerThreshold: 0.8
      maxAutoCompactionRestarts: 2
      toolDescription: Compact.
      inputSchema: {$ref: "#/$defs/x", $defs: {x: {type: object}}}
      initialMessageTemplate: |
        {{ $x := 1 }}
        Go on.
  - {ref: cloud, id: m, type: anthropic_vertex, vertex: {project_id: p, region: global, scopes: [s]}}
`

func TestEveryProfileKeyLoadsHoweverTheFileWasSaved(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(everyKey)
	for form, text := range map[string]string{
		"plain": everyKey, "BOM": "\ufeff" + everyKey, "UTF-16": utf16, "CRLF": strings.ReplaceAll(everyKey, "\n", "\r\n"),
		"marked": "\n\n# comment\n---\n" + everyKey + "\n\n",
	} {
		settings, err := load(t, text)
		if err != nil {
			t.Fatalf("%s: %v", form, err)
		}
		profile, _, unset := settings.Profile("full")
		if profile.Compaction.InitialMessageTemplate != "{{ $x := 1 }}\nGo on.\n" || profile.MCPServers["local"].Args[1] != "8080" ||
			profile.SystemPromptPath != filepath.Join(filepath.Dir(settings.Files[0]), "prompt.md") || *profile.GenerationParams.Temperature != 0 || unset == nil {
			t.Errorf("%s: %+v", form, profile)
		}
	}
}

func TestAVariableIsAValueAndNeverYAML(t *testing.T) {
	settings, err := load(t, "default_model: ${A}-$${A}-$A\nverify: echo ${B}\nlimits: {max_steps: '${N}'}", "A=x\nsetup: evil", "N=7")
	if err != nil || settings.DefaultModel != "x\nsetup: evil-${A}-$A" || settings.Setup != "" || settings.Verify != "echo ${B}" || settings.Limits.MaxSteps != 7 {
		t.Errorf("%+v, %v", settings, err)
	}
}

func TestBadFilesAreRefusedByName(t *testing.T) {
	bomb := []string{"x-0: &a0 [x, x, x, x, x, x, x, x, x]\n"}
	for i := 1; i < 30; i++ {
		bomb = append(bomb, fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9)))
	}
	merges := []string{"x-0: &a0 {a: 1}\n"}
	for i := 1; i < 40; i++ {
		merges = append(merges, fmt.Sprintf("x-%d: &a%[1]d {<<: [*a%d, *a%[2]d, *a%[2]d]}\n", i, i-1))
	}
	for text, want := range map[string]string{
		strings.Join(merges, ""):                 "once its aliases are written out",
		strings.Repeat("x-a: 1\n", 70_000):       "too many keys",
		"x-a: [" + strings.Repeat("1,", 400_000): "too many keys",
		strings.Join(bomb, ""):                   "once its aliases are written out",
		"x-a: " + strings.Repeat("[", 500_000):   "nested more than",
		strings.Repeat("- ", 400_000):            "nested more than",
		strings.Repeat("# comment\n", 200_000):   "larger than the limit",
		"verify: a\nverify: b":                   ":2: mapping key",
		"verify: a\n---\nverify: b":              ":3: a second YAML document",
		"\nversion: 2":                           ":2: version 2",
		"verify: ! grep TODO a":                  ":1: a value that starts with !",
		"\nverify: !grep TODO a":                 ":2: a value that starts with !",
		"- a":                                    "want object",
		"limits:\n  timeout: soon":               ":2: limits.timeout",
		"Models: []":                             `did you mean "models"`,
		"models: [{ref: a, id: a, type: gpt}]":   "must be one of",
		"default_model: ${NOT_SET}":              "which is not set",
		"models:\n- {ref: a, id: a, type: xai}\n- {ref: a, id: b, type: xai}": ":3: an earlier profile",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: want %q, got %v", text, want, err)
		}
	}
}

func TestAnOptionalServerWithoutItsVariableIsLeftOut(t *testing.T) {
	const server = `mcpServers: {s: {command: "${A}", args: ["${B}"], optional: %t}}`
	if settings, err := load(t, fmt.Sprintf(server, true)); err != nil || len(settings.MCPServers) != 0 || !strings.Contains(settings.Warnings[0], "not set") {
		t.Errorf("%+v, %v", settings, err)
	}
	if _, err := load(t, fmt.Sprintf(server, false)); err == nil {
		t.Error("a required server was passed over")
	}
}

func TestABadEnvFileIsNotQuoted(t *testing.T) {
	path := filepath.Join(t.TempDir(), "env")
	if err := os.WriteFile(path, []byte("KEY=\"sk-secret\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(Source{EnvFile: path, Env: Env{}}); err == nil || strings.Contains(err.Error(), "sk-secret") {
		t.Errorf("got %v", err)
	}
}

func FuzzSettings(f *testing.F) {
	f.Add(everyKey)
	f.Add("x-a: &a {b: *a}\nlimits: {<<: *a}")
	f.Fuzz(func(t *testing.T, text string) {
		document, err := ParseYAML("f", []byte(text))
		if err != nil {
			return
		}
		(&project{document: document}).needs(nil)
		merged := layers{settings: &Settings{unsetIn: map[string]error{}}, merged: map[string]any{}}
		if merged.add(document, true, "") == nil {
			if err := merged.finish(); err != nil {
				t.Errorf("a file that passed its checks did not load: %v", err)
			}
		}
	})
}
