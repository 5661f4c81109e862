package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/tools/index"
	"github.com/errand/errand/run/tools/outline"
	"github.com/errand/errand/schemas"
)

// findSymbol returns the definitions that a name could mean, or an error that lists the file's.
func findSymbol(ctx context.Context, path, source, name string) ([]outline.Symbol, error) {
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
	return nil, fmt.Errorf("the file does not define %q. It defines: %s", text.Clip(name, 200), cmp.Or(index.List(names, 60), "nothing"))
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
