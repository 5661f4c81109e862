package splice

import (
	"errors"
	"flag"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	m.Run()
}

func replace(data, old, updated string, all bool) (string, error) {
	file, err := Decode([]byte(data))
	if err != nil {
		return "", err
	}
	edited, err := file.Replace(Edit{Old: old, New: updated, All: all, Within: Span{0, len(file.Text)}})
	return string(file.Encode(edited.Text)), err
}

func TestReplace(t *testing.T) {
	for name, c := range map[string]struct{ file, old, updated, want string }{
		"CRLF":               {"a\r\nb\r\n", "a\nb", "a\nc", "a\r\nc\r\n"},
		"CRLF, new lines":    {"a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
		"mixed endings":      {"a\r\nb\nc\r\nd\n", "a\nb\nc", "a\nb\nx", "a\r\nb\nx\r\nd\n"},
		"CRLF from model":    {"a\nb\n", "a\r\nb", "a\r\nc", "a\nc\n"},
		"mark":               {"\uFEFFa\n", "a", "b", "\uFEFFb\n"},
		"Latin-1":            {"a\ncaf\xe9\n", "a\n", "b\n", "b\ncaf\xe9\n"},
		"Latin-1 as context": {"a\ncaf\xe9\n", "a\ncaf\uFFFD", "b\ncaf\uFFFD", "b\ncaf\xe9\n"},
		"stray byte":         {"é\n\xff\na", "a", "ü", "é\n\xff\nü"},
		"UTF-16":             {"\xff\xfea\x00\r\x00\n\x00", "a\n", "é\nb\n", "\xff\xfe\xe9\x00\r\x00\n\x00b\x00\r\x00\n\x00"},
		"curly quotes":       {"“a”  \nb\n“c” \n", "\"a\"\nb", "\"a\"\nx", "“a”  \nx\n“c” \n"},
		"tabs":               {"{\n\tif a {\n\t\tb\n\t}\n}\n", "    if a {\n        b\n", "    if a {\n        if c {\n            b\n        }\n", "{\n\tif a {\n\t\tif c {\n\t\t\tb\n\t\t}\n\t}\n}\n"},
		"tabs as two spaces": {"{\n\ta\n}\n", "  a", "  if c {\n    a\n  }", "{\n\tif c {\n\t\ta\n\t}\n}\n"},
		"spaces as tabs":     {"if a:\n    b\n", "\tb", "\tif c:\n\t\tb", "if a:\n    if c:\n        b\n"},
		"dedented":           {"def f():\n    a\n    b\n", "a\nb", "a\nif c:\n    b", "def f():\n    a\n    if c:\n        b\n"},
		"alignment":          {"a   = 1\nbcd = 2\n", "a = 1\nbcd = 2", "a = 1\nbcd = 3", "a   = 1\nbcd = 3\n"},
		"exact beats loose":  {"a  b\na b\n", "a b", "c", "a  b\nc\n"},
		"deletion":           {"a\r\nb\r\nc\r\n", "b\n", "", "a\r\nc\r\n"},
	} {
		if got, err := replace(c.file, c.old, c.updated, false); err != nil || got != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
	if got, err := replace("aaa\r\naa", "aa", "b\n", true); err != nil || got != "b\r\na\r\nb\r\n" {
		t.Errorf("all: got %q, %v", got, err)
	}
}

func TestRefusals(t *testing.T) {
	for name, c := range map[string]struct{ file, old, updated, want string }{
		"overlap":          {"aaa", "aa", "b", "matches 2 times"},
		"across endings":   {"a\nb\na\r\nb\n", "a\nb", "c", "lines 1, 3"},
		"loose, twice":     {"\ta\n\t\ta\n", " a", "b", "matches 2 times"},
		"inside a word":    {"max = 1\n", "  x = 1", "  x = 2", "not found"},
		"other nesting":    {"if a:\n    b\nc\n", "    b\n    c", "    b\n    d", "not found"},
		"mixing encodings": {"caf\xe9\na", "a\uFFFD", "a", "not found"},
		"lossy":            {"caf\xe9 = 1", "caf\uFFFD = 1", "caf\uFFFD = 2", "not valid UTF-8"},
		"UTF-8 in Latin-1": {"caf\xe9\nx", "x", "é", "not valid UTF-8"},
		"binary":           {"a\x00", "a", "b", "binary"},
		"lone surrogate":   {"\xff\xfea\x00\x01\xd8", "a", "b", "damaged"},
	} {
		if got, err := replace(c.file, c.old, c.updated, false); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %q, %v; want an error with %q", name, got, err, c.want)
		}
	}
}

func TestMissNamesTheClosestLines(t *testing.T) {
	_, err := replace("import os\n\ndef total(items):\n\treturn sum(items)\n", "def total(item):\n  return sum(item)", "x", false)
	miss, ok := errors.AsType[*MissError](err)
	if !ok || miss.Line != 3 || !slices.Equal(miss.Closest, []string{"def total(items):", "\treturn sum(items)"}) {
		t.Errorf("got %#v", err)
	}
}

func TestRewriteKeepsWhatTheModelCannotSee(t *testing.T) {
	file, _ := Decode([]byte("a\r\ncaf\xe9\r\n"))
	if got, err := file.Rewrite("café\n"); err != nil || got != "café\r\n" {
		t.Errorf("got %q, %v", got, err)
	}
	if got, err := file.Rewrite("b\nc\ncaf\uFFFD\n"); err != nil || got != "b\r\nc\r\ncaf\xe9\r\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestReplaceBlock(t *testing.T) {
	file := File{Text: "class A:\r\n    def f():\r\n        a\r\nb\r\n"}
	span := Span{strings.Index(file.Text, "def"), strings.Index(file.Text, "\r\nb")}
	for _, block := range []string{"def f():\n    if y:\n        x\n", "    def f():\n        if y:\n            x", "def f():\n        if y:\n            x"} {
		if got, err := file.ReplaceBlock(span, block); err != nil || got != "class A:\r\n    def f():\r\n        if y:\r\n            x\r\nb\r\n" {
			t.Errorf("%q: got %q, %v", block, got, err)
		}
	}
}

func TestOnlyTheMatchChanges(t *testing.T) {
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", " ", "\t", "\n", "\r\n", "\r", "“", `"`, "\u00A0", "\xe9"}), 0, 12), func(p []string) string { return strings.Join(p, "") })
	rapid.Check(t, func(t *rapid.T) {
		before, middle, after := text.Draw(t, "before"), "<"+text.Draw(t, "middle")+">", text.Draw(t, "after")
		old, updated := fold(middle, rapid.Bool().Draw(t, "loose")).text, strings.ToValidUTF8(text.Draw(t, "new"), "")
		got, err := replace(before+middle+after, old, updated, false)
		if err == nil && (!strings.HasPrefix(got, before) || !strings.HasSuffix(got[len(before):], after)) {
			t.Fatalf("got %q", got)
		}
		if same, err := replace(before+middle+after, old, old, false); !strings.Contains(old, "\r") && (err != nil || same != before+middle+after) {
			t.Fatalf("replacing text with itself gave %q, %v", same, err)
		}
	})
}

func FuzzReplace(f *testing.F) {
	f.Add("\ta\r\n\t\tb \n", "  a\n    b", " c\n", true)
	f.Fuzz(func(t *testing.T, data, old, updated string, all bool) {
		old = strings.ToValidUTF8(old, "")
		_, _ = replace(data, old, updated, all)
		if got, err := replace(data, old, old, all); err == nil && got != data {
			t.Errorf("replacing text with itself gave %q", got)
		}
	})
}
