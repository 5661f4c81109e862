package tools

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/errand/errand/run/internal/testenv"
	"github.com/errand/errand/run/workspace"
)

func edit(path, old, updated string) args {
	return args{"path": path, "old_text": old, "new_text": updated}
}

func TestCreateEditAndOverwrite(t *testing.T) {
	b := newBench(t, map[string]string{"dos": "\uFEFFa\r\nb\r\n", "blob": "\x00", "tabs": "if (ready) {\n\tlaunch(now); \n}\n"})
	b.gives("text_edit", args{"path": "d/new", "new_text": "a a\n"}, "Created d/new (1 line)")
	b.fails("text_edit", args{"path": "d/new", "new_text": "x"}, "already exists")
	b.fails("text_edit", edit("d/new", "a", "b"), "matches 2 times")
	output, err := b.try("text_edit", args{"path": "d/new", "old_text": "a", "new_text": "b", "replace_all": true})
	if err != nil || len(output.Edits) != 1 || output.Edits[0].Path != b.w.Abs("d/new") || *output.Edits[0].Before != "a a\n" || output.Edits[0].After != "b b\n" {
		t.Errorf("got %+v, %v", output, err)
	}
	b.gives("write", args{"path": "dos", "content": "a\nc\n"}, "Overwrote", "CRLF")
	b.holds("dos", "\uFEFFa\r\nc\r\n")
	b.gives("write", args{"path": "dos", "content": "a\nc\n"}, "unchanged")
	b.gives("write", args{"path": "none", "content": ""}, "Created")
	b.fails("text_edit", edit("blob", "a", "b"), "binary")
	b.fails("text_edit", edit("absent", "a", "b"), "does not exist")
	b.fails("write", args{"path": "d", "content": "x"}, "directory")
	b.fails("text_edit", edit("tabs", "    launch(later);", "x"), "2\t→launch(now);·")
}

func TestEditKeepsModesAndLinks(t *testing.T) {
	b := newBench(t, map[string]string{"run": "a"})
	if err := errors.Join(os.Chmod(b.w.Abs("run"), 0o750), os.Symlink("run", b.w.Abs("soft")), os.Link(b.w.Abs("run"), b.w.Abs("hard"))); err != nil {
		testenv.Missing(t, err)
	}
	b.gives("read", args{"path": "run"})
	b.gives("text_edit", edit("soft", "a", "b"))
	b.gives("text_edit", edit("run", "b", "c"))
	b.holds("run", "c")
	b.holds("hard", "a") // The other name could be in a package store.
	if info, _ := os.Stat(b.w.Abs("soft")); info.Mode() != 0o750 {
		t.Errorf("mode %v", info.Mode())
	}
}

func TestChangesByOthersAreNotOverwritten(t *testing.T) {
	b := newBench(t, map[string]string{"a": "one\n", "unread": "x"}, unconfined)
	b.gives("text_edit", edit("unread", "x", "y"))
	b.gives("read", args{"path": "a"})
	b.put("a", "one\ntheirs\n")
	b.fails("write", args{"path": "a", "content": "mine"}, "someone else")
	b.gives("bash", args{"command": "echo more >> a"})
	b.fails("text_edit", edit("a", "one", "two"), "someone else")

	b.gives("read", args{"path": "a"})
	b.gives("bash", args{"command": "echo own >> a"})
	b.gives("text_edit", edit("a", "one", "two"))
	b.put("a", "two\ntheirs\nmore\nown\n") // saved again, unchanged
	b.gives("text_edit", edit("a", "own", "OWN"))
	b.gives("bash", args{"command": "echo own > a"})
	b.put("a", "theirs again\n")
	b.fails("write", args{"path": "a", "content": "mine"}, "someone else")
	b.holds("a", "theirs again\n")
}

func TestEditorBuffers(t *testing.T) {
	buffer := "unsaved"
	b := newBench(t, map[string]string{"a": "disk"}, func(o *workspace.Options) {
		o.Files.Read = func(context.Context, string) (string, error) { return buffer, nil }
		o.Files.Write = func(_ context.Context, _, text string) error { buffer = text; return nil }
	})
	b.givesExactly("read", args{"path": "a"}, "1\tunsaved")
	b.gives("text_edit", edit("a", "un", "not "))
	b.holds("a", "disk")
	b.contains(buffer, "not saved")
	buffer += ", typed"
	b.fails("write", args{"path": "a", "content": "x"}, "someone else")
}

func TestMaskingNeverCorruptsAFile(t *testing.T) {
	b := newBench(t, map[string]string{"conf": "key=" + madeUpKey + "\nn=1\n"})
	b.givesExactly("read", args{"path": "conf"}, "1\tkey=[masked:KEY]\n2\tn=1")
	b.gives("text_edit", edit("conf", "key=[masked:KEY]", "token=[masked:KEY]"))
	b.gives("write", args{"path": "conf", "content": "n=2\ntoken=[masked:KEY]\n"})
	b.gives("text_edit", args{"path": "conf", "old_text": "2", "new_text": "3", "replace_all": true}, "at line 1")
	b.holds("conf", "n=3\ntoken="+madeUpKey+"\n")
	b.fails("text_edit", edit("conf", "tokens=[masked:KEY]", "x"), "2\ttoken=[masked:KEY]")
	b.fails("write", args{"path": "copy", "content": "[masked:KEY]"}, "does not hold")
	b.gives("write", args{"path": "doc", "content": "It looks like [masked:NAME]."})
}

func TestEditBySymbol(t *testing.T) {
	b := newBench(t, map[string]string{
		"a.py": "class A:\n    def f(self):\n        return 1\n\n    def g(self):\n        return 1\n\nclass B:\n    def g(self): ...\n",
		"a.go": "package a\n\n// F is old.\nfunc F() {}\n",
	})
	b.gives("text_edit", args{"path": "a.py", "symbol": "A.g", "old_text": "return 1", "new_text": "return 3"}, "line 6")
	b.gives("text_edit", args{"path": "a.py", "symbol": "A.g", "edits": []args{{"old_text": "return", "new_text": "yield"}, {"old_text": "yield 3", "new_text": "return 2"}}}, "line 6")
	b.gives("text_edit", args{"path": "a.py", "symbol": "f", "new_text": "def f(self, x):\n    return x\n"})
	b.fails("text_edit", args{"path": "a.py", "symbol": "g", "new_text": "x"}, "A.g at line 5, B.g at line 9")
	b.holds("a.py", "class A:\n    def f(self, x):\n        return x\n\n    def g(self):\n        return 2\n\nclass B:\n    def g(self): ...\n")
	b.gives("text_edit", args{"path": "a.go", "symbol": "F", "new_text": "// F is new.\nfunc F() {\n\tF()\n}"})
	b.gives("text_edit", args{"path": "a.go", "symbol": "F", "new_text": "func F(int) {}"})
	b.holds("a.go", "package a\n\n// F is new.\nfunc F(int) {}\n")
}

func TestEditNamesDependants(t *testing.T) {
	b := newBench(t, map[string]string{
		"lib.py": "def area(r):\n    return 3\n\ndef other():\n    pass\n", "use.py": "from lib import area\narea(1)",
		"idle.py": "import lib", "own.py": "def area(): pass",
	})
	b.givesExactly("text_edit", edit("lib.py", "3", "3.1"), "Edited lib.py at line 2.")
	b.gives("text_edit", edit("lib.py", "(r)", "(r, unit)"), "area has a new signature; it may be used in use.py.")
	b.gives("text_edit", edit("lib.py", "area", "size"), "area was removed or renamed; it may be used in use.py.")
}

func TestEditReportsNewSyntaxErrors(t *testing.T) {
	b := newBench(t, map[string]string{"a.go": "package a\n\nvar x = 1\n", "a.json": "{\n\"a\": 1\n}"})
	b.gives("text_edit", edit("a.go", "1", ")"), "now has a syntax error at line 3", "3\tvar x = )")
	b.givesExactly("text_edit", edit("a.go", "x", "y"), "Edited a.go at line 3.")
	b.gives("text_edit", edit("a.json", "1", "1,"), "syntax error at line 3")
	b.gives("write", args{"path": "a.yml", "content": "a: \"b\n"}, "syntax error")
	b.gives("write", args{"path": "a.py", "content": "def f(:\n"}, "syntax error at line 1")
	if text := b.gives("write", args{"path": "b.json", "content": "{\"" + strings.Repeat("x", 290) + madeUpKey + "\"}"}, "syntax error"); strings.Contains(text, madeUpKey[:6]) {
		t.Errorf("part of a secret is shown: %s", text)
	}
}

func TestSeveralEdits(t *testing.T) {
	b := newBench(t, map[string]string{"a.py": "x = 1\r\ndef f():\r\n    return x\r\n"})
	change := func(before, after string) args { return args{"old_text": before, "new_text": after} }
	b.fails("text_edit", args{"path": "a.py", "edits": []args{change("absent", ""), change("x = 1", "y = 1"), change("  ", " ")}},
		"nothing was written, because 2 of the 3", "edit 1: old_text was not found", "edit 3: old_text matches")
	b.fails("text_edit", args{"path": "a.py", "edits": []args{{"path": "b.py", "old_text": "x", "new_text": ""}}}, "for one file")
	b.fails("text_edit", args{"path": "a.py", "edits": []args{{"colour": "x", "new_text": ""}}}, "unknown argument")
	b.fails("text_edit", args{"path": "a.py", "old_text": "x = 1"}, "new_text is missing")
	b.gives("text_edit", args{"path": "a.py", "edits": []args{
		{"old_text": "x", "new_text": "y", "replace_all": true}, change("y = 1", "y = 2"), {"symbol": "f", "new_text": "def f():\n    return -y"},
	}}, "in 2 places", "at line 1", "Replaced f")
	b.holds("a.py", "y = 2\r\ndef f():\r\n    return -y\r\n")
}

func TestUsersAreNamedOnlyForANewDeclaration(t *testing.T) {
	b := newBench(t, map[string]string{"lib.py": "SIZE = 1\ndef area(\n    w,\n):\n    return w\n", "use.py": "from lib import area, SIZE\n"})
	b.givesExactly("text_edit", edit("lib.py", "return w", "return w * w"), "Edited lib.py at line 5.")
	b.givesExactly("text_edit", edit("lib.py", "SIZE = 1", "SIZE = 2"), "Edited lib.py at line 1.")
	b.gives("text_edit", edit("lib.py", "    w,", "    w, h,"), "area has a new signature; it may be used in use.py.")
}

func TestAMissingSymbolShowsItsLines(t *testing.T) {
	b := newBench(t, map[string]string{"a.py": "def f():\n    total = 1\n    subtotal = 2\n    return total\n"})
	b.fails("read", args{"path": "a.py", "symbol": "f.total"}, "2\t    total = 1\n4\t    return total")
}

func TestAnEmptyListOfEditsIsNamed(t *testing.T) {
	newBench(t, map[string]string{"a": "x"}).fails("text_edit", args{"path": "a", "edits": []args{}}, "edits is empty")
}
