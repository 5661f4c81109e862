package schemas

import (
	"fmt"
	"strings"
)

// Nearest returns the choice that word is most likely a slip for, or "". Case, hyphens and underscores
// do not count. A short word may differ by one edit, and a longer one by up to three.
func Nearest(word string, choices []string) string {
	plain := strings.NewReplacer("_", "", "-", "").Replace
	word = plain(strings.ToLower(word))
	best, bestDistance := "", min(max(len(word)/3, 1), 3)+1
	for _, choice := range choices {
		candidate := plain(strings.ToLower(choice))
		if len(word) > len(candidate)+bestDistance {
			continue
		}
		if distance := edits(word, candidate); distance < bestDistance && distance < len(word) {
			best, bestDistance = choice, distance
		}
	}
	return best
}

// edits counts the insertions, deletions, replacements and swaps of neighbours that turn a into b.
func edits(a, b string) int {
	rows := make([][]int, len(a)+1)
	for i := range rows {
		rows[i] = make([]int, len(b)+1)
		for j := range rows[i] {
			switch {
			case i == 0 || j == 0:
				rows[i][j] = i + j
			case a[i-1] == b[j-1]:
				rows[i][j] = rows[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				rows[i][j] = 1 + min(rows[i-2][j-2], rows[i-1][j], rows[i][j-1])
			default:
				rows[i][j] = 1 + min(rows[i-1][j-1], rows[i-1][j], rows[i][j-1])
			}
		}
	}
	return rows[len(a)][len(b)]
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
