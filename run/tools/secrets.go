package tools

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/errand/errand/run/tools/splice"
	"github.com/errand/errand/run/workspace/secret"
)

// show prepares a file's text for the model. It comes before any cut, since half a secret cannot be masked.
func (s *Set) show(text string) string {
	s.masker.Discover(text)
	masked := s.masker.Mask(text)
	if utf8.ValidString(masked) {
		return masked
	}
	return string([]rune(masked)) // This gives one U+FFFD for each invalid byte, which is what edits match.
}

func placeholdersIn(text string) (found []string) {
	for _, rest := range strings.Split(text, secret.PlaceholderStart)[1:] {
		if name, _, closed := strings.Cut(rest, "]"); closed {
			found = append(found, secret.PlaceholderStart+name+"]")
		}
	}
	return found
}

// restore puts the file's secrets back into text that the model wrote for it.
func (s *Set) restore(d *draft, text string) (string, error) {
	text = s.masker.Restore(text, []byte(d.Text))
	for _, placeholder := range placeholdersIn(text) {
		if s.masker.PlaceholderIn(placeholder) != "" && !strings.Contains(d.Text, placeholder) {
			return "", fmt.Errorf("%s stands for a secret that %s does not hold, so nothing was written. "+
				"Read the value from the environment, or move a whole file with bash", placeholder, d.name)
		}
	}
	return text, nil
}

// secretsIn returns where text has values that the model sees only as placeholders.
func (s *Set) secretsIn(text string) (spans []splice.Span) {
	masked := s.masker.Mask(text)
	if masked == text {
		return nil
	}
	placeholders := placeholdersIn(masked)
	slices.Sort(placeholders)
	for _, placeholder := range slices.Compact(placeholders) {
		value := s.masker.Restore(placeholder, []byte(text))
		for end := 0; value != placeholder; {
			skipped := strings.Index(text[end:], value)
			if skipped < 0 {
				break
			}
			end += skipped + len(value)
			spans = append(spans, splice.Span{Start: end - len(value), End: end})
		}
	}
	slices.SortFunc(spans, func(a, b splice.Span) int { return a.Start - b.Start })
	return spans
}
