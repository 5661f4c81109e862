package schemas

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the choice that word is most likely a slip for, or "".
func Nearest(word string, choices []string) string {
	plain := strings.NewReplacer("_", "", "-", "").Replace
	word = plain(strings.ToLower(word))
	best, bestDistance := "", min(len(word)/3+2, len(word), 5)
	for _, choice := range choices {
		candidate := plain(strings.ToLower(choice))
		if len(word) > len(candidate)+bestDistance {
			continue
		}
		if distance := levenshtein.ComputeDistance(word, candidate); distance < bestDistance {
			best, bestDistance = choice, distance
		}
	}
	return best
}

// Suggest returns the end of a message about an unknown word: the nearest choice, or else all of them.
func Suggest(word string, choices []string) string {
	if nearest := Nearest(word, choices); nearest != "" {
		return fmt.Sprintf(" (did you mean %q?)", nearest)
	}
	if len(choices) == 0 {
		return ""
	}
	return " (known: " + strings.Join(choices, ", ") + ")"
}
