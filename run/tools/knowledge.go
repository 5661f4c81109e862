package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/run/loop"
)

// KnowledgeFile is where update_knowledge keeps its entries, at the top of the workspace.
const KnowledgeFile = "ERRAND_KNOWLEDGE.md"

const defaultKnowledgeBytes = 8192

type knowledgeArguments struct {
	Entry string `json:"entry"`
}

// UpdateKnowledge returns the update_knowledge tool, which prunes the file to maxBytes, or to 8,192 if that is 0.
func (s *Set) UpdateKnowledge(maxBytes int) *loop.Tool {
	maxBytes = cmp.Or(maxBytes, defaultKnowledgeBytes)
	return Define("update_knowledge", loop.Edit, func(ctx context.Context, args knowledgeArguments) (loop.Output, error) {
		// As one line, an entry cannot pose as a heading.
		entry := strings.TrimPrefix(strings.Join(strings.Fields(s.masker.Mask(args.Entry)), " "), "- ")
		if entry == "" {
			return loop.Output{}, errors.New("entry is empty")
		}
		if limit := max(maxBytes, defaultKnowledgeBytes); len(entry) > limit {
			return loop.Output{}, fmt.Errorf("entry is longer than %d bytes. Keep it to a sentence or two", limit)
		}
		d, err := s.load(ctx, KnowledgeFile)
		if err == nil && d.exists {
			err = s.editable(ctx, d)
		}
		if err != nil {
			return loop.Output{}, err
		}
		old := string([]rune(strings.ReplaceAll(d.Text, "\r\n", "\n")))
		updated, dropped := addKnowledge(old, entry, time.Now().UTC().Format(time.DateOnly), maxBytes)
		text, err := d.Rewrite(updated)
		if err != nil {
			return loop.Output{}, err
		}
		summary := "Saved in " + KnowledgeFile + "."
		if dropped > 0 {
			summary += fmt.Sprintf(" Older entries dropped to make room: %d.", dropped)
		}
		return s.save(ctx, d, text, summary)
	})
}

// section is a heading with the text up to the next one. Only those named by a date are ever pruned.
type section struct {
	date    string
	intro   string   // the heading, and what comes before the first entry
	entries []string // each a bullet, with the lines that continue it
}

func parseKnowledge(text string) []*section {
	sections := []*section{{}}
	for line := range strings.Lines(text) {
		last := sections[len(sections)-1]
		switch {
		case strings.HasPrefix(line, "## ") || strings.HasPrefix(line, "# "):
			date := strings.TrimSpace(line[2:])
			if _, err := time.Parse(time.DateOnly, date); err != nil {
				date = ""
			}
			sections = append(sections, &section{date: date, intro: line})
		case last.date != "" && (strings.HasPrefix(line, "- ") || strings.HasPrefix(line, "* ")):
			last.entries = append(last.entries, line)
		case last.entries != nil:
			last.entries[len(last.entries)-1] += line
		default:
			last.intro += line
		}
	}
	return sections
}

// addKnowledge puts entry last under today's date, and drops the oldest others until the text fits.
func addKnowledge(text, entry, today string, maxBytes int) (updated string, dropped int) {
	bullet := "- " + entry + "\n"
	text = cmp.Or(strings.TrimRight(text, " \n"), "# Project knowledge") + "\n\n"
	sections := parseKnowledge(text)
	at := slices.IndexFunc(sections, func(s *section) bool { return s.date == today })
	if at < 0 {
		at = slices.IndexFunc(sections, func(s *section) bool { return s.date != "" })
		if at < 0 {
			at = len(sections)
		}
		sections = slices.Insert(sections, at, &section{date: today, intro: "## " + today + "\n\n"})
	}
	for _, s := range sections {
		s.entries = slices.DeleteFunc(s.entries, func(old string) bool { return strings.TrimSpace(old[2:]) == entry })
	}
	current := sections[at]
	if n := len(current.entries); n > 0 {
		current.entries[n-1] = strings.TrimRight(current.entries[n-1], "\n") + "\n"
	}
	current.entries = append(current.entries, bullet+"\n")

	size := len(renderKnowledge(sections))
	for _, s := range slices.SortedStableFunc(slices.Values(sections), func(a, b *section) int { return strings.Compare(a.date, b.date) }) {
		for ; size > maxBytes && len(s.entries) > 0 && (s != current || len(s.entries) > 1); dropped++ {
			size, s.entries = size-len(s.entries[0]), s.entries[1:]
		}
		if s.date != "" && len(s.entries) == 0 && (size > maxBytes || !strings.Contains(strings.TrimSpace(s.intro), "\n")) {
			size, s.intro = size-len(s.intro), ""
		}
	}
	return renderKnowledge(sections), dropped
}

func renderKnowledge(sections []*section) string {
	var out strings.Builder
	for _, s := range sections {
		out.WriteString(s.intro + strings.Join(s.entries, ""))
	}
	return strings.TrimRight(out.String(), "\n") + "\n"
}
