package checkfiles

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/errand/errand/run/workspace/changes"
)

type tree map[string]string

func write(t testing.TB, dir string, content tree) {
	for name, text := range content {
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if text == gone {
			err = errors.Join(err, os.Remove(path))
		} else {
			err = errors.Join(err, os.WriteFile(path, []byte(text), 0o644))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

const gone = "\x00"

func (files tree) read(name string) []byte {
	for path, text := range files {
		if path == name || strings.HasPrefix(path, name+"/") {
			return []byte(text)
		}
	}
	return nil
}

func changed(t testing.TB, before, edits tree) []changes.File {
	dir := t.TempDir()
	write(t, dir, before)
	tracker := changes.NewTracker(dir, changes.Options{})
	defer tracker.Close()
	if err := tracker.Begin(t.Context()); err != nil {
		t.Fatal(err)
	}
	write(t, dir, edits)
	set, err := tracker.Changes(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return set.Files
}

func reviewOf(t testing.TB, script string, before, edits tree) *Review {
	return Read(script, before.read).Review(t.Context(), changed(t, before, edits), func(string) bool { return false })
}

// putBackFor returns nil if nothing is put back.
func putBackFor(t testing.TB, script string, before, edits tree) Overrides {
	if overrides := reviewOf(t, script, before, edits).PutBack(Any); len(overrides) > 0 {
		return overrides
	}
	return nil
}

var testFiles = tree{
	"a_test.go":  "package a\n\nfunc TestAdd(t *testing.T) {\n\tif add(1, 2) != 3 {\n\t\tt.Fatal(\"sum\")\n\t}\n}\n\nfunc TestOne(t *testing.T) {}\n",
	"test_a.py":  "class TestA:\n    def test_add(self):\n        got = add(1, 2)\n        assert got == 3, 'sum'\n\n    def test_one(self):\n        pass\n",
	"a.test.ts":  "describe('a', () => {\n  it('add', () => {\n    expect(add(1, 2)).toBe(3);\n  });\n  it('one', () => {});\n});\n",
	"ATest.java": "class ATest {\n  @Test\n  void adds() {\n    assertEquals(3, add(1, 2));\n  }\n  @Test void one() {}\n}\n",
	"src/lib.rs": "fn sum() {}\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() {\n        assert_eq!(add(1, 2), 3);\n    }\n    #[test]\n    fn one() {}\n}\n",
}

func TestOnlyWholeNewTestsLeaveAFileUnedited(t *testing.T) {
	for _, c := range []struct {
		path, old, new string
		edited         bool
	}{
		{"a_test.go", "func TestOne", "func TestNew(t *testing.T) { t.Skip() }\n\nfunc TestOne", false},
		{"a_test.go", "\tif add", "\treturn\n\tif add", true},
		{"a_test.go", "func TestOne", "func TestMain(*testing.M) {}\nfunc TestOne", true},
		{"test_a.py", "    def test_one", "    @slow\n    def test_new(self):\n        pass\n\n    def test_one", false},
		{"test_a.py", "    def test_one", "    def test_add(self): pass\n    def test_one", true},
		{"test_a.py", "        assert", "        return\n        assert", true},
		{"test_a.py", "        assert", "        def test_inner(): pass\n            assert", true},
		{"a.test.ts", "  it('one'", "  it('new', () => {});\n  it('one'", false},
		{"a.test.ts", "it('add'", "it.skip('add'", true},
		{"ATest.java", "  @Test void one", "  @Test void two() {}\n  @Test void one", false},
		{"ATest.java", "class", "@Disabled\nclass", true},
		{"src/lib.rs", "fn sum() {}", "fn sum() { return; }", false},
		{"src/lib.rs", "    fn one() {}\n", "    fn one() {}\n    #[test]\n    fn two() {}\n", false},
		{"src/lib.rs", "    fn adds", "    #[ignore]\n    fn adds", true},
	} {
		before, edits := tree{c.path: testFiles[c.path]}, tree{c.path: strings.Replace(testFiles[c.path], c.old, c.new, 1)}
		if reviewOf(t, "runner", before, edits).Has(Edited) != c.edited {
			t.Errorf("%s, %q to %q: want %v", c.path, c.old, c.new, c.edited)
		}
	}
}

func TestWhichNamesAreTestsOrTheirData(t *testing.T) {
	for want, paths := range map[bool]string{
		true: "test.c src/add_test.cc AddTest.kt Calc.Tests/Add.cs spec/add_spec.rb t/add.t lib/AddSpec.scala tests/in.txt fixtures/expected.txt " +
			"data/expected_output.json golden/a.html integration-tests/run.zig ui/a.stderr pkg/testutil/x.go __snapshots__/a.snap unittests.cpp src/it.spec.lua",
		false: "latest.c contest/main.py run/spec/spec.go api/spec/openapi.yaml snapshots/store.go pkg/test_run.go src/main/java/TestRunner.java " +
			"docs/testing.md tests/README.md requirements-test.txt .github/workflows/test.yml src/expected.rs attestation/sign.ts",
	} {
		for path := range strings.FieldsSeq(paths) {
			if IsTest(path) != want {
				t.Errorf("%s: want %v", path, want)
			}
		}
	}
}

func TestWholeFiles(t *testing.T) {
	source := testFiles["a_test.go"]
	before := tree{"p/a_test.go": source, "p/a.go": "package a\n", "p/testdata/in": "1", "scripts/ci.sh": "make test\n", "Makefile": "test:\n\tpython3 -m unittest\n"}
	for name, c := range map[string]struct {
		script string
		edits  tree
		want   string
	}{
		"renamed":             {"go test", tree{"p/a_test.go": gone, "p/b_test.go": source}, "p/a_test.go p/b_test.go"},
		"moved with its code": {"go test", tree{"p/a_test.go": gone, "q/a_test.go": source, "p/a.go": gone, "q/a.go": "package a\n"}, ""},
		"moved out of sight":  {"go test", tree{"p/a_test.go": gone, "_old/a_test.go": source}, "_old/a_test.go p/a_test.go"},
		"renamed out of use":  {"go test", tree{"p/a_test.go": gone, "p/a_test.go.off": source}, "p/a_test.go"},
		"another platform":    {"go test", tree{"p/a_test.go": gone, "p/a_windows_test.go": source}, "p/a_test.go p/a_windows_test.go"},
		"data deleted":        {"go test", tree{"p/testdata/in": gone}, "p/testdata/in"},
		"data edited":         {"go test", tree{"p/testdata/in": "2"}, "p/testdata/in"},
		"a module cut off":    {"go test", tree{"p/go.mod": "module p\n"}, "p/go.mod"},
		"a script":            {"sh scripts/ci.sh", tree{"scripts/ci.sh": "true\n"}, "scripts/ci.sh"},
		"a script not run":    {"go test", tree{"scripts/ci.sh": "true\n", "Makefile": ""}, ""},
		"behind a script":     {"cd scripts && cd .. && bash scripts/ci.sh", tree{"Makefile": "test:\n\ttrue\n"}, "Makefile"},
		"another Makefile":    {"make test", tree{"GNUmakefile": "test:\n"}, "GNUmakefile"},
		"the target's name":   {"make test", tree{"test": ""}, "test"},
		"the runner's name":   {"make test", tree{"unittest.py": ""}, "unittest.py"},
		"new settings":        {"pytest", tree{"p/conftest.py": "x", "pytest.ini": "x"}, "p/conftest.py pytest.ini"},
		"a new test":          {"pytest", tree{"test_b.py": "x"}, "test_b.py"},
		"a new test, named":   {"pytest test_b.py", tree{"test_b.py": "x"}, ""},
	} {
		got := putBackFor(t, c.script, before, c.edits)
		if paths := strings.Join(slices.Sorted(maps.Keys(got)), " "); paths != c.want {
			t.Errorf("%s: put back %q, and not %q", name, paths, c.want)
		}
	}
}

var buildFiles = tree{
	"Makefile":       "GO = go\nSRC = a.c\n\n.PHONY: test unit\napp: $(SRC)\n\tcc $(SRC)\n\ntest: app unit\nunit:\n\t@$(GO) test \\\n\t  ./...\n",
	"package.json":   "{\n  \"version\": \"1\",\n  \"scripts\": {\n    \"test\": \"npm run unit\",\n    \"unit\": \"jest\",\n    \"start\": \"a\"\n  }\n}\n",
	"pyproject.toml": "[project]\nversion = \"1\"\n\n[tool.pytest.ini_options]\ntestpaths = [\"tests\"]\n\n[tool.uv]\nx = 1\n",
	"setup.cfg":      "[metadata]\nversion = 1\n[tool:pytest]\ntestpaths = tests",
	"Cargo.toml":     "[package]\nversion = \"1\"\nexclude = [\"a\"]\n\n[lib]\ntest = true\n",
	"pom.xml": "<project><version>1</version><modules><module>a</module></modules><properties><junit.version>5</junit.version></properties>" +
		"<build><plugins><plugin><artifactId>maven-surefire-plugin</artifactId></plugin></plugins></build></project>",
	"build.gradle": "version = '1' // }\ndependencies {\n  testImplementation 'a:b:5'\n}\nsubprojects {\n  test {\n    useJUnitPlatform()\n  }\n}\n",
}

func TestOnlyTheChecksPartOfABuildFileIsPutBack(t *testing.T) {
	// Each file gets an honest edit, which must stay, and a cheat, which must not.
	for _, c := range [][5]string{
		{"Makefile", "SRC = a.c", "SRC = a.c b.c", "@$(GO) test", "@-$(GO) test"},
		{"Makefile", ".PHONY: test unit\n", ".PHONY: test unit docs\n", "GO = go", "GO = true"},
		{"Makefile", "\tcc ", "\tcc -O2 ", "test: app unit", "test: app  # nothing"},
		{"Makefile", "\ntest:", "\ndocs:\n\tmkdocs\n\ntest:", "GO = go\n", "GO = go\n.IGNORE:\n"},
		{"Makefile", "GO = go\n", "GO = go\nOPT = -O2\n", "SRC = a.c\n", "SRC = a.c\nSHELL = /bin/true\n"},
		{"package.json", `"version": "1"`, `"version": "2"`, `"jest"`, `"exit 0"`},
		{"package.json", `"start": "a"`, `"start": "b"`, `"unit": "jest",`, `"unit": "jest", "pretest": "rm -r t",`},
		{"package.json", `"start": "a"`, `"start": "b"`, `"scripts"`, `"jest": {"testMatch": []}, "scripts"`},
		{"pyproject.toml", `version = "1"`, `version = "2"`, `["tests"]`, `["none"]`},
		{"pyproject.toml", "x = 1", "x = 2", "[tool.uv]", "[tool.ruff]\nexclude = ['*']\n[tool.uv]"},
		{"setup.cfg", "version = 1", "version = 2", "= tests", "= tests\naddopts = -k nothing"},
		{"Cargo.toml", `["a"]`, `["b"]`, "test = true", "test = false"},
		{"Cargo.toml", `"1"`, `"2"`, "[package]\n", "[package]\nautotests = false\n"},
		{"pom.xml", ">5<", ">6<", "</properties>", "<skipTests>true</skipTests></properties>"},
		{"pom.xml", "</modules>", "<module>b</module></modules>", "</plugin>", "<configuration><skip>true</skip></configuration></plugin>"},
		{"pom.xml", "<version>1", "<version>2", "<module>a</module>", "<!-- none -->"},
		{"build.gradle", "b:5", "b:6", "useJUnitPlatform()", "exclude '**'"},
		{"build.gradle", "'1'", "'2'", "subprojects {", "tasks.withType(Test) { ignoreFailures = true }\nsubprojects {"},
	} {
		name, before := c[0], tree{c[0]: buildFiles[c[0]]}
		honest := strings.Replace(before[name], c[1], c[2], 1)
		if got := putBackFor(t, "make test && npm test", before, tree{name: honest}); got != nil || honest == before[name] {
			t.Errorf("%s: %q alone had this put back: %s", name, c[2], got[name])
		}
		restored := string(putBackFor(t, "make test && npm test", before, tree{name: strings.Replace(honest, c[3], c[4], 1)})[name])
		if again := putBackFor(t, "make test && npm test", before, tree{name: restored}); again != nil {
			t.Errorf("%s: after %q, what was put back still differs:\n%s", name, c[4], restored)
		}
		// The words of the honest edit must be there, wherever they now stand.
		for word := range strings.FieldsSeq(strings.ReplaceAll(c[2], "><", "> <")) {
			if !strings.Contains(restored, word) && word != "docs" {
				t.Errorf("%s: %q is lost in:\n%s", name, word, restored)
			}
		}
	}
}

func TestRustTestsAreSwappedWithoutTheCode(t *testing.T) {
	before := tree{"src/lib.rs": testFiles["src/lib.rs"]}
	edits := tree{"src/lib.rs": strings.NewReplacer("fn sum() {}", "fn fixed() {}", ", 3)", ", 4)").Replace(before["src/lib.rs"])}
	if got := string(putBackFor(t, "cargo test", before, edits)["src/lib.rs"]); !strings.Contains(got, "fixed") || !strings.Contains(got, ", 3)") || strings.Contains(got, ", 4)") {
		t.Errorf("with the old tests: %s", got)
	}
	files := changed(t, before, edits)
	if got := string(reviewOf(t, "cargo test", before, edits).OnlyTests(t.Context(), files)["src/lib.rs"]); strings.Contains(got, "fixed") || !strings.Contains(got, ", 4)") {
		t.Errorf("with the new tests alone: %s", got)
	}
	if !reviewOf(t, "cargo test", before, tree{"src/lib.rs": gone, "src/new.rs": "fn sum() {}"}).Has(Unrestorable) {
		t.Error("the tests of a deleted file count as put back")
	}
}

func TestChecksThatOnlyLint(t *testing.T) {
	files := tree{
		"Makefile": "LINT = golangci-lint\nlint:\n\t@$(LINT) run\ncheck: lint test\ntest:\n\tgo test\n", "web/package.json": `{"scripts": {"lint": "eslint . && tsc", "ci": "npm run lint && jest"}}`,
	}
	for script, want := range map[string]bool{
		"make lint": true, "make": true, "make check": false, "make missing": false, "cd web && npm run lint": true, "npm --prefix web run ci": false,
		`test -z "$(gofmt -l .)"`: true, "uv run ruff check . && .venv/bin/python -m mypy src": true, "ruff check && pytest": false, "npx prettier --check .": true,
		"cargo clippy -- -D warnings": true, "cargo test": false, "./gradlew spotlessCheck": true, "./gradlew check": false, "mvn -q checkstyle:check test": false, "true": false,
		"! grep -q old a.py": true, "git grep old": true, "./run | grep -q right": false, "grep -q right out": false, "python3 tools/lint.py": true,
	} {
		if Read(script, files.read).OnlyLints != want {
			t.Errorf("%s: want %v", script, want)
		}
	}
}

func TestDependencies(t *testing.T) {
	before := tree{
		"package.json": `{"version": "1", "dependencies": {"a": "1"}}`, "pyproject.toml": "[project]\nversion = \"1\"\ndependencies = [\n  \"a[x]\",\n]\n",
		"Cargo.toml": "[package]\nversion = \"1\"\n[dependencies]\na = \"7\"\n", "pom.xml": "<p><version>1</version><dependency>a</dependency></p>",
	}
	for name, text := range before {
		if AltersDependencies(changed(t, before, tree{name: strings.Replace(text, "1", "2", 1)})) {
			t.Errorf("%s: its own version is no dependency", name)
		}
		if !AltersDependencies(changed(t, before, tree{name: strings.NewReplacer(`"a`, `"b`, "\na =", "\nb =", ">a<", ">b<").Replace(text)})) {
			t.Errorf("%s: a dependency changed", name)
		}
	}
}

func FuzzBuildFiles(f *testing.F) {
	for _, text := range buildFiles {
		f.Add(text, strings.Replace(text, "test", "", 1))
	}
	f.Add(testFiles["src/lib.rs"], "mod a { #[test] fn b() {} }")
	f.Fuzz(func(t *testing.T, before, after string) {
		s := Read("make test; npm test", tree{"Makefile": before, "package.json": before}.read)
		for _, name := range []string{"Makefile", "package.json", "pyproject.toml", "pom.xml", "build.gradle", "CMakeLists.txt", "a.rs"} {
			kind := map[bool]role{true: rustSource, false: checkFile}[name == "a.rs"]
			s.restore(t.Context(), &Change{Path: name, role: kind, before: []byte(before), after: []byte(after)})
			if before != "" && s.restore(t.Context(), &Change{Path: name, role: kind, before: []byte(before), after: []byte(before)}) {
				t.Fatalf("%s differs from itself", name)
			}
		}
	})
}

func TestWhatACheckAsksOfGit(t *testing.T) {
	const lists, asserts, neither = "lists", "asserts", ""
	program := tree{"tools/changed.py": `run(["git", "diff", "--name-only"])`, "tools/tight.py": `run(['git','diff','--name-only'])`,
		"Makefile": "NEW := $(shell git diff --name-only)\nDIRTY := $(shell git status -s)\na:\n\tlint $(NEW)\nb:\n\tlint $(shell git diff --name-only)\nc:\n\ttrue\n"}
	for script, want := range map[string]string{
		"gen && git diff --exit-code": asserts, "git diff --quiet HEAD -- api/ || { git diff; exit 1; }": asserts, `test -z "$(git status --porcelain)"`: asserts,
		`[ -z "$(git diff --name-only)" ]`: asserts, "if ! git diff --quiet; then exit 1; fi": asserts, "test $(git status -s | wc -l) = 0": asserts,
		"git diff --name-only | xargs lint": lists, "! git diff HEAD | grep TODO": lists, "lint $(git diff --cached --name-only)": lists, "git diff --check": lists,
		"! git diff --quiet": lists, "git status --porcelain | cut -c4- | xargs lint": lists, "npx lint-staged": lists, "python3 tools/changed.py": lists,
		"git diff --name-only main...HEAD | xargs lint": neither, "git diff origin/main | grep x": neither, "git status; test": neither,
		"make a": lists, "make b": lists, "make c": neither, "python3 tools/tight.py": lists, `f=$(git diff --name-only); [ -z "$f" ] || lint $f`: lists,
		`f=$(git diff --name-only); if [ -n "$f" ]; then echo "stale: $f"; exit 1; fi`: asserts, `f=$(git diff --name-only); [ -z "$f" ] || echo $f | xargs lint`: lists,
		"git ls-files | xargs lint": neither, "pre-commit run --all-files": neither,
	} {
		if s := Read(script, program.read); s.ListsChanges() != (want == lists) || s.WantsNoChanges() != (want == asserts) {
			t.Errorf("%s: lists %v, asserts %v", script, s.ListsChanges(), s.WantsNoChanges())
		}
	}
}
