package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/tools/splice"
)

type writeArguments struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func (s *Set) write(ctx context.Context, args writeArguments) (loop.Output, error) {
	d, err := s.loadFresh(ctx, args.Path)
	if err != nil {
		return loop.Output{}, err
	}
	return s.replaceWhole(ctx, d, args.Content)
}

func (s *Set) replaceWhole(ctx context.Context, d *draft, content string) (loop.Output, error) {
	updated, err := s.rewrite(d, content)
	if err = cmp.Or(err, checkWhole(d.Text, content)); err != nil {
		return loop.Output{}, err
	}
	verb := "Created"
	if d.exists {
		verb = "Overwrote"
	}
	summary := fmt.Sprintf("%s %s (%s).", verb, d.name, text.Count(splice.CountLines(updated), "line"))
	return s.save(ctx, d, updated, summary+endingsNote(updated, content))
}

type editArguments struct {
	Path       string  `json:"path"`
	OldText    string  `json:"old_text"`
	NewText    *string `json:"new_text"`
	ReplaceAll bool    `json:"replace_all"`
	Symbol     string  `json:"symbol"`
	InsertLine *int    `json:"insert_line"`
	// Edits each take the arguments above.
	Edits []json.RawMessage `json:"edits"`
}

// A call may hold maxEdits edits. Only the first few that fail are explained.
const maxEdits, maxExplainedEdits = 200, 5

// list returns the edits of a call: the one in its own arguments, if any, and then those in edits.
func (args editArguments) list() (edits []editArguments, err error) {
	if len(args.Edits) > maxEdits {
		return nil, fmt.Errorf("one call takes at most %d edits", maxEdits)
	}
	if args.Edits != nil && len(args.Edits) == 0 && args.NewText == nil && args.OldText == "" && args.Symbol == "" {
		return nil, errors.New("edits is empty. Give at least one edit, with old_text and new_text")
	}
	ownEdit := len(args.Edits) == 0 || args.OldText != "" || args.NewText != nil && *args.NewText != ""
	if ownEdit {
		edits = append(edits, args)
	}
	for _, raw := range args.Edits {
		var edit editArguments
		if err := cmp.Or(checkNames(raw, reflect.TypeFor[editArguments]()), json.Unmarshal(raw, &edit)); err != nil {
			return nil, fmt.Errorf("bad arguments in edits: %w", err)
		}
		if edit.Edits != nil || edit.Path != "" && edit.Path != args.Path {
			return nil, errors.New("edits is one flat list for one file. Make a call for each file, all in one reply")
		}
		edit.ReplaceAll = edit.ReplaceAll || args.ReplaceAll && args.OldText == ""
		if !ownEdit { // A symbol that has no edit of its own confines those in the list.
			edit.Symbol = cmp.Or(edit.Symbol, args.Symbol)
		}
		edits = append(edits, edit)
	}
	if slices.ContainsFunc(edits, func(edit editArguments) bool { return edit.NewText == nil }) {
		return nil, errors.New(`new_text is missing. To delete old_text, give ""`)
	}
	return edits, nil
}

func (s *Set) textEdit(ctx context.Context, args editArguments) (loop.Output, error) {
	edits, err := args.list()
	if err != nil {
		return loop.Output{}, err
	}
	d, err := s.loadFresh(ctx, args.Path)
	if err != nil {
		return loop.Output{}, err
	}
	only := edits[0]
	if len(edits) == 1 && only.OldText == "" && only.Symbol == "" && (only.InsertLine == nil || *only.InsertLine == 0 && !d.exists) {
		if d.Text != "" || d.notText != nil {
			return loop.Output{}, fmt.Errorf("%s already exists. Give old_text to change a part of it, or use write to replace it", d.name)
		}
		return s.replaceWhole(ctx, d, *only.NewText)
	}
	if err := s.editable(ctx, d); err != nil {
		return loop.Output{}, err
	}
	// Every edit is tried, so that the model learns of all that fail in one step.
	edited := *d
	var summaries []string
	var failures []error
	for i, edit := range edits {
		updated, summary, err := s.applyEdit(ctx, &edited, edit)
		switch {
		case err == nil:
			edited.Text, summaries = updated, append(summaries, summary)
		case len(edits) == 1 || ctx.Err() != nil:
			return loop.Output{}, err
		case len(failures) < maxExplainedEdits:
			failures = append(failures, fmt.Errorf("edit %d: %w", i+1, err))
		}
	}
	if failures != nil {
		return loop.Output{}, fmt.Errorf("nothing was written, because %d of the %d edits failed. Send them all again.\n%w",
			len(edits)-len(summaries), len(edits), errors.Join(failures...))
	}
	return s.save(ctx, d, edited.Text, strings.Join(summaries, "\n"))
}

// applyEdit returns the draft's text after one edit, and a sentence on what was done.
func (s *Set) applyEdit(ctx context.Context, d *draft, args editArguments) (updated, summary string, err error) {
	edit := splice.Edit{Old: s.masker.Restore(args.OldText, []byte(d.Text)), All: args.ReplaceAll, Within: splice.Span{End: len(d.Text)}}
	if edit.New, err = s.restore(d, *args.NewText); err != nil {
		return "", "", err
	}
	// Some models give every argument, with 0 for one that they do not mean.
	if line, placed := args.InsertLine, args.OldText+args.Symbol != ""; line != nil && !placed {
		return s.insert(d, *line, edit.New)
	} else if line != nil && *line != 0 {
		return "", "", errors.New("insert_line takes neither old_text nor symbol; give one way to find the place")
	}
	if args.Symbol != "" {
		if edit.Within, err = s.symbolSpan(ctx, d, args); err != nil {
			return "", "", err
		}
	}
	if args.OldText != "" {
		return s.replace(d, edit)
	}
	if args.Symbol == "" {
		return "", "", errors.New("it needs old_text or symbol")
	}
	if updated, err = d.ReplaceBlock(edit.Within, edit.New); err != nil {
		return "", "", err
	}
	// A definition may hold more than the model had in mind: a decorator, an export, a second variable.
	start := strings.LastIndexByte(d.Text[:edit.Within.Start], '\n') + 1
	first, _, _ := strings.Cut(d.Text[start:edit.Within.End], "\n")
	summary = fmt.Sprintf("Replaced %s in %s.", args.Symbol, d.name)
	first = strings.TrimSpace(first)
	if !strings.Contains(updated, first) {
		summary += fmt.Sprintf(" What was there began: %.200s", s.masker.Mask(first))
	}
	return updated, summary, nil
}

// insert puts lines in after the line of that number.
func (s *Set) insert(d *draft, after int, lines string) (updated, summary string, err error) {
	if count := splice.CountLines(d.Text); after < 0 || after > count {
		return "", "", fmt.Errorf("insert_line must be from 0, for the start of %s, to %d, for its end", d.name, count)
	}
	updated, err = d.InsertLines(d.LineOffset(after), lines, s.secretsIn(d.Text))
	return updated, fmt.Sprintf("Inserted %s in %s after line %d.", text.Count(max(splice.CountLines(lines), 1), "line"), d.name, after), err
}

func (s *Set) replace(d *draft, edit splice.Edit) (updated, summary string, err error) {
	edit.Whole = s.secretsIn(d.Text)
	edited, err := d.Replace(edit)
	if miss, ok := errors.AsType[*splice.MissError](err); ok {
		err = s.explainMiss(d, miss)
	}
	if err != nil {
		return "", "", err
	}
	summary = fmt.Sprintf("Edited %s at line %d.", d.name, edited.Line)
	if edited.Count > 1 {
		summary = fmt.Sprintf("Edited %s in %d places.", d.name, edited.Count)
	}
	if edited.Loose {
		if edited.Text == d.Text {
			return "", "", errors.New("nothing was changed: old_text differs from the file in blanks or quotes. To change those, copy them exactly")
		}
		summary += " old_text differed in blanks or quotes; the file's indentation was kept."
	}
	return edited.Text, summary, nil
}

// symbolSpan returns the text of the one definition that the edit names. The comments
// above it belong to it, unless it is replaced by a text that brings none.
func (s *Set) symbolSpan(ctx context.Context, d *draft, args editArguments) (splice.Span, error) {
	symbols, err := s.findSymbol(ctx, d.abs, d.Text, args.Symbol)
	if err != nil {
		return splice.Span{}, err
	}
	if len(symbols) > 1 {
		var places []string
		for _, symbol := range symbols {
			places = append(places, fmt.Sprintf("%s at line %d", symbol.Name, symbol.Line))
		}
		return splice.Span{}, fmt.Errorf("the symbol could be %s. Give a fuller name if they differ, or else old_text and no symbol",
			text.List(places, 10))
	}
	span := splice.Span{Start: symbols[0].Start, End: symbols[0].End}
	lead := leadIn(d.Text, span.Start)
	updated := strings.TrimSpace(*args.NewText)
	switch {
	case args.OldText != "":
		span = splice.Span{
			Start: len(strings.TrimRight(d.Text[:lead], " \t")), End: len(d.Text) - len(strings.TrimLeft(d.Text[span.End:], " \t\r\n")),
		}
	case updated == "" || isLeadIn(updated) && (updated[0] != '@' || d.Text[lead] == '@'):
		span.Start = lead
	}
	return span, nil
}

func (s *Set) explainMiss(d *draft, miss *splice.MissError) error {
	const shownLines, shownBytes = 40, 300
	var advice strings.Builder
	if miss.Applied {
		advice.WriteString(" new_text is already there, so this edit may have been made before.")
	}
	if miss.Closest == nil {
		advice.WriteString(" Nothing in it is similar; read it again.")
	} else {
		advice.WriteString(" The closest text, with → for a tab and · for a space at the end:")
	}
	for i, line := range miss.Closest[:min(len(miss.Closest), shownLines)] {
		code := strings.TrimRight(line, " ")
		line = strings.ReplaceAll(s.show(code), "\t", "→") + strings.Repeat("·", len(line)-len(code))
		fmt.Fprintf(&advice, "\n%d\t%s", miss.Line+i, text.Clip(line, shownBytes))
	}
	return fmt.Errorf("%w in %s.%s", miss, d.name, advice.String())
}
