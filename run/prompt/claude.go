package prompt

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/errand/errand/run/internal/lazy"
)

var (
	claudePlaceholder = lazy.Regexp(`\{\{\s*[\w.-]+\s*\}\}|\$ARGUMENTS\[\d+\]|\$\{CLAUDE_\w+\}|\$[A-Za-z_]\w*(?:-\w+)*|\$\d\b(?:\.\d)?`)
	firstFromZero     = lazy.Regexp(`\$0([^\w.]|\.\D|\.?$)`)
)

// asCommand returns the skill as /NAME runs it.
func (s Skill) asCommand() Command {
	return Command{Name: s.Name, body: promptText("skill", s.Path, s.body), forClaude: true, front: s.Metadata, skillDir: s.Path}
}

func (s Skill) isCalled(name string) bool { return s.Name == name || filepath.Base(s.AbsPath) == name }

// claudeValues returns what Claude Code gives a command, by the names of the placeholders.
// It counts arguments from 0. Its earlier releases counted from 1, and so does a file that shows no sign of being newer.
func (c Command) claudeValues(words []string) map[string]string {
	values, names := map[string]string{}, strings.Fields(strings.ReplaceAll(c.front.text("arguments"), ",", " "))
	first := 0
	if c.skillDir == "" && len(names) == 0 && !firstFromZero().MatchString(c.body) {
		first, words = 1, slices.Concat(words, make([]string, max(0, 9-len(words))))
	}
	for i, word := range words {
		values[strconv.Itoa(first+i)], values["ARGUMENTS["+strconv.Itoa(i)+"]"] = word, word
	}
	for i, name := range names {
		values[name] = ""
		if i < len(words) {
			values[name] = words[i]
		}
	}
	return values
}

// fill is Fill with the command's own kind of placeholders.
func (c Command) fill(lookup func(written string) (string, bool)) string {
	if !c.forClaude {
		return Fill(c.body, lookup)
	}
	return claudePlaceholder().ReplaceAllStringFunc(c.body, func(written string) string {
		// A hyphen may be part of the name, or of the text after it.
		for end := len(written); end > 0; end = strings.LastIndexByte(written[:end], '-') {
			if value, ok := lookup(written[:end]); ok {
				return value + written[end:]
			}
		}
		return written
	})
}
