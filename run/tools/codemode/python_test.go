package codemode

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"pgregory.net/rapid"

	"github.com/errand/errand/run/internal/testenv"
	"github.com/errand/errand/run/tools/codemode/interpreter"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/secret"
	"github.com/errand/errand/schemas"
)

const (
	showHelper      = "def show(*values):\n    print(json.dumps(values))\n"
	starlarkHelpers = showHelper + "def fails(f):\n    return catch(f)[1] != None\n"
	pythonHelpers   = "import base64, glob, json, math, os, re, shutil, signal, subprocess, tempfile, time\n" + showHelper +
		"def fails(f):\n    try:\n        f()\n    except Exception:\n        return True\n    return False\n"
)

func sampleTree(t *testing.T) string {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"a.txt": "one\ntwé\nthree", "crlf.txt": "a\r\nb\rc", ".hidden": "", "src/m.py": "m", "src/deep/n.py": "n", "src/deep/o.txt": "o",
	} {
		path := filepath.Join(dir, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func newMachine(t *testing.T, options workspace.Options) *Machine {
	options.Dir, options.Masker = sampleTree(t), secret.New()
	options.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "TMPDIR=" + t.TempDir(), "TZ=UTC"}
	w, err := workspace.Open(options)
	if err != nil {
		t.Fatal(err)
	}
	m := &Machine{Host: Host{Workspace: w, Env: options.Env, Editor: options.Files.Write != nil}}
	t.Cleanup(func() { m.Close(); w.Close() })
	return m
}

func runChunk(t *testing.T, m *Machine, code string) (string, error) {
	var printed strings.Builder
	_, err := m.Run(t.Context(), &Script{Printed: &printed}, interpreter.Chunk{Name: "test", Code: code})
	return printed.String(), err
}

// sameAsPython runs code in both languages.
func sameAsPython(t *testing.T, code string) {
	testenv.Need(t, "python3")
	m := newMachine(t, workspace.Options{Permissions: schemas.Permissions{Mode: schemas.Workspace, AllowNetwork: true}})
	helpers := pythonHelpers
	if strings.Contains(code, "requests.") {
		helpers += "try:\n    import requests\nexcept ImportError:\n    try:\n        from pip._vendor import requests\n    except ImportError:\n        exit(9)\n"
	}
	script := filepath.Join(t.TempDir(), "snippet.py")
	if err := os.WriteFile(script, []byte(helpers+code), 0o644); err != nil {
		t.Fatal(err)
	}
	var stderr bytes.Buffer
	python := exec.Command("python3", "-u", "-X", "utf8", script)
	python.Dir, python.Env, python.Stderr = sampleTree(t), m.Env, &stderr
	want, err := python.Output()
	if python.ProcessState.ExitCode() == 9 {
		testenv.Missing(t, "Python has no requests")
	} else if err != nil {
		t.Fatalf("python3: %v: %s", err, &stderr)
	}
	got, err := runChunk(t, m, starlarkHelpers+code+"\nNone")
	if err != nil {
		t.Fatal(err)
	}
	gotLines, wantLines := strings.Split(got, "\n"), strings.Split(string(want), "\n")
	if len(gotLines) != len(wantLines) {
		t.Fatalf("got\n%s\nand Python gives\n%s", got, want)
	}
	for i := range wantLines {
		if gotLines[i] != wantLines[i] {
			t.Errorf("line %d:\nStarlark %s\nPython   %s", i+1, gotLines[i], wantLines[i])
		}
	}
}

func TestModulesAgreeWithPython(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/moved", http.RedirectHandler("/echo", http.StatusFound))
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
		_ = json.NewEncoder(w).Encode([]string{
			r.Method, r.URL.RawQuery, string(body), r.Header.Get("Content-Type"), r.Header.Get("X-Note"), r.Header.Get("Authorization"), r.Header.Get("Cookie"),
		})
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	snippets, err := txtar.ParseFile("testdata/python.txtar")
	if err != nil {
		t.Fatal(err)
	}
	for _, snippet := range snippets.Files {
		t.Run(snippet.Name, func(t *testing.T) { sameAsPython(t, fmt.Sprintf("URL = %q\n%s", server.URL, snippet.Data)) })
	}
}

func TestGeneratedInputsAgreeWithPython(t *testing.T) {
	joined := func(pieces ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6), func(chosen []string) string { return strings.Join(chosen, "") })
	}
	paths, subjects := joined("/", ".", "..", "a", "b.c"), joined("a", "b", "ab", "1", " ", "\n", "é")
	patterns := joined("a", "b+", "(a|b)", `(\d)?`, "[^a]", `\b`, `\w*`, `\s`, "$", "^", ".", "(?=a)", "(?:ab)*")
	var code strings.Builder
	for seed := range 300 {
		fmt.Fprintf(&code, "p, r, s = %q, %q, %q\n", paths.Example(seed), patterns.Example(seed), subjects.Example(seed))
		fmt.Fprintf(&code, "show(p, r, s, os.path.normpath(p), os.path.split(p), os.path.splitext(p), re.findall(r, s), re.split(r, s), re.sub(r, '<\\\\g<0>>', s), %s)\n",
			fmt.Sprintf("float(%q)", fmt.Sprint(rapid.Float64().Example(seed))))
	}
	sameAsPython(t, code.String())
}
