package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/outline"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/schemas"
)

// findSymbol returns the definitions that a name could mean, or an error that shows where the name occurs or what the file defines.
func (s *Set) findSymbol(ctx context.Context, path, source, name string) ([]outline.Symbol, error) {
	if outline.LanguageOf(path) == "" || len(source) > outline.MaxBytes {
		return nil, errors.New("symbol works in Go, Python, JavaScript, TypeScript, Java and Rust files of up to 4 MiB. Leave it out here")
	}
	parsed := outline.Parse(ctx, path, []byte(source))
	if found := parsed.Find(name); found != nil {
		return found, nil
	}
	var names []string
	for _, symbol := range parsed.Symbols {
		names = append(names, symbol.Name)
	}
	if nearest := schemas.Nearest(name, names); nearest != "" {
		names = []string{nearest}
	}
	if lines := s.linesWith(source, name); lines != "" {
		return nil, fmt.Errorf("found no definition of %q. These lines have the name:%s", text.Clip(name, 200), lines)
	}
	return nil, fmt.Errorf("the file does not define %q. It defines: %s", text.Clip(name, 200), cmp.Or(text.List(names, 60), "nothing"))
}

// linesWith returns the first numbered lines that have the last part of a symbol's name as a whole word.
func (s *Set) linesWith(source, name string) string {
	const shownLines, shownBytes = 20, 200
	leaf := name[strings.LastIndexAny(name, ".:#")+1:]
	word, err := regexp.Compile(`(^|\W)` + regexp.QuoteMeta(leaf) + `(\W|$)`)
	if err != nil || leaf == "" {
		return ""
	}
	var out strings.Builder
	number, found := 0, 0
	for line := range strings.Lines(source) {
		if number++; strings.Contains(line, leaf) && word.MatchString(line) {
			if found++; found <= shownLines {
				fmt.Fprintf(&out, "\n%d\t%s", number, text.Clip(s.show(strings.TrimRight(line, "\r\n")), shownBytes))
			}
		}
	}
	if found > shownLines {
		fmt.Fprintf(&out, "\n[%d more; grep finds them.]", found-shownLines)
	}
	return out.String()
}

// leadIn returns where the comments and attributes directly above the definition at start begin.
func leadIn(source string, start int) int {
	for {
		lineStart := strings.LastIndexByte(source[:start], '\n') + 1
		if lineStart == 0 || strings.TrimSpace(source[lineStart:start]) != "" {
			return start
		}
		above := strings.TrimLeft(source[strings.LastIndexByte(source[:lineStart-1], '\n')+1:lineStart], " \t")
		if !isLeadIn(above) {
			return start
		}
		start = lineStart - len(above)
	}
}

func isLeadIn(line string) bool {
	starts := func(mark string) bool { return strings.HasPrefix(strings.TrimSpace(line), mark) }
	return slices.ContainsFunc([]string{"//", "/*", "*", "#", "@"}, starts) && !starts("#!")
}
