package prompt

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/lazy"
)

var (
	proseKey = lazy.Regexp(`(?m)^(description|argument-hint|when_to_use): +([^"'|>\s].*)$`)
	bareGlob = lazy.Regexp(`(?m)^((?:globs|applyTo|paths): +| *- +)([*{!][^'\n]*|"[^'\n]*", *"[^'\n]*)$`)
)

// frontmatter is read as loosely as the agents do that it was written for.
type frontmatter map[string]any

// list returns a key's items, or its one value.
func (f frontmatter) list(key string) (items []string) {
	values, isList := f[key].([]any)
	if !isList && f[key] != nil {
		values = []any{f[key]}
	}
	for _, value := range values {
		items = append(items, fmt.Sprint(value))
	}
	return items
}

// text returns a key's value on one line.
func (f frontmatter) text(key string) string {
	return strings.Join(strings.Fields(strings.Join(f.list(key), " ")), " ")
}

func (f frontmatter) isTrue(key string) bool {
	return slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(f.text(key)))
}

// splitFrontmatter decodes the YAML between a Markdown file's opening lines of ---, if it has them, and returns the rest.
func splitFrontmatter(path, content string, into ...any) (body string, err error) {
	content = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(content)
	start, offset := -1, 0
	for line := range strings.Lines(content) {
		trimmed := strings.TrimSpace(line)
		switch {
		case trimmed == "---" && start >= 0:
			// The blank lines put in front keep the line numbers of errors right.
			front := strings.Repeat("\n", strings.Count(content[:start], "\n")) + content[start:offset]
			return strings.TrimSpace(content[offset+len(line):]), decodeFrontmatter(path, front, into)
		case trimmed == "---":
			start = offset + len(line)
		case trimmed != "" && start < 0:
			return strings.TrimSpace(content), nil
		}
		offset += len(line)
	}
	if start >= 0 {
		return "", fmt.Errorf("%s: the frontmatter has no closing --- line", path)
	}
	return "", nil
}

func decodeFrontmatter(path, front string, targets []any) error {
	document, err := config.ParseYAML(path, []byte(front))
	if err != nil { // Other agents read these keys as the rest of their line, and many files rely on that.
		front = bareGlob().ReplaceAllString(front, "$1'$2'")
		document, err = config.ParseYAML(path, []byte(proseKey().ReplaceAllString(front, "$1: >-\n  $2")))
	}
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(document.Value)
	for _, into := range targets {
		if err == nil {
			err = json.Unmarshal(encoded, into)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: in the frontmatter: %w", path, err)
	}
	return nil
}
