// Package report shows a run or a batch to a person: as one HTML page that needs no script and
// makes no request, or as a diff in a terminal.
package report

import (
	"bufio"
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"html/template"
	"io"
	"strings"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/schemas"
)

const (
	maxTextBytes   = 100_000 // a prompt, an answer, a check's output
	maxDetailBytes = 8000    // a text in the timeline
	maxTitleBytes  = 160
)

//go:embed *.html style.css
var templates embed.FS

// Run writes the report of one run.
func Run(w io.Writer, page run.Page) error {
	if page.Result == nil {
		return errors.New("a report needs a result")
	}
	if page.Mask == nil {
		page.Mask = unmasked
	}
	view := struct {
		*schemas.Result
		Prompt, Structured                   string
		Files                                []fileView
		Setup                                []*schemas.SetupRun
		Steps                                []*step
		Added, Removed, FileCount, MoreFiles int
	}{Result: page.Result, Prompt: page.Prompt, Steps: timeline(page.Events)}
	for _, event := range page.Events {
		if event.Setup != nil {
			view.Setup = append(view.Setup, event.Setup)
		}
	}
	var output bytes.Buffer
	if json.Indent(&output, view.Output, "", "  ") == nil && output.String() != "null" {
		view.Structured = output.String()
	}
	var all []schemas.Change
	view.Files, all = fileViews(view.Changes, page.Changes, page.Mask)
	view.Added, view.Removed = lineCounts(all)
	view.FileCount, view.MoreFiles = len(all), max(0, len(all)-len(view.Files))
	markSurvivors(view.Files, view.Attention)
	return render(w, "run.html", view, page.Mask)
}

func unmasked(text string) string { return text }

func lineCounts(list []schemas.Change) (added, removed int) {
	for _, change := range list {
		added, removed = added+change.AddedLines, removed+change.RemovedLines
	}
	return added, removed
}

func render(w io.Writer, name string, view any, mask func(string) string) error {
	upTo := func(limit int) func(string) string {
		return func(s string) string { return visible(text.Ends(strings.ReplaceAll(mask(s), "\r\n", "\n"), limit)) }
	}
	page, err := template.New(name).Funcs(template.FuncMap{
		"text":   upTo(maxTextBytes),
		"detail": upTo(maxDetailBytes),
		"name":   func(text string) string { return oneLine(mask(text)) },
		"title":  func(s string) string { return visible(text.Line(mask(s), maxTitleBytes)) },
		"lines":  func(names []string) string { return strings.Join(names, "\n") },
		"next":   func(i int) int { return i + 1 },
		"number": number, "count": count, "cost": cost, "duration": duration, "verdict": verdict, "tone": tone,
	}).ParseFS(templates, name, "parts.html", "style.css")
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, 64<<10)
	return errors.Join(page.Execute(out, view), out.Flush())
}
