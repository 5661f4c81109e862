package prompt

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/lazy"
)

var proseKey = lazy.Regexp(`(?m)^(description|argument-hint): +([^"'|>\s].*)$`)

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
	if err != nil { // Other agents read these two keys as the rest of their line, and many files rely on that.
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
