package codemode

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/run/tools/codemode/interpreter"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/schemas"
)

func TestModulesLoadByName(t *testing.T) {
	m := newMachine(t, workspace.Options{Permissions: schemas.Permissions{Mode: schemas.Workspace}})
	got, err := runChunk(t, m, `load("os.star", "os", ls="listdir")`+"\n"+`load("json.star", j="json")`)
	if err == nil {
		got, err = runChunk(t, m, `j.dumps([ls("src"), os.environ()["TZ"], os.path.sep])`)
	}
	if want := `[["deep", "m.py"], "UTC", "/"]` + "\n"; got != want || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := runChunk(t, m, `load("../../secret.star", "x")`); err == nil || !strings.Contains(err.Error(), "no such module") {
		t.Errorf("got %v", err)
	}
}

func TestEditorGetsEachWriteWhole(t *testing.T) {
	var written, asked []string
	m := newMachine(t, workspace.Options{
		Permissions: schemas.Permissions{Mode: schemas.Ask},
		Approver: func(_ context.Context, question workspace.Approval) (workspace.Decision, error) {
			asked = append(asked, question.Edit.After)
			return workspace.AllowOnce, nil
		},
		Files: workspace.Files{
			Read:  func(context.Context, string) (string, error) { return "unsaved", nil },
			Write: func(_ context.Context, _, text string) error { written = append(written, text); return nil },
		},
	})
	_, err := runChunk(t, m, "text = open('a.txt').read()\nf = open('a.txt', 'w')\nf.write(text)\nf.write('!')\nopen('a.txt', 'a').write('?')")
	onDisk, _ := os.ReadFile(filepath.Join(m.Workspace.Dir(), "a.txt"))
	if want := []string{"unsaved!", "unsaved?"}; err != nil || !slices.Equal(written, want) || !slices.Equal(asked, want) || !strings.HasPrefix(string(onDisk), "one") {
		t.Errorf("wrote %q, asked about %q, left %q: %v", written, asked, onDisk, err)
	}
}

func TestRedirectPassesTheGate(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a declined address was reached") }))
	defer other.Close()
	first := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusFound))
	defer first.Close()
	m := newMachine(t, workspace.Options{
		Permissions: schemas.Permissions{Mode: schemas.Ask},
		Approver: func(_ context.Context, question workspace.Approval) (workspace.Decision, error) {
			if question.Target == first.URL {
				return workspace.AllowOnce, nil
			}
			return workspace.Deny, nil
		},
	})
	if _, err := runChunk(t, m, fmt.Sprintf("requests.get(%q)", first.URL)); err == nil || !strings.Contains(err.Error(), "denied: network "+other.URL) {
		t.Errorf("got %v", err)
	}
}

type onPrint func()

func (f onPrint) Write(data []byte) (int, error) { f(); return len(data), nil }

func TestStoppedScriptKeepsWhatItWrote(t *testing.T) {
	m := newMachine(t, workspace.Options{Permissions: schemas.Permissions{Mode: schemas.Workspace}})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	code := "open('a.txt', 'w').write('new')\nprint('now')\nwhile True:\n    pass"
	globals, err := m.Run(ctx, &Script{Printed: onPrint(cancel)}, interpreter.Chunk{Name: "test", Code: "kept = 1\n" + code})
	text, _ := os.ReadFile(filepath.Join(m.Workspace.Dir(), "a.txt"))
	if err == nil || errors.Is(err, ErrGone) || string(text) != "new" || !slices.Equal(globals, []string{"kept"}) {
		t.Errorf("left %q and %q: %v", text, globals, err)
	}
}

func TestRunawaysEndOnlyTheScript(t *testing.T) {
	m := newMachine(t, workspace.Options{Permissions: schemas.Permissions{Mode: schemas.Workspace}})
	m.MemoryMB = 64
	for _, code := range []string{
		"x = 'a' * 500000000\ntime.sleep(60)", "x = list(range(100000000))", "def f():\n    f()\nf()", "x = []\nx.append(x)\njson.dumps(x)",
		"x = []\nfor _ in range(10000000):\n    x = [x]\nstr(x)", strings.Repeat("(", 100_000),
	} {
		if _, err := runChunk(t, m, code); err == nil || len(err.Error()) > 2000 {
			t.Errorf("%.40q: %.200v", code, err)
		}
		if got, err := runChunk(t, m, "1 + 1"); got != "2\n" {
			t.Fatalf("after %.40q: %q, %v", code, got, err)
		}
	}
}

func TestErrorsNameWhatToWriteInstead(t *testing.T) {
	host := newMachine(t, workspace.Options{Permissions: schemas.Permissions{Mode: schemas.Workspace}}).Host
	for code, want := range map[string]string{
		"x = {1,2}": "set([1, 2])", "{x for x in y}": "set([1, 2])", "del x[0]": "pop(key)", "assert x": "no assert", "raise X()": "no raise",
		`"\d"`: `r"\d"`, "import os": "no import", "try:\n  pass": "catch(", "with x: pass": "no with", "x is None": "use ==", "2 ** 3": "pow(",
		`f"{x}"`: "f-strings", "sum(x for x in y)": "generator", "1 < 2 < 3": "do not chain", "class A: pass": "no class",
		"sys.argv": "Python has it", "mine": "If an earlier call defined it", "load('pwd.star', 'pwd')\npwd.getpwuid(0)": "id command",
		"load('grp.star', 'grp')\ngrp.getgrgid(0)": "id command", "load('signal.star', 'signal')\nos.kill(99999999, 0)": "kill -0 99999999",
	} {
		repl := &REPL{machine: Machine{Host: host}}
		output := repl.run(t.Context(), arguments{code, 60}, 1000)
		repl.Close()
		if !output.Failed || !strings.Contains(output.Text, want) || strings.Contains(output.Text, "globals") != (code == "mine") {
			t.Errorf("%s: %s", code, output.Text)
		}
	}
}

func TestViewFileShowsAnImageByItsContent(t *testing.T) {
	m := newMachine(t, workspace.Options{Permissions: schemas.Permissions{Mode: schemas.Workspace}})
	var picture bytes.Buffer
	if err := errors.Join(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))),
		os.WriteFile(filepath.Join(m.Workspace.Dir(), "shot.jpg"), picture.Bytes(), 0o644)); err != nil {
		t.Fatal(err)
	}
	var script Script
	_, err := m.Run(t.Context(), &script, interpreter.Chunk{Name: "test", Code: `view_file("shot.jpg")`})
	if shown := script.Output.Media; err != nil || len(shown) != 1 || shown[0].MIME != "image/png" || !bytes.Equal(shown[0].Data, picture.Bytes()) {
		t.Errorf("showed %v: %v", shown, err)
	}
}
