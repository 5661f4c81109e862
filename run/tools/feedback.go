package tools

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/run/tools/index"
	"github.com/errand/errand/run/tools/outline"
)

const (
	maxChangedSymbols = 12
	shownDependants   = 8
	// How long an edit may wait to learn who uses a definition: longer if callers must change with it.
	bodySearchTime      = time.Second
	signatureSearchTime = 5 * time.Second
)

// feedback returns what the model should know of an edit that it has just made, as lines to append.
func (s *Set) feedback(ctx context.Context, d *draft, text string) string {
	var before []byte
	if d.exists {
		before = []byte(d.Text)
	}
	after := []byte(text)
	problem := s.newProblem(ctx, d.abs, before, after)
	switch {
	case problem != nil && problem.Certain:
		return "\nThe file was saved, but now has a syntax error at " + s.describe(problem, text)
	case problem != nil:
		return "\nThe file was saved, but may now have a syntax error at " + s.describe(problem, text)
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

const bodyChanged = "changed"

func changedSymbols(ctx context.Context, path string, before, after []byte) (changes []change) {
	now := map[string][]outline.Symbol{}
	for _, symbol := range outline.Parse(ctx, path, after).Symbols {
		now[symbol.Name] = append(now[symbol.Name], symbol)
	}
	old := outline.Parse(ctx, path, before).Symbols
	removedUpTo := 0
	for i, was := range old {
		namesakes := now[was.Name]
		holdsOthers := i+1 < len(old) && old[i+1].Start < was.End
		sameSignature := func(is outline.Symbol) bool { return is.Signature == was.Signature }
		sameText := func(is outline.Symbol) bool { return bytes.Equal(after[is.Start:is.End], before[was.Start:was.End]) }
		switch {
		case was.Start < removedUpTo:
		case namesakes == nil:
			changes, removedUpTo = append(changes, change{name: was.Name, how: "was removed or renamed"}), was.End
		case !slices.ContainsFunc(namesakes, sameSignature):
			changes = append(changes, change{was.Name, "has a new signature or value", namesakes[0].Signature})
		case !holdsOthers && !slices.ContainsFunc(namesakes, sameText):
			changes = append(changes, change{name: was.Name, how: bodyChanged})
		}
	}
	return changes
}

// dependants names the files that use the changed definitions, once for each change.
func (s *Set) dependants(ctx context.Context, name string, changes []change) string {
	var news []change
	var symbols []string
	patience := bodySearchTime
	for _, bodies := range []bool{false, true} { // the changes that break callers go first
		for _, c := range changes {
			if (c.how == bodyChanged) != bodies || len(news) == maxChangedSymbols || slices.Contains(symbols, c.name) {
				continue
			}
			if _, told := s.reported.LoadOrStore([2]any{name, c}, true); told {
				continue
			}
			if news, symbols = append(news, c), append(symbols, c.name); !bodies {
				patience = signatureSearchTime
			}
		}
	}
	if news == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	users, err := s.index.Users(ctx, name, symbols)
	var text strings.Builder
	for _, c := range news {
		if len(users[c.name]) > 0 {
			fmt.Fprintf(&text, "\n%s %s; it may be used in %s.", c.name, c.how, index.List(users[c.name], shownDependants))
		} else if err != nil && c.how != bodyChanged {
			fmt.Fprintf(&text, "\n%s %s; grep for its users.", c.name, c.how)
		}
	}
	return text.String()
}
