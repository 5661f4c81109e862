package persist

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/errand/errand/providers"
)

// Markdown writes the whole session for a person to read.
func (e *Export) Markdown(w io.Writer) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "# %s\n\n- id: %s\n- workspace: %s\n- model: %s\n- created: %s\n- updated: %s\n", e.Session.Name, e.Session.ID,
		e.Session.Cwd, e.State.Model, e.Session.Created.Format(time.RFC3339), e.Session.Updated.Format(time.RFC3339))
	for _, entry := range e.Entries {
		if entry.Restart {
			fmt.Fprint(out, "\n---\n\n*The history was compacted or started afresh here.*\n")
		}
		if entry.Message == nil {
			continue
		}
		if entry.Message.Role == providers.Assistant {
			fmt.Fprint(out, "\n## Assistant\n")
		} else if len(entry.Message.Of(providers.Result)) == 0 {
			fmt.Fprint(out, "\n## User\n")
		}
		for _, part := range entry.Message.Parts {
			writePart(out, part)
		}
	}
	return out.Flush()
}

func writePart(out io.Writer, part providers.Part) {
	switch {
	case part.Kind == providers.Text:
		fmt.Fprintf(out, "\n%s\n", part.Text)
	case part.Kind == providers.Reasoning && part.Text != "":
		fmt.Fprintf(out, "\n### Reasoning\n\n> %s\n", strings.ReplaceAll(strings.TrimSpace(part.Text), "\n", "\n> "))
	case part.Kind == providers.Call:
		fmt.Fprintf(out, "\n### Call: %s\n\n%s\n", part.Name, Fenced("json", part.Arguments))
	case part.Kind == providers.Result && part.Failed:
		fmt.Fprintf(out, "\n### Error: %s\n\n%s\n", part.Name, Fenced("", part.Text))
	case part.Kind == providers.Result:
		fmt.Fprintf(out, "\n### Result: %s\n\n%s\n", part.Name, Fenced("", part.Text))
	}
	for _, media := range part.Media {
		fmt.Fprintf(out, "\n*[%s, %d bytes]*\n", strings.TrimSpace(media.MIME+" "+media.Name), len(media.Data))
	}
}

// Fenced returns text as a Markdown code block.
// Its fence is longer than any run of backticks in the text, so that the text cannot close it.
func Fenced(language, text string) string {
	longest, run := 2, 0
	for i := range len(text) {
		if run++; text[i] != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + language + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence
}
