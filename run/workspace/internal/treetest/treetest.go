// Package treetest has what the tests of changes and copies share: shell steps, pictures of trees and random scripts.
package treetest

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/errand/errand/run/internal/files"
)

// Main runs the tests with a home folder and git settings of their own.
func Main(m *testing.M) {
	home, _ := os.MkdirTemp("", "home")
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "GIT_") {
			os.Unsetenv(name)
		}
	}
	os.Setenv("HOME", home)
	os.Setenv("XDG_CONFIG_HOME", home)
	os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	config := "[user]\nname = T\nemail = t@example.com\n[protocol \"file\"]\nallow = always\n[gc]\nauto = 0\n[init]\ndefaultBranch = main\n"
	if err := os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(config), 0o600); err != nil {
		panic(err)
	}
	m.Run()
	os.RemoveAll(home)
}

// Failer is a test, a benchmark or a property.
type Failer interface {
	Helper()
	Fatalf(string, ...any)
}

// Must returns value, and panics on an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Check fails the test on an error.
func Check(t Failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Sh runs a script in dir and returns its output. The script may call commit.
func Sh(t Failer, dir, script string) string {
	t.Helper()
	command := exec.Command("bash", "-ec", "umask 022; commit() { git add -A; git commit -qm x --allow-empty; }\n"+script)
	command.Dir = dir
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s\n%v: %s", script, err, out)
	}
	return string(out)
}

// Ballast makes a repository too large to be copied whole, so that its clean files are left to git.
const Ballast = "mkdir ballast; (cd ballast; touch $(seq 1001))\n"

// Settle waits until git and the tracker can trust the files' times, and has git record them.
func Settle(t Failer, dir string) {
	for written := files.Clock(); !(files.Stamp{Changed: written | 1}).SettledBy(files.Clock()); {
		time.Sleep(time.Millisecond)
	}
	Sh(t, dir, "git update-index -q --refresh --force-write-index || true")
}

// Picture describes everything in a tree but its top .git.
func Picture(dir string) map[string]string {
	seen := map[string]string{}
	_ = filepath.WalkDir(dir, func(path string, item fs.DirEntry, _ error) error {
		name, _ := filepath.Rel(dir, path)
		if name == ".git" && item.IsDir() {
			return fs.SkipDir
		}
		var content []byte
		if item.Type().IsRegular() {
			content, _ = os.ReadFile(path)
		}
		target, _ := os.Readlink(path)
		if name != "." && name != ".git" {
			seen[name] = Must(item.Info()).Mode().String() + " " + target + string(content)
		}
		return nil
	})
	return seen
}

// SameTree fails the test unless two pictures are equal.
func SameTree(t Failer, what string, got, want map[string]string) {
	t.Helper()
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want))) {
		if got[name] != want[name] {
			t.Fatalf("%s: %q is %.200q, want %.200q", what, name, got[name], want[name])
		}
	}
}

// Seeded fixes the seed and the number of cases, unless the command line gives them.
func Seeded(t *testing.T, cases int, property func(*rapid.T)) {
	given := strings.Join(os.Args, " ")
	for name, value := range map[string]int{"rapid.seed": 1, "rapid.checks": cases} {
		if !strings.Contains(given, name) {
			Check(t, flag.Set(name, fmt.Sprint(value)))
		}
	}
	rapid.Check(t, property)
}

// RandomScript draws at least some steps that change a tree.
func RandomScript(t *rapid.T, label string, atLeast int) string {
	name := rapid.SampledFrom([]string{"a", "b", "c", "d", "with space", `new\nline`, `caf\xe9`, "日本", `q\"\\t\t`, "-dash", "end "})
	path := rapid.Map(rapid.SliceOfN(name, 1, 3), func(names []string) string { return "$'./" + strings.Join(names, "/") + "'" })
	line := rapid.SampledFrom([]string{
		`one\n`, `two\n`, `\n`, `crlf\r\n`, `no end`, `\x00\x00\x00\x00\xff`, `\xe9\n`, `--- a/x\n`, `\\ odd\n`, `\r`,
	})
	used := []string{path.Draw(t, "first")}
	pick := func() string {
		if rapid.Bool().Draw(t, "fresh") {
			used = append(used, path.Draw(t, "path"))
			return used[len(used)-1]
		}
		return rapid.SampledFrom(used).Draw(t, "again")
	}
	// Links point at names that never exist, so that no step can write outside the tree.
	script := []string{`set +e; make() { mkdir -p "${1%/*}"; }`}
	for range rapid.IntRange(atLeast, 14).Draw(t, label) {
		step := rapid.SampledFrom([]string{
			`make "$p"; printf -- "$text" >"$p"`, `make "$p"; printf -- "$text" >"$p"`, `printf -- "$text" >>"$p"`,
			`rm -rf "$p"`, `rm -rf "$p"; make "$p"; printf -- "$text" >"$p"`, `rm -rf "$p"; mkdir -p "$p"`, `mv "$p" "$q"`, `cp -a "$p" "$q"`,
			`rm -rf "$p"; make "$p"; ln -s "no where/${#text}" "$p"`, `ln -f "$p" "$q"`,
			`chmod 755 "$p"`, `chmod 700 "$p"`, `[ -f "$p" ] && chmod 444 "$p"`,
			`for f in ./*; do [ -f "$f" ] && sed -i "2d;s/one/uno/" "$f"; done`,
			`for f in ./*; do [ -f "$f" ] && [ -s "$f" ] && { cp -p "$f" .was; printf X 1<>"$f"; touch -r .was "$f"; rm -f .was; }; done`,
			`mv "$(printf '%s\n' ./[a-d]* | head -1)" "$q"`, `rm -rf ./[a-c]*`,
		}).Draw(t, "step")
		script = append(script,
			fmt.Sprintf("p=%s q=%s text='%s'; %s", pick(), pick(), strings.Join(rapid.SliceOfN(line, 0, 20).Draw(t, "text"), ""), step))
	}
	return strings.Join(script, "\n") + "\ntrue\n"
}

// BenchTree is the folder that ERRAND_BENCH_TREE names, or a new repository of 200 files. A file is added to it and removed.
func BenchTree(b *testing.B) string {
	if dir := os.Getenv("ERRAND_BENCH_TREE"); dir != "" {
		return dir
	}
	dir := b.TempDir()
	Sh(b, dir, "git init -q; for i in $(seq 200); do mkdir -p p$((i%10)); seq $i 400 >p$((i%10))/f$i.txt; done; commit")
	return dir
}

// GitApply applies a patch with git.
func GitApply(t Failer, write func(io.Writer) error, dir string) {
	t.Helper()
	var patch bytes.Buffer
	Check(t, write(&patch))
	if text := patch.String(); text != "" {
		command := exec.Command("git", "apply", "--whitespace=nowarn")
		command.Dir, command.Stdin = dir, &patch
		if out, err := command.CombinedOutput(); err != nil {
			t.Fatalf("git apply: %s\n%.3000s", out, text)
		}
	}
}
