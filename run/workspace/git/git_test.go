package git

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestDisarmKeepsTheHarmlessPart(t *testing.T) {
	dir := t.TempDir()
	run := func(args ...string) string {
		out, err := Command(t.Context(), dir, args...).CombinedOutput()
		if err != nil {
			t.Fatalf("git %q: %v\n%s", args, err, out)
		}
		return string(out)
	}
	run("init", "-q")
	run("config", "user.name", `A "B" \C`)
	run("config", "remote.my.origin.url", "https://example.invalid/a")
	before := run("config", "--local", "--list")
	run("config", "alias.st", "!evil")
	hook := filepath.Join(dir, ".git", "hooks", "pre-commit")
	if os.MkdirAll(filepath.Dir(hook), 0o777) != nil || os.WriteFile(hook, nil, 0o777) != nil {
		t.Fatal("cannot write a hook")
	}
	if err := At(dir).Disarm(t.Context(), func(string) bool { return true }); err != nil {
		t.Fatal(err)
	}
	if after := run("config", "--local", "--list"); after != before {
		t.Errorf("got\n%s\nwant\n%s", after, before)
	}
	if readSmall(hook, "") != nil || readSmall(dir, ".git/hooks.untrusted/pre-commit") == nil || !bytes.Contains(readSmall(dir, ".git/config.untrusted"), []byte("evil")) {
		t.Error("the hook and the config were not set aside")
	}
}

func FuzzPatchFilter(f *testing.F) {
	f.Add("commit 1\n\ndiff --git a/key b/key\nindex 1..2\n+secret\ndiff --cc open\n+shown", 7)
	f.Fuzz(func(t *testing.T, text string, split int) {
		filter := func(hidden bool, parts ...string) string {
			var out strings.Builder
			w := NewPatchFilter(&out, func(path string) bool { return hidden && path == "key" })
			for _, part := range parts {
				_, _ = w.Write([]byte(part))
			}
			w.Close()
			return out.String()
		}
		split = min(max(split, 0), len(text))
		if filter(false, text[:split], text[split:]) != text || filter(true, text[:split], text[split:]) != filter(true, text) {
			t.Error("the output depends on how the input is split, or changes with nothing hidden")
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add("log -n 3 --format=%s -pU2 HEAD -- a")
	f.Fuzz(func(t *testing.T, line string) {
		call, err := Parse(strings.Fields(line))
		if err == nil && (slices.Contains(call.seen, "--output") || slices.ContainsFunc(call.Operands, func(word string) bool { return word[0] == '-' })) {
			t.Errorf("an option got past as %+v", call)
		}
	})
}
