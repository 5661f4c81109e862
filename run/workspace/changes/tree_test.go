//go:build unix

package changes

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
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

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func sh(t failer, dir, script string) string {
	t.Helper()
	command := exec.Command("bash", "-ec", "umask 022; commit() { git add -A; git commit -qm x --allow-empty; }\n"+script)
	command.Dir = dir
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s\n%v: %s", script, err, out)
	}
	return string(out)
}

// ballast makes a repository too large to be copied whole, so that its clean files are left to git.
const ballast = "mkdir ballast; (cd ballast; touch $(seq 1001))\n"

// settle waits until git and the tracker can trust the files' times, and has git record them.
func settle(t failer, dir string) {
	time.Sleep(30 * time.Millisecond)
	sh(t, dir, "git update-index -q --refresh --force-write-index || true")
}

// picture describes everything in a tree but its top .git.
func picture(dir string) map[string]string {
	seen := map[string]string{}
	_ = filepath.WalkDir(dir, func(path string, item fs.DirEntry, _ error) error {
		name, _ := relative(dir, path)
		if name == ".git" && item.IsDir() {
			return fs.SkipDir
		}
		var content []byte
		if item.Type().IsRegular() {
			content, _ = os.ReadFile(path)
		}
		target, _ := os.Readlink(path)
		if name != "." && name != ".git" {
			seen[name] = must(item.Info()).Mode().String() + " " + target + string(content)
		}
		return nil
	})
	return seen
}

// asGitSees drops folders, and all of a mode but the owner's right to execute.
func asGitSees(tree map[string]string) map[string]string {
	files := map[string]string{}
	for name, state := range tree {
		if mode, content, _ := strings.Cut(state, " "); !strings.ContainsAny(mode[:len(mode)-9], "dp") {
			files[name] = fmt.Sprintf("link=%t x=%t %s", mode[0] == 'L', mode[len(mode)-7] == 'x', content)
		}
	}
	return files
}

func sameTree(t failer, what string, got, want map[string]string) {
	t.Helper()
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want))) {
		if got[name] != want[name] {
			t.Fatalf("%s: %q is %.200q, want %.200q", what, name, got[name], want[name])
		}
	}
}

// track returns what the script changes, after a trip through Encode and Decode.
func track(t failer, dir string, options Options, script string) *Set {
	t.Helper()
	tracker := NewTracker(dir, options)
	check(t, tracker.Begin(context.Background()))
	sh(t, dir, script)
	set, err := tracker.Changes(context.Background())
	check(t, err)
	check(t, tracker.Close())
	var stored bytes.Buffer
	check(t, set.Encode(&stored))
	return must(Decode(&stored))
}

func summary(set *Set) string {
	var items []string
	for _, change := range set.List() {
		items = append(items, fmt.Sprintf("%c:%s+%d-%d", change.Action[0], change.Path, change.AddedLines, change.RemovedLines))
	}
	return strings.Join(items, " ")
}

func revert(t failer, set *Set, dir string) {
	t.Helper()
	if conflicts := set.Conflicts(dir); conflicts != nil {
		t.Fatalf("conflicts in an untouched tree: %q", conflicts)
	}
	check(t, set.Revert(dir))
}

func apply(t failer, set *Set, dir string) {
	t.Helper()
	var patch bytes.Buffer
	check(t, set.Patch(&patch))
	if text := patch.String(); text != "" {
		command := exec.Command("git", "apply", "--whitespace=nowarn")
		command.Dir, command.Stdin = dir, &patch
		if out, err := command.CombinedOutput(); err != nil {
			t.Fatalf("git apply: %s\n%.3000s", out, text)
		}
	}
}
