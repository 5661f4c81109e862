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
	b.givesExactly("grep", args{"pattern": "needle"}, ".config:1:needle\nsrc/a.ts:2:needle\nwide.txt:1:needle")
	b.givesExactly("grep", args{"pattern": "(?i)needle$", "path": "src"}, "src/a.ts:2:needle\nsrc/deep/b.js:1:Needle")
	b.givesExactly("grep", args{"pattern": "needle", "path": "src/a.ts", "context": 1}, "src/a.ts-1-one\nsrc/a.ts:2:needle\nsrc/a.ts-3-two")
	for _, glob := range []string{"*.js", "!*.ts", "deep/*", "src/deep/**", "**/b.{js,jsx}"} {
		b.givesExactly("grep", args{"pattern": "eedle", "path": "src", "glob": glob}, "src/deep/b.js:1:Needle")
	}
	b.gives("grep", args{"pattern": "needle", "path": "dist"}, "dist/out.js:1:")
	b.gives("grep", args{"pattern": "needle", "path": "blob"}, "No matches", "1 binary file")
	b.fails("grep", args{"pattern": "f("}, "missing closing )", `Put \ before`)
	b.fails("grep", args{"pattern": "a", "path": "scr"}, "does not exist")
}

func TestGrepUnconfined(t *testing.T) {
	b := newBench(t, searched, unconfined)
	b.givesExactly("grep", args{"pattern": "Needle"}, "src/deep/b.js:1:Needle")
	b.givesExactly("grep", args{"pattern": "Needle", "path": "src/deep/b.js"}, "src/deep/b.js:1:Needle")
}

func TestGrepIsBounded(t *testing.T) {
	files := map[string]string{"long": strings.Repeat("x", 3<<20) + madeUpKey + strings.Repeat("y", 285) + "needle" + strings.Repeat("z", 1<<20)}
	var want strings.Builder
	for i := range 300 {
		name := fmt.Sprintf("d%02d/%03d", i/7, i)
		if files[name] = "hay"; i < maxMatches {
			want.WriteString(name + ":1:hay\n")
		}
	}
	b := newBench(t, files)
	b.gives("grep", args{"pattern": "hay"}, want.String()+"[Cut after 200 matches")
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
	b.gives("glob", args{"pattern": "many/*"}, "[The first 500 of 501.")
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
	newBench(t, nil).gives("project_map", args{}, "no files")
}
