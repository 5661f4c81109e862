package prompt

import (
	"strings"
	"testing"
)

func TestRulesAsPeopleWriteThem(t *testing.T) {
	claude, copilot, cursor := ruleFormats[0], ruleFormats[1], ruleFormats[2]
	for _, c := range []struct {
		format         ruleFormat
		front, applies string
	}{
		{claude, "", "always"},
		{claude, "paths:\r\n  - \"web/**\"\r\n  - \"!web/b.tsx\"", "web/a.js"},
		{claude, "paths:\n  - **/*.{js,tsx}", "a.js web/a.js web/b.tsx"},
		{claude, "paths: '*.js'", "a.js"},
		{claude, "paths: web/", "web/a.js web/b.tsx"},
		{copilot, `applyTo: "**"`, "always"},
		{copilot, `applyTo: "*.js, web/*.tsx"`, "a.js web/b.tsx"},
		{copilot, "description: On request", ""},
		{copilot, "applyTo: '**'\nexcludeAgent: coding-agent", ""},
		{cursor, "description: Style: strict\nglobs: *.js,*.py\nalwaysApply: false", "a.js web/a.js"},
		{cursor, `globs: "*.py", "*.tsx"`, "web/b.tsx"},
		{cursor, "description:\nglobs:\nalwaysApply: true", "always"},
		{cursor, "globs:", ""},
	} {
		r, err := c.format.parse("f", "---\n"+c.front+"\n---\nText")
		var got []string
		for _, path := range []string{"a.js", "web/a.js", "web/b.tsx"} {
			if r.appliesTo(path) {
				got = append(got, path)
			}
		}
		if r.always {
			got = []string{"always"}
		}
		if err != nil || strings.Join(got, " ") != c.applies {
			t.Errorf("%s: got %v, %v", c.front, got, err)
		}
	}
}

func FuzzRule(f *testing.F) {
	f.Add("globs: *.{a,b},!c/\npaths:\n - {x")
	f.Fuzz(func(t *testing.T, front string) {
		for _, format := range ruleFormats {
			if r, err := format.parse("f", "---\n"+front+"\n---\nText"); err == nil && r.appliesTo("a/b.c") && r.globs == nil {
				t.Errorf("%q applies without a glob", front)
			}
		}
	})
}
