package tools

import (
	"slices"
	"strings"
	"testing"

	"github.com/errand/errand/run/internal/outline"
	"github.com/errand/errand/run/internal/testenv"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/tools/splice"
	"github.com/errand/errand/run/workspace"
)

func TestBrokenAsksTheCompiler(t *testing.T) {
	// Each gap is valid code that the grammar rejects.
	for _, c := range []struct{ compiler, path, gap, broken string }{
		{"python3", "a.py", "def f():\n    (a.\nb)\n", "def f():\nreturn 1\n"},
		{"node", "a.js", "let a = 1\nwith (a) { var x = a < b > (c), y = 010 }\n<!-- old", "import a from 'a'\nlet = = 1\n"},
		{"javac", "A.java", "class A { \\u0069nt x; }", "class A {\nint x }\n"},
		{"rustc", "a.rs", "fn f() { let async = 1; try!(g(async)); }\ntrait T = Send;", "fn f() {\nlet = ; }\n"},
		{"tsc", "a.ts", "interface A<in out T> { a: T }\nexport type * as b from 'b'", "let a = 1\nlet b: = 2\n"},
	} {
		t.Run(c.compiler, func(t *testing.T) {
			testenv.Need(t, c.compiler)
			b := newBench(t, nil)
			if outline.Check(t.Context(), c.path, []byte(c.gap)) == nil {
				t.Error("the grammar has closed this gap; find another")
			}
			if got := broken(t, b.Set, c.path, nil, []byte(c.gap)); got != "" {
				t.Errorf("valid code: %s", got)
			}
			b.givesExactly("write", args{"path": c.path, "content": c.gap}, "Created "+c.path+" ("+text.Count(splice.CountLines(c.gap), "line")+").")
			if got := broken(t, b.Set, c.path, []byte(c.gap), []byte(c.broken)); !strings.HasPrefix(got, c.path+": line 2: ") {
				t.Errorf("broken code: %q", got)
			}
		})
	}
}

func TestBrokenWithoutACompiler(t *testing.T) {
	b := newBench(t, nil, func(o *workspace.Options) { o.Env = []string{"PATH=" + t.TempDir()} })
	for _, c := range []struct {
		path, before, after string
		broken              bool
	}{
		{"a.py", "x = 1", "x = = 1", false},
		{"a.go", "package a", "package a\nfunc", true},
		{"a.go", "package a\nfunc", "package a\nvar", false},
		{"a.json", "{}", "\uFEFF{}", false},
		{"a.json", "\xff\xfe{\x00}\x00", "\xff\xfe{\x00", true},
		{"x/testdata/a.json", "{}", "{", false},
	} {
		if got := broken(t, b.Set, c.path, []byte(c.before), []byte(c.after)); (got != "") != c.broken {
			t.Errorf("%s %q: got %q", c.path, c.after, got)
		}
	}
	b.gives("write", args{"path": "a.py", "content": "x = = 1"}, "may now have")
}

func broken(t *testing.T, s *Set, path string, before, after []byte) string {
	return strings.Join(s.Broken(t.Context(), slices.Values([]Revision{{path, before, after}}), 1), "")
}
