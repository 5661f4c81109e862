package providers

import (
	"strconv"
	"strings"
)

// IsBoundToHistory reports whether the message's signed reasoning is refused once anything before it has changed.
// That is so for every Claude after version 5.0, and is assumed of one whose id on Bedrock hides its version.
func (m *Message) IsBoundToHistory() bool {
	_, id, named := strings.Cut(m.Origin, "claude-")
	if !named {
		return strings.HasPrefix(m.Origin, "anthropic_bedrock/")
	}
	var version [2]int
	found := 0
	for word := range strings.FieldsFuncSeq(id, func(r rune) bool { return strings.ContainsRune("-.@:", r) }) {
		// A longer number is a date.
		if number, err := strconv.Atoi(word); err == nil && len(word) <= 2 && found < len(version) {
			version[found] = number
			found++
		} else if found > 0 {
			break
		}
	}
	return version[0] > 5 || version[0] == 5 && version[1] > 0
}
