package outline

import (
	"fmt"
	"strings"
	"testing"
)

func TestOutlines(t *testing.T) {
	for _, c := range []struct{ path, source, symbols, imports string }{
		{"a.go", "package a\nimport (\"fmt\"; x \"m/b\")\ntype T[K any] struct{}\nfunc (t *T[K]) M() {\n}\nconst (\nA = 1\n)\nvar _ = 1",
			"T:3-3 T.M:4-5 A:7-7", "fmt m/b"},
		{"a.py", "import os, a.b as c\nfrom . import d\nfrom ..e import f, g\nLIMIT = 1\n@wrap\nclass A:\n    async def m(self):\n        from h import *\n        def inner(): 'import no'\n\nif x:\n    def f(): pass\n",
			"LIMIT:4-4 A:5-9 A.m:7-9 f:12-12", "..e.f ..e.g .d a.b h.* os"},
		{"a.js", "import x from './x'\nconst y = require('y')\nexport const f = () =>\n <a/>\nclass A { m() { import('./z') } }\nA.prototype.p = function () {}\nmodule.exports = { g() {}, h: () => 1, n: 2 }\nexport * from \"./w\"",
			"f:3-4 A:5-5 A.m:5-5 A.p:6-6 g:7-7 h:7-7", "./w ./x ./z y"},
		{"a.ts", "import q = require('q')\nexport interface I { m(): void }\nnamespace N { export type T = 1 }\nconst n = <number>x, k = 2\nexport default function main() {}",
			"I:2-2 I.m:2-2 N:3-3 N.T:3-3 n:4-4 k:4-4 main:5-5", "q"},
		{"A.java", "package p;\nimport a.B;\nimport static c.D.*;\nclass A {\n int n = 1;\n A() {}\n enum E { X; void m() {} }\n}",
			"A:4-8 A.n:5-5 A.A:6-6 A.E:7-7 A.E.X:7-7 A.E.m:7-7", "a.B c.D.*"},
		{"a.rs", "mod m;\nuse crate::{a::{self, B}, c as d};\nstruct S<T>(T);\nimpl<T> Tr for S<T> {\n fn f() {}\n}\nmod tests { use super::*; fn t() {} }",
			"S:3-3 S.f:5-5 tests:7-7 tests.t:7-7", "crate::a crate::a::B crate::c self::* self::m"},
	} {
		outline := Parse(t.Context(), c.path, []byte(c.source))
		var symbols []string
		for _, symbol := range outline.Symbols {
			symbols = append(symbols, fmt.Sprintf("%s:%d-%d", symbol.Name, symbol.Line, symbol.EndLine))
		}
		if got := strings.Join(symbols, " "); got != c.symbols {
			t.Errorf("%s: symbols %q, want %q", c.path, got, c.symbols)
		}
		if got := strings.Join(outline.Imports, " "); got != c.imports {
			t.Errorf("%s: imports %q, want %q", c.path, got, c.imports)
		}
		if problem := Check(t.Context(), c.path, []byte(c.source)); problem != nil {
			t.Errorf("%s: %v", c.path, problem)
		}
	}
}

func TestSkimAgreesWithParse(t *testing.T) {
	source := []byte("class A:\n  def f(self,\nx):\n    '''\ndef no(): \\'''\n''' # (\n    if x:\n       import a\n# c\n    y = 1 + \\\r\n2\n  def g(): pass\n  class B:\n    z = '#('\ndef h():\n\tfrom b import (\n\t\tc)\nk = 1")
	describe := func(outline Outline) (text string) {
		for _, symbol := range outline.Symbols {
			text += fmt.Sprint(symbol.Name, symbol.Line, " ")
		}
		return text + fmt.Sprint(outline.Imports)
	}
	const want = "A1 A.f2 A.g12 A.B13 A.B.z14 h15 k18 [a b.c]"
	if skimmed, parsed := describe(Skim(t.Context(), "a.py", source)), describe(Parse(t.Context(), "a.py", source)); skimmed != want || parsed != want {
		t.Errorf("skimmed %q, parsed %q", skimmed, parsed)
	}
}

func TestCheck(t *testing.T) {
	for _, c := range []struct {
		path, source string
		line         int // 0 if valid
	}{
		{"a.go", "package a\nfunc f( {\n", 2},
		{"a.py", "x = 1\ndef f(:\n  pass\n", 2},
		{"a.py", "def f():\nreturn 1\n", 1},
		{"a.py", "def f():\n    a\n      b\n", 3},
		{"a.py", "def f():\n    a\n  b\n", 3},
		{"a.py", "try:\n    a\nb\n", 1},
		{"a.py", "if a:\n    b\n  else:\n    c\n", 3},
		{"a.py", "if a: b; c\nelse:\n  # why\n      d = [\n 1]\n      e\nmatch a:\n  case 1:\n    pass\n", 0},
		{"a.ts", "let a = 1\nlet b: = 2\n", 2},
		{"A.java", "class A {\n int a = 1\n}", 2},
		{"a.rs", "fn a() {}\nfn b() { let = ; }", 2},
		{"a.json", "{\n\"a\": 1,\n}", 3},
		{"a.json", "{\"u\": \"http://x\",}", 1},
		{"a.json", "{\"a\": 1\n", 1},
		{"a.json", "{}\n{}\n", 0},
		{"a.json", "", 0},
		{"a.json", "// why\n{\"a\": 1,} // end", 0},
		{"a.json", "// why\n{\"a\": 1\n\"b\": 2}", 3},
		{"a.json", "{\"a\": {{ value }}}", 0},
		{"package.json", "// why\n{}", 1},
		{"tsconfig.base.json", "{\"a\": [1,],}", 0},
		{"a.yml", "a: 1\nb: [1\nc: 2\n", 3},
		{"a.yml", "a: ${{ x }}\nb: \"open\n", 2},
		{"a.yaml", "a: !Ref b\r\n---\r\nc: &d 1\r\n", 0},
		{"a.yaml", "{{- if .Values.a }}\na: [\n{{- end }}\n", 0},
		{"a.yaml", strings.Repeat("[", 100000), 0},
		{"a.yaml", "? [a, b]\n: c\n", 0},
		{"a.yaml", strings.Repeat("- a\n", 70000) + "- \"b\n", 0},
		{"a.yaml", "{a: [b, c], [d, e]: f}\n", 0},
		{"a.yaml", "a: &x\n  b: 1\n c: 2\n", 3},
		{"a.txt", "{", 0},
	} {
		line := 0
		problem := Check(t.Context(), c.path, []byte(c.source))
		if problem != nil {
			line = problem.Line
		}
		if line != c.line {
			t.Errorf("%s %.60q: got %v, want line %d", c.path, c.source, problem, c.line)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("import a from 'b'\nclass A { f() {} }\n")
	f.Add("package a\nfunc (")
	f.Fuzz(func(t *testing.T, source string) {
		for _, path := range []string{"a.go", "a.py", "a.js", "a.java", "a.rs", "a.json", "a.yml"} {
			Check(t.Context(), path, []byte(source))
			Skim(t.Context(), path, []byte(source))
			for _, symbol := range Parse(t.Context(), path, []byte(source)).Symbols {
				if symbol.Start > symbol.End || symbol.End > len(source) {
					t.Errorf("%s: %+v", path, symbol)
				}
			}
		}
	})
}

func TestDeclaration(t *testing.T) {
	for _, c := range []struct{ path, source, want string }{
		{"a.py", "@wrap\ndef f(\n  a: int = 1,\n) -> int: return 2", "deff(a:int=1)->int"},
		{"a.py", "LIMIT: int = max(1, 2)", "LIMIT:int"},
		{"a.go", "package a\nfunc (t T) F(a int,\n b string) error { return nil }", "func(tT)F(aint,bstring)error"},
		{"a.ts", "export const f = (a: number) => a + 1", "exportconstf=(a:number)"},
		{"a.ts", "type A = string", "typeA=string"},
		{"a.rs", "fn f<T>(a: T) -> u8 { 1 }", "fnf<T>(a:T)->u8"},
	} {
		if got := Parse(t.Context(), c.path, []byte(c.source)).Symbols[0].Declaration([]byte(c.source)); got != c.want {
			t.Errorf("%q: got %q", c.source, got)
		}
	}
}
