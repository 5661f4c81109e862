// Package text shortens and words text. No function here splits a character.
package text

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/errand/errand/run/internal/lazy"
)

// Head returns the first limit bytes of s, or a few less.
func Head(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	end := max(limit, 0)
	for end > 0 && limit-end < utf8.UTFMax && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end]
}

// Tail returns the last limit bytes of s, or a few less.
func Tail(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	first := len(s) - max(limit, 0)
	start := first
	for start < len(s) && start-first < utf8.UTFMax && !utf8.RuneStart(s[start]) {
		start++
	}
	return s[start:]
}

// Clip is Head, followed by an ellipsis if anything was cut.
func Clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return Head(s, limit) + "…"
}

// Line returns the start of s on one line of at most limit characters, which ends in an ellipsis if anything was cut.
func Line(s string, limit int) string {
	start := Head(s, 8*limit)
	runes := []rune(strings.Join(strings.Fields(start), " "))
	if len(runes) > limit || len(start) < len(s) {
		return string(runes[:min(len(runes), max(limit-1, 0))]) + "…"
	}
	return string(runes)
}

// Ends returns the start and the end of s, limit bytes in all, with a line between them that says how much was cut.
func Ends(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return joinEnds(Head(s, limit/2), Tail(s, limit-limit/2), int64(len(s)))
}

// joinEnds cuts at the ends of lines where that loses little.
func joinEnds(head, tail string, total int64) string {
	if end := strings.LastIndexByte(head, '\n'); end > len(head)*3/4 {
		head = head[:end]
	}
	if start := strings.IndexByte(tail, '\n'); start >= 0 && start < len(tail)/4 {
		tail = tail[start+1:]
	}
	return fmt.Sprintf("%s\n[... %d of %d bytes cut ...]\n%s", head, total-int64(len(head)+len(tail)), total, tail)
}

// Count returns a number with its noun, which takes an s unless the number is 1.
func Count(number int, noun string) string {
	if number == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", number, noun)
}

// List joins the first limit items, and counts the rest.
func List(items []string, limit int) string {
	if len(items) <= limit {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:limit], ", "), len(items)-limit)
}

var colour = lazy.Regexp(`\x1b(\[[\d;?]*[A-Za-z]|\(B)`)

// WithoutColour removes a terminal's codes for colours and the cursor.
func WithoutColour(s string) string {
	if !strings.Contains(s, "\x1b") {
		return s
	}
	return colour().ReplaceAllString(s, "")
}
