package tools

import (
	"fmt"
	"strings"
	"testing"
)

var searched = map[string]string{
	".gitignore": "dist/\n*.log\n", "dist/out.js": "function needle() {}", "src/x.log": "needle",
	".config": "needle", "src/a.ts": "one\nneedle\ntwo\nthree\n", "src/deep/b.js": "Needle\r\n", "wide.txt": "\xff\xfen\x00e\x00e\x00d\x00l\x00e\x00", "blob": "\x00needle",
}

func TestGrep(t *testing.T) {
	b := newBench(t, searched)
	b.givesExactly("grep", args{"pattern": "needle"}, ".config\n1:needle\n\nsrc/a.ts\n2:needle\n\nwide.txt\n1:needle")
	b.givesExactly("grep", args{"pattern": "e$", "path": "src", "count": true}, "src/a.ts:3\nsrc/deep/b.js:1\n[4 matching lines in 2 files.]")
	b.givesExactly("grep", args{"pattern": "(?i)needle$", "path": "src"}, "src/a.ts\n2:needle\n\nsrc/deep/b.js\n1:Needle")
	b.givesExactly("grep", args{"pattern": "needle", "path": "src/a.ts", "context": 1}, "src/a.ts\n1-one\n2:needle\n3-two")
	b.put("apart", "x\na\nb\nc\nx\n")
	b.givesExactly("grep", args{"pattern": "x", "path": "apart", "context": 1}, "apart\n1:x\n2-a\n--\n4-c\n5:x")
	for _, glob := range []string{"*.js", "!*.ts", "deep/*", "src/deep/**", "**/b.{js,jsx}"} {
		b.givesExactly("grep", args{"pattern": "eedle", "path": "src", "glob": glob}, "src/deep/b.js\n1:Needle")
	}
	b.gives("grep", args{"pattern": "needle", "path": "dist"}, "dist/out.js\n1:")
	b.gives("grep", args{"pattern": "needle", "path": "blob"}, "No matches", "1 binary file")
	b.fails("grep", args{"pattern": "f("}, "missing closing )", `Put \ before`)
	b.fails("grep", args{"pattern": "a", "path": "scr"}, "does not exist")
}

func TestGrepUnconfined(t *testing.T) {
	b := newBench(t, searched, unconfined)
	b.givesExactly("grep", args{"pattern": "Needle"}, "src/deep/b.js\n1:Needle")
	b.givesExactly("grep", args{"pattern": "Needle", "path": "src/deep/b.js"}, "src/deep/b.js\n1:Needle")
}

func TestGrepIsBounded(t *testing.T) {
	files := map[string]string{"long": strings.Repeat("x", 3<<20) + madeUpKey + strings.Repeat("y", 285) + "needle" + strings.Repeat("z", 1<<20)}
	var want strings.Builder
	for i := range 300 {
		name := fmt.Sprintf("d%02d/%03d", i/7, i)
		if files[name] = "hay"; i < maxMatches {
			want.WriteString(name + "\n1:hay\n\n")
		}
	}
	b := newBench(t, files)
	cut := b.gives("grep", args{"pattern": "hay"}, strings.TrimSuffix(want.String(), "\n")+"[The first 200 of 300 matching lines in 300 files.")
	b.gives("read", args{"path": savedPath(cut)}, "d42/299")
	if text := b.gives("grep", args{"pattern": "needle"}, "yneedlez", "cut]"); len(text) > 600 || strings.Contains(text, madeUpKey[len(madeUpKey)-5:]) {
		t.Errorf("got %s", text)
	}
}

func TestGlob(t *testing.T) {
	b := newBench(t, searched)
	for pattern, want := range map[string]string{
		"*.{ts,js}": "src/a.ts\nsrc/deep/b.js", "src/*": "src/a.ts", "./*.txt": "wide.txt", "*/*/*": "src/deep/b.js", "src/": "src/a.ts\nsrc/deep/b.js",
		"**/deep/*.js": "src/deep/b.js", "src/a.ts": "src/a.ts", "dist/*": "dist/out.js", "*.log": noFiles, b.w.Abs("src/*.ts"): "src/a.ts",
	} {
		b.givesExactly("glob", args{"pattern": pattern}, want)
	}
	b.givesExactly("glob", args{"pattern": "*", "path": "src/deep"}, "src/deep/b.js")
	b.gives("glob", args{"pattern": "absent/*"}, "No files match")
	b.fails("glob", args{"pattern": "[a"}, "not a valid glob")
	for i := range maxListed + 1 {
		b.put(fmt.Sprint("many/", i), "")
	}
	b.gives("read", args{"path": savedPath(b.gives("glob", args{"pattern": "many/*"}, "[The first 500 of 501."))}, "501\tmany/99")
}

func TestProjectMap(t *testing.T) {
	b := newBench(t, searched)
	b.put("src/pay.ts", "import './a'\nexport const key = '"+madeUpKey+"'\nexport function chargeCard(id: string) {}")
	b.gives("project_map", args{}, "src/ (3): a.ts, pay.ts", "chargeCard:3")
	b.gives("project_map", args{"query": "charging cards"}, "src/pay.ts\n  chargeCard:3")
	b.gives("project_map", args{"path": "src/pay.ts"}, "3-3 chargeCard: export function chargeCard(id: string)", "[masked:KEY]", "Imports: src/a.ts")
	b.gives("project_map", args{"path": "src/a.ts"}, "Imported by: src/pay.ts")
	b.gives("project_map", args{"path": "dist"}, "inside dist/", "needle:1")
	b.gives("project_map", args{"path": "dist/out.js"}, "1-1 needle")
	for i := range 100 {
		b.put(fmt.Sprintf("src/testdata/fuzz/F%d/seed", i), "")
		b.put(fmt.Sprintf("src/%03d.txt", i), "")
	}
	if view := b.gives("project_map", args{}, "src/ (203): a.ts, pay.ts, ", "src/testdata/ (100)\n", "src/deep/ (1): b.js"); strings.Contains(view, "seed") {
		t.Errorf("the map lists test data:\n%s", view)
	}
	newBench(t, nil).gives("project_map", args{}, "no files")
}

// savedPath returns the file that a result which was cut names at its end.
func savedPath(result string) string {
	return strings.TrimSuffix(result[strings.LastIndex(result, " /")+1:], "]")
}
