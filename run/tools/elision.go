package tools

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/errand/errand/run/internal/lazy"
)

var (
	// pagingNotice matches what read adds to the text of a file that it shows only in part.
	pagingNotice = lazy.Regexp(`\[Lines \d+-\d+ of \d+\. Continue with offset=\d+\.\]|… \[cut; the line has \d+ bytes`)
	// standIn matches a line that stands in for text that was left out.
	standIn = sync.OnceValue(func() *regexp.Regexp {
		const (
			opening = `(#+|//+|/\*+|\{/\*|<!--|--|;+|%+|\*|\(|\[|\.\.\.|…)`
			what    = `\b(rest|remainder) of\b|\b(remaining|existing|other|previous|original|more|same)\b.*\b(code|file|` +
				`content|lines|functions?|methods?|tests?|classes|imports|implementation|sections?|entries|fields|cases)\b`
			kept = `\b(unchanged|omitted|truncated|(remains?|stays?) the same|as before|as is|goes here|for brevity)\b`
		)
		return regexp.MustCompile(`(?i)^\s*` + opening + `(.*(\.\.\.|…).*(` + what +
			`|` + kept + `)|.*(` + what + `|` + kept + `).*(\.\.\.|…)|.*(` + what + `).*` + kept +
			`|\W*(the )?(rest|remainder) of (the )?(file|code|class|module|document)\W*$|\s*(\.\.\.|…)\W*$)|` +
			`(?i)^\s*(\.\.\.|…)\W*(` + what + `|` + kept + `)`)
	})
)

// checkWhole refuses new content for a file that only stands for the file: writing it would drop the rest.
func checkWhole(old, content string) error {
	if strings.Contains(content, "Continue with offset=") || strings.Contains(content, "… [cut;") {
		if notice := pagingNotice().FindString(content); notice != "" && !strings.Contains(old, notice) {
			return fmt.Errorf("nothing was written: the content holds %q, "+
				"which read adds when it shows only a part of a file. Use text_edit to change a part", notice)
		}
	}
	if old == "" {
		return nil
	}
	had := map[string]bool{}
	for line := range strings.Lines(old) {
		had[strings.TrimSpace(line)] = true
	}
	var added []string
	gone := maps.Clone(had)
	for line := range strings.Lines(content) {
		line = strings.TrimSpace(line)
		if had[line] {
			delete(gone, line)
		} else {
			added = append(added, line)
		}
	}
	// A comment can stand in only for lines that are gone, and that nothing new has replaced.
	if len(gone) <= len(added) {
		return nil
	}
	// Bare dots are also code in Python, so they count only at the margin, and when most of the file is gone.
	dots := len(gone) > len(had)/2 && strings.Contains("\n"+content, "\n...")
	isStandIn := func(line string) bool {
		return (dots && line == "...") || (len(line) < 200 && standIn().MatchString(line))
	}
	if at := slices.IndexFunc(added, isStandIn); at >= 0 {
		return fmt.Errorf("nothing was written: %q stands in for text that write would delete. "+
			"Give the whole file, or use text_edit to change a part", added[at])
	}
	return nil
}
