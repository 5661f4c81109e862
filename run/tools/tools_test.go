package tools

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/errand/errand/run/internal/testenv"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/schemas"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	m.Run()
}

const madeUpKey = "made-up-4f9a1c77e2b05d36"

type args = map[string]any

// bench is a workspace with its tools.
type bench struct {
	testing.TB
	*Set
	tools  []*loop.Tool
	denied []schemas.Denial
}

func newBench(t testing.TB, files map[string]string, adjust ...func(*workspace.Options)) *bench {
	options := workspace.Options{Dir: t.TempDir(), Env: os.Environ()}
	for _, change := range adjust {
		change(&options)
	}
	w, err := workspace.Open(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { w.Close() })
	w.Masker().AddNamed("KEY", madeUpKey)
	b := &bench{TB: t, Set: New(w, t.TempDir())}
	b.tools = b.Tools()
	for name, text := range files {
		b.put(name, text)
	}
	return b
}

// unconfined lets commands run on machines without a sandbox.
func unconfined(options *workspace.Options) { options.Permissions.Mode = schemas.Full }

func (b *bench) put(name, text string) {
	b.Helper()
	if err := os.MkdirAll(filepath.Dir(b.w.Abs(name)), 0o755); err != nil {
		b.Fatal(err)
	}
	if err := os.WriteFile(b.w.Abs(name), []byte(text), 0o644); err != nil {
		b.Fatal(err)
	}
}

func (b *bench) holds(name, want string) {
	b.Helper()
	if got, err := os.ReadFile(b.w.Abs(name)); string(got) != want {
		b.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func (b *bench) context() context.Context {
	return workspace.WithCaller(b.Context(), workspace.Caller{OnDenied: func(denial schemas.Denial) { b.denied = append(b.denied, denial) }})
}

func (b *bench) try(name string, arguments args) (loop.Output, error) {
	raw, _ := json.Marshal(arguments)
	return b.tools[slices.IndexFunc(b.tools, func(tool *loop.Tool) bool { return tool.Name == name })].Call(b.context(), string(raw))
}

// gives checks that a call succeeds with a text that holds each of parts.
func (b *bench) gives(name string, arguments args, parts ...string) string {
	b.Helper()
	output, err := b.try(name, arguments)
	if err != nil {
		b.Fatalf("%s: %v", name, err)
	}
	b.contains(output.Text, parts...)
	return output.Text
}

func (b *bench) givesExactly(name string, arguments args, want string) {
	b.Helper()
	if got := b.gives(name, arguments); got != want {
		b.Errorf("%s %v:\n got %.600q\nwant %q", name, arguments, got, want)
	}
}

func (b *bench) fails(name string, arguments args, parts ...string) {
	b.Helper()
	output, err := b.try(name, arguments)
	if err == nil {
		b.Fatalf("%s succeeded: %s", name, output.Text)
	}
	b.contains(err.Error(), parts...)
}

func (b *bench) contains(text string, parts ...string) {
	b.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			b.Errorf("no %q in:\n%.1000s", part, text)
		}
	}
}

func TestDefinitionsFitTheFirstRequest(t *testing.T) {
	var wire []args
	for _, tool := range newBench(t, nil).tools {
		wire = append(wire, args{"name": tool.Name, "description": tool.Description, "input_schema": tool.Schema})
	}
	data, err := json.Marshal(wire)
	if t.Log(len(data), "bytes"); err != nil || len(data) > 2950 || len(wire) != 8 {
		t.Errorf("%d tools take %d bytes, %v", len(wire), len(data), err)
	}
}

func TestSchemasNameTheArguments(t *testing.T) {
	for name, arguments := range map[string]any{
		"read": readArguments{}, "write": writeArguments{}, "text_edit": editArguments{}, "grep": grepArguments{}, "glob": globArguments{},
		"bash": bashArguments{}, "git": gitArguments{}, "project_map": mapArguments{}, "web_search": webSearchArguments{},
		"apply_patch": patchArguments{}, "fast_edit": fastEditArguments{}, "update_knowledge": knowledgeArguments{},
	} {
		var schema struct{ Properties json.RawMessage }
		var properties args
		source := Define[struct{}](name, loop.Other, nil).Schema
		_, err := schemas.Compile(source)
		kind := reflect.TypeOf(arguments)
		if err := errors.Join(err, json.Unmarshal(source, &schema), json.Unmarshal(schema.Properties, &properties), checkNames(schema.Properties, kind)); err != nil || len(properties) != kind.NumField() {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestUnknownArguments(t *testing.T) {
	b := newBench(t, map[string]string{"a": "x"})
	b.fails("text_edit", args{"path": "a", "oldText": "x", "new_text": "y"}, `did you mean "old_text"`)
	b.fails("read", args{"path": "a", "start_line": 3}, "known: path, offset")
	b.gives("read", args{"path": "a", "description": "Look at a"}, "x")
}

func TestHiddenPathsStayHidden(t *testing.T) {
	outside := t.TempDir()
	b := newBench(t, map[string]string{
		".env": "WORD=1", "vault/a.py": "def word(): pass", ".git/word": "word", "open.py": "from vault.a import *\ndef word(): pass",
		"vault/b.py": "from open import word", filepath.Join(outside, "a.py"): "def word(): pass",
	}, func(o *workspace.Options) { o.Permissions.DenyPaths = []string{"vault/**"} })
	if err := errors.Join(os.Symlink(outside, b.w.Abs("out")), os.Symlink(".env", b.w.Abs("alias"))); err != nil {
		testenv.Missing(t, err)
	}
	b.givesExactly("grep", args{"pattern": "(?i)word"}, "open.py\n2:def word(): pass")
	b.givesExactly("glob", args{"pattern": "**"}, "alias\nopen.py\nout")
	b.givesExactly("read", args{"path": "."}, ". is a folder. It holds:\nalias\nopen.py\nout")
	shown := b.gives("project_map", args{}) + b.gives("project_map", args{"query": "word"}) + b.gives("project_map", args{"path": "open.py"}) +
		b.gives("text_edit", args{"path": "open.py", "old_text": "word", "new_text": "other"})
	if strings.Contains(shown, "vault/") || strings.Contains(shown, ".env") || b.denied != nil {
		t.Errorf("denied %v, and showed:\n%s", b.denied, shown)
	}
	for _, path := range []string{".env", "alias", "vault/a.py", "out/a.py"} {
		b.fails("read", args{"path": path}, "denied")
		b.fails("grep", args{"pattern": "word", "path": path}, "denied")
		b.fails("project_map", args{"path": path}, "denied")
	}
	b.fails("glob", args{"pattern": "out/*"}, "denied")
	b.denied = nil
	b.fails("write", args{"path": "out/new", "content": "x"}, "--allow-write")
	if len(b.denied) != 1 || b.denied[0].Action != workspace.ActionWrite {
		t.Errorf("denied %v", b.denied)
	}
}

func BenchmarkNew(b *testing.B) {
	w := newBench(b, nil).w
	for b.Loop() {
		New(w, "").Tools()
	}
}
