package prompt

import (
	"slices"
	"strings"
	"testing"
)

func TestSplitWords(t *testing.T) {
	for line, want := range map[string][]string{
		` a  "b c" k='d "e"' `: {"a", "b c", `k=d "e"`},
		`don't won't`:          {"don't", "won't"},
		`"open C:\dir ""`:      {`open C:\dir "`},
		`'never closed`:        {"'never", "closed"},
		`""`:                   {""},
	} {
		if got := SplitWords(line); !slices.Equal(got, want) {
			t.Errorf("%s: got %q", line, got)
		}
	}
}

func FuzzSplitWords(f *testing.F) {
	f.Add(`a "b c" k='d'e`)
	f.Fuzz(func(t *testing.T, line string) {
		bare := func(text string) string {
			return strings.Join(strings.Fields(strings.NewReplacer(`"`, "", `'`, "").Replace(strings.ToValidUTF8(text, ""))), "")
		}
		line = strings.ToValidUTF8(line, "")
		if got := strings.Join(SplitWords(line), " "); bare(got) != bare(line) {
			t.Errorf("%q became %q", line, got)
		}
	})
}

func TestFrontmatterAsPeopleSaveIt(t *testing.T) {
	for _, content := range []string{"---\nname: a\n---\nBody\n---\nmore", "\r\n--- \r\nname: a\r\n---\r\n\r\nBody\r\n---\r\nmore\r\n"} {
		var skill Skill
		if body, err := splitFrontmatter("f", content, &skill); err != nil || skill.Name != "a" || body != "Body\n---\nmore" {
			t.Errorf("%q: %+v, %q, %v", content, skill, body, err)
		}
	}
	var command Command
	if _, err := splitFrontmatter("f", "---\rdescription: Use when: asked\rargument-hint: [pr] [level]\r---\rBody", &command); err != nil ||
		command.Description != "Use when: asked" || command.ArgumentHint[0] != "[pr] [level]" {
		t.Errorf("%+v, %v", command, err)
	}
	if _, err := splitFrontmatter("f", "---\nname: a\nname: b\n---\n", &Skill{}); err == nil || !strings.HasPrefix(err.Error(), "f:3:") {
		t.Errorf("got %v", err)
	}
}

func FuzzFrontmatter(f *testing.F) {
	f.Add("---\nname: a\nargs: [{name: b, default: 1}]\n---\nBody {{b}}")
	f.Fuzz(func(t *testing.T, content string) {
		body, err := splitFrontmatter("f", content, &Command{})
		if err == nil && !strings.Contains(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(content), body) {
			t.Errorf("the body %q is not in the file", body)
		}
	})
}
