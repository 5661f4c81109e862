package tools

import (
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func patchOf(body string) string { return "*** Begin Patch\n" + body + "\n*** End Patch" }

func newPatchBench(t testing.TB, files map[string]string) *bench {
	b := newBench(t, files, unconfined)
	b.tools = append(b.tools, b.ApplyPatch())
	return b
}

func TestHunks(t *testing.T) {
	const twice = "def a():\n    return 1\ndef b():\n    return 1\n"
	for name, test := range map[string]struct{ before, hunks, after string }{
		"the first match":        {twice, "@@\n-    return 1\n+    return 2", "def a():\n    return 2\ndef b():\n    return 1\n"},
		"below a heading":        {twice, "@@ def b():\n-    return 1\n+    return 2", "def a():\n    return 1\ndef b():\n    return 2\n"},
		"at the end":             {twice, "-    return 1\n+    return 2\n*** End of File", "def a():\n    return 1\ndef b():\n    return 2\n"},
		"in order":               {"x\nx\n", "@@\n-x\n+x\n+1\n@@\n-x\n+2", "x\n1\n2\n"},
		"a repeated heading":     {"class A:\n  a\n  b\n", "@@ class A:\n-  a\n+  1\n@@ class A:\n-  b\n+  2", "class A:\n  1\n  2\n"},
		"only added lines":       {"a\nb\n", "@@ a\n+1\n@@\n+2", "a\n1\nb\n2\n"},
		"whole lines only":       {"max = 1\nx = 1\n", "@@ -2 +2 @@\n-x = 1\n+x = 2", "max = 1\nx = 2\n"},
		"a bare empty line":      {"a\n\nb\n", "@@\n a\n\n-b\n+c\n", "a\n\nc\n"},
		"CRLF, no last ending":   {"a\r\nb", "@@\n a\n-b\n+c\n+d", "a\r\nc\r\nd"},
		"other indentation":      {"if a {\n\tb()\n}\n", "@@\n if a {\n-    b()\n+    c()\n }", "if a {\n\tc()\n}\n"},
		"bytes that are not UTF": {"caf\xe9\nb\n", "@@\n caf\uFFFD\n-b\n+c", "caf\xe9\nc\n"},
		"a masked secret":        {"key=" + madeUpKey + "\n", "@@\n-key=[masked:KEY]\n+token=[masked:KEY]", "token=" + madeUpKey + "\n"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newPatchBench(t, map[string]string{"f.txt": test.before})
			b.gives("apply_patch", args{"input": patchOf("*** Update File: f.txt\n" + test.hunks)}, "Updated f.txt")
			b.holds("f.txt", test.after)
		})
	}
}

func TestAPatchAddsMovesAndDeletes(t *testing.T) {
	b := newPatchBench(t, map[string]string{"run.sh": "\ufeffold\n", "gone.txt": "x\n", "again.txt": "x\n"})
	if err := os.Chmod(b.w.Abs("run.sh"), 0o755); err != nil {
		t.Fatal(err)
	}
	b.gives("apply_patch", args{"input": patchOf("*** Add File: new/a.txt\n+one\n+\n+two\n*** Delete File: gone.txt\n*** Delete File: again.txt\n*** Add File: again.txt\n+y\n" +
		"*** Update File: run.sh\n*** Move to: bin/run.sh\n@@\n-old\n+new")})
	b.holds("new/a.txt", "one\n\ntwo\n")
	b.holds("again.txt", "y\n")
	b.holds("bin/run.sh", "\ufeffnew\n")
	b.givesExactly("bash", args{"command": "test -x bin/run.sh && ls"}, "again.txt\nbin\nnew")
}

func TestAPatchThatFailsChangesNothing(t *testing.T) {
	for last, want := range map[string]string{
		"*** Update File: b.txt\n@@\n-missing\n+x":               "was not found",
		"*** Update File: b.txt\n@@\n-2\n+x\n@@\n-1\n+x":         "order of their lines",
		"*** Update File: b.txt\n@@ nowhere\n-1\n+x":             "has no line",
		"*** Update File: b.txt\nno sign":                        "line 6 of the patch",
		"*** Update File: b.txt\n*** Move to: a.txt":             "already exists",
		"*** Delete File: none.txt":                              "none.txt",
		"*** Add File: .git/hooks/pre-commit\n+x":                "denied",
		"*** Update File: b.txt\n*** Move to: ../../outside.txt": "denied",
	} {
		b := newBench(t, map[string]string{"a.txt": "a\n", "b.txt": "1\n2\n", ".git/HEAD": "ref: refs/heads/main\n"})
		b.tools = append(b.tools, b.ApplyPatch())
		b.fails("apply_patch", args{"input": patchOf("*** Update File: a.txt\n-a\n+changed\n" + last)}, want)
		b.holds("a.txt", "a\n")
		b.holds("b.txt", "1\n2\n")
	}
}

func TestAPatchInAScript(t *testing.T) {
	body := patchOf("*** Update File: f.txt\n@@\n-old\n+$HOME `x`")
	for script, output := range map[string]string{
		"cd sub && apply_patch <<'END'\n" + body + "\nEND":                 "",
		"cd sub || exit\napplypatch <<END\n" + body + "\nEND\n":            "",
		"cd 'sub'; apply_patch '" + body + "'":                             "",
		"cd sub\ncat <<'END' | apply_patch\n" + body + "\nEND\ncat f.txt":  "\n$HOME `x`",
		"cd sub && apply_patch <<'END' && cat f.txt\n" + body + "\nEND\n:": "\n$HOME `x`",
	} {
		b := newPatchBench(t, map[string]string{"sub/f.txt": "old\n"})
		b.givesExactly("bash", args{"command": script}, "Updated sub/f.txt."+output)
		b.holds("sub/f.txt", "$HOME `x`\n")
	}
	b := newPatchBench(t, map[string]string{"f.txt": "old\n"})
	b.fails("bash", args{"command": "rm f.txt; apply_patch <<'END'\n" + body + "\nEND"}, "must be the first command")
	b.gives("bash", args{"command": "cat <<'END'\napply_patch\n" + body + "\nEND"}, "End Patch")
	b.holds("f.txt", "old\n")
}

func TestAnyChangeOfLinesCanBeAPatch(t *testing.T) {
	b := newPatchBench(t, nil)
	lines := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "", " a", "\tb", "@@", "+c", "*** End Patch x"}), 1, 5)
	rapid.Check(t, func(t *rapid.T) {
		kept, removed, added := lines.Draw(t, "kept"), lines.Draw(t, "removed"), lines.Draw(t, "added")
		ending := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "ending")
		b.Reverted()
		b.put("f", strings.Join(append(kept, removed...), ending)+ending)
		b.gives("apply_patch", args{"input": patchOf("*** Update File: f\n@@\n " + strings.Join(kept, "\n ") + "\n-" + strings.Join(removed, "\n-") + "\n+" + strings.Join(added, "\n+"))})
		b.holds("f", strings.Join(append(kept, added...), ending)+ending)
	})
}

func TestInsertAtALine(t *testing.T) {
	for line, want := range []string{"new\r\na\r\nb", "a\r\nnew\r\nb", "a\r\nb\r\nnew"} {
		b := newBench(t, map[string]string{"f.txt": "a\r\nb"})
		b.gives("text_edit", args{"path": "f.txt", "insert_line": line, "new_text": "new\n"}, "Inserted 1 line")
		b.holds("f.txt", want)
		b.fails("text_edit", args{"path": "f.txt", "insert_line": 4, "new_text": "x"}, "to 3, for its end")
		b.fails("text_edit", args{"path": "f.txt", "insert_line": 1, "old_text": "a", "new_text": "x"}, "one way")
	}
}

func TestAddFileSparesAFileThatWasNotRead(t *testing.T) {
	b := newPatchBench(t, map[string]string{"a.txt": "precious\n", "a.bin": "\x00\x01", "empty.txt": ""})
	add := func(name string) args { return args{"input": patchOf("*** Add File: " + name + "\n+x")} }
	b.fails("apply_patch", add("a.txt"), "a.txt already exists")
	b.fails("apply_patch", add("a.bin"), "a.bin already exists")
	b.holds("a.txt", "precious\n")
	b.gives("apply_patch", add("empty.txt"))
	b.gives("read", args{"path": "a.txt"})
	b.gives("apply_patch", add("a.txt"))
	b.holds("a.txt", "x\n")
}
