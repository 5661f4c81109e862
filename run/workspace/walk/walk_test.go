package walk

import (
	"context"
	"errors"
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/errand/errand/run/internal/testenv"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	m.Run()
}

type fataler interface{ Fatalf(string, ...any) }

func isolate(t *testing.T) (home string) {
	home = t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(home, ".gitconfig"))
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	return home
}

func plant(root string, files map[string]string) {
	for name, text := range files {
		// A name that is both a file and a folder loses one role; the tree is still a fair test.
		_ = os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755)
		_ = os.WriteFile(filepath.Join(root, name), []byte(text), 0o644)
	}
}

func listed(t fataler, top, root string) []string {
	var mu sync.Mutex
	var names []string
	err := Within(context.Background(), top, root, nil, func(abs string, _ fs.DirEntry) error {
		mu.Lock()
		defer mu.Unlock()
		names = append(names, filepath.ToSlash(abs[len(root)+1:]))
		return nil
	})
	if err != nil {
		t.Fatalf("%v", err)
	}
	slices.Sort(names)
	return names
}

func git(t fataler, dir string, args ...string) string {
	out, err := exec.Command("git", append([]string{"-C", dir}, args...)...).Output()
	if err != nil {
		t.Fatalf("git %v: %v", args, err)
	}
	return string(out)
}

func TestAgreesWithGit(t *testing.T) {
	home := isolate(t)
	plant(home, map[string]string{".gitconfig": "[include]\npath = more\n", "more": "[Core]\n\texcludesFile = \"~/my ignores\" # mine\n"})
	name := rapid.SampledFrom([]string{"a", "b", "ab", "a.c", "b.o", ".x", "a b", "a ", "{a,b}", "#a", "!a", "1", "]"})
	segment := rapid.SampledFrom([]string{
		"a", "b", "ab", "*", "**", "***", "a*", "*b", "*.o", "*.[co]", "?", "[!a]", "[^a]*", "[a-b]", "[[:digit:]]", "[]]", "[a", "a[!x]b", "[-a]",
		".*", "{a,b}", `\#a`, `\!a`, "#a", `a\ `, "a b", "*a**b", `a\`,
	})
	pattern := rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"", "", "/", "!", "!/"}).Draw(t, "start") +
			strings.Join(rapid.SliceOfN(segment, 1, 3).Draw(t, "segments"), "/") +
			rapid.SampledFrom([]string{"", "", "/", " ", "\r"}).Draw(t, "end")
	})
	rapid.Check(t, func(r *rapid.T) {
		root := t.TempDir()
		plant(root, map[string]string{".git/HEAD": "ref: refs/heads/main\n", ".git/objects/x": "", ".git/refs/x": "", "a/b/ab": ""})
		for _, path := range rapid.SliceOfN(rapid.SliceOfN(name, 1, 4), 20, 40).Draw(r, "files") {
			plant(root, map[string]string{filepath.Join(path...): ""})
		}
		rules := func() string { return strings.Join(rapid.SliceOfN(pattern, 0, 3).Draw(r, "rules"), "\n") }
		plant(root, map[string]string{".gitignore": "\uFEFF" + rules(), "a/.gitignore": rules(), ".git/info/exclude": rules()})
		plant(home, map[string]string{"my ignores": rules()})
		for _, dir := range []string{root, filepath.Join(root, "a")} {
			want := strings.FieldsFunc(git(r, dir, "ls-files", "-z", "--others", "--exclude-standard"), func(c rune) bool { return c == 0 })
			slices.Sort(want)
			// Git lists nothing in an ignored folder; we list one that is asked for by name.
			if got := listed(r, dir, dir); !slices.Equal(got, want) && (dir == root || len(want) > 0) {
				r.Fatalf("in %s\n got %q\nwant %q", dir, got, want)
			}
		}
	})
}

func TestOutsideGit(t *testing.T) {
	home, root := isolate(t), t.TempDir()
	plant(home, map[string]string{".config/git/ignore": "*.swp"})
	plant(root, map[string]string{".gitignore": "*.log\nbuild/", "src/a": "", "src/a.log": "", "src/a.swp": "", "build/b.log": ""})
	if err := os.Symlink("..", filepath.Join(root, "src", "up")); err != nil {
		testenv.Missing(t, "this test needs git")
	}
	for dir, want := range map[string][]string{"": {".gitignore", "src/a", "src/up"}, "src": {"a", "up"}, "build": {"b.log"}} {
		if got := listed(t, root, filepath.Join(root, dir)); !slices.Equal(got, want) {
			t.Errorf("in %q: got %q, want %q", dir, got, want)
		}
	}
}

func TestNestedRepositoryHasItsOwnRules(t *testing.T) {
	isolate(t)
	root := t.TempDir()
	plant(root, map[string]string{
		".gitignore": "*.log", ".git/modules/sub/info/exclude": "*.tmp",
		"sub/.git": "gitdir: ../.git/modules/sub\n", "sub/a.log": "", "sub/a.tmp": "",
	})
	if got, want := listed(t, root, root), []string{".gitignore", "sub/a.log"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEndings(t *testing.T) {
	isolate(t)
	root := t.TempDir()
	plant(root, map[string]string{"a/b": ""})
	failure := errors.New("failure")
	fail := func(string, fs.DirEntry) error { return failure }
	if err := Files(t.Context(), root, nil, fail); !errors.Is(err, failure) {
		t.Errorf("visit's error: got %v", err)
	}
	if err := Files(t.Context(), root, func(_ string, isDir bool) bool { return isDir }, fail); err != nil {
		t.Errorf("a skipped folder was entered: %v", err)
	}
	if err := Files(t.Context(), root, nil, func(string, fs.DirEntry) error { return fs.SkipAll }); err != nil {
		t.Errorf("SkipAll: got %v", err)
	}
	if err := Files(t.Context(), root, nil, func(string, fs.DirEntry) error { panic("oops") }); err == nil {
		t.Error("a panic gave no error")
	}
	if err := Files(t.Context(), filepath.Join(root, "none"), nil, fail); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("missing root: got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Files(ctx, root, nil, fail); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: got %v", err)
	}
}
