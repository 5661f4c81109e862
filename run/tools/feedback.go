package tools

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/run/internal/outline"
	"github.com/errand/errand/run/internal/text"
)

const (
	maxChangedSymbols = 12
	shownDependants   = 8
	// userSearchTime is how long an edit may wait to learn who uses a definition.
	userSearchTime = 5 * time.Second
)

// feedback returns what the model should know of an edit that it has just made, as lines to append.
func (s *Set) feedback(ctx context.Context, d *draft, updated string) string {
	var before []byte
	if d.exists {
		before = []byte(d.Text)
	}
	after := []byte(updated)
	problem := s.newProblem(ctx, d.abs, before, after)
	switch {
	case problem != nil && problem.Certain:
		return "\nThe file was saved, but now has a syntax error at " + s.describe(problem, updated)
	case problem != nil:
		return "\nThe file was saved, but may now have a syntax error at " + s.describe(problem, updated)
	case d.exists && outline.LanguageOf(d.abs) != "" && !filepath.IsAbs(d.name):
		return s.dependants(ctx, d.name, changedSymbols(ctx, d.abs, before, after))
	}
	return ""
}

// change is what became of a definition.
type change struct {
	name, how string
	signature string // the new one
}

// changedSymbols returns the definitions whose users may have to change too. A new body is no such change.
func changedSymbols(ctx context.Context, path string, before, after []byte) (changes []change) {
	now := map[string][]outline.Symbol{}
	for _, symbol := range outline.Parse(ctx, path, after).Symbols {
		now[symbol.Name] = append(now[symbol.Name], symbol)
	}
	old := outline.Parse(ctx, path, before).Symbols
	removedUpTo := 0
	for _, was := range old {
		namesakes := now[was.Name]
		sameSignature := func(is outline.Symbol) bool { return is.Declaration(after) == was.Declaration(before) }
		switch {
		case was.Start < removedUpTo:
		case namesakes == nil:
			changes, removedUpTo = append(changes, change{name: was.Name, how: "was removed or renamed"}), was.End
		case !slices.ContainsFunc(namesakes, sameSignature):
			changes = append(changes, change{was.Name, "has a new signature", namesakes[0].Declaration(after)})
		}
	}
	return changes
}

// dependants names the files that use the changed definitions, once for each change.
func (s *Set) dependants(ctx context.Context, name string, changes []change) string {
	var unreported []change
	var symbols []string
	for _, c := range changes {
		if len(symbols) == maxChangedSymbols || slices.Contains(symbols, c.name) {
			continue
		}
		if _, told := s.reported.LoadOrStore([2]any{name, c}, true); !told {
			unreported, symbols = append(unreported, c), append(symbols, c.name)
		}
	}
	if unreported == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, userSearchTime)
	defer cancel()
	users, err := s.index.Users(ctx, name, symbols)
	var out strings.Builder
	for _, c := range unreported {
		if len(users[c.name]) > 0 {
			fmt.Fprintf(&out, "\n%s %s; it may be used in %s.", c.name, c.how, text.List(users[c.name], shownDependants))
		} else if err != nil {
			fmt.Fprintf(&out, "\n%s %s; grep for its users.", c.name, c.how)
		}
	}
	return out.String()
}
