package workflow

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/errand/errand/run/internal/text"
)

// minPartBytes leaves room for lines after the longest header.
const minPartBytes = 4000

// splitDiff numbers the lines of git's diff, and divides all of it into parts of at most limit bytes.
// A file is divided only if it fits in no part, and each of its pieces then starts with its header.
func splitDiff(diff, within string, limit int) (parts []string) {
	limit = max(limit, minPartBytes)
	var part strings.Builder
	flush := func() {
		if part.Len() > 0 {
			parts = append(parts, part.String())
			part.Reset()
		}
	}
	for _, file := range strings.Split("\n"+diff, "\ndiff --git ")[1:] {
		header, body := numberLines(file, within)
		header = text.Clip(header, limit/4) + "\n"
		if part.Len()+len(header)+len(body) > limit {
			flush()
		}
		for room := limit - len(header) - 1; len(body) > room+1; flush() {
			piece := cmp.Or(text.Head(body, room), body[:room])
			if end := strings.LastIndexByte(piece, '\n'); end >= 0 {
				piece = piece[:end+1]
			}
			part.WriteString(header + strings.TrimSuffix(piece, "\n") + "\n")
			body = body[len(piece):]
		}
		part.WriteString(header + body)
	}
	flush()
	return parts
}

// numberLines takes one file's diff after "diff --git ". Its header gets paths from the workspace.
func numberLines(file, within string) (header, body string) {
	header, hunks, changed := strings.Cut(strings.TrimSuffix(file, "\n"), "\n@@ ")
	header = "diff --git " + strings.NewReplacer("a/"+within, "a/", "b/"+within, "b/").Replace(header)
	if !changed {
		return header, ""
	}
	if strings.ContainsRune(hunks, 0) {
		return header, "[a binary file]\n"
	}
	var numbered strings.Builder
	number, deleted := 0, strings.Contains(header, "\ndeleted file mode ")
	for line := range strings.Lines("@@ " + hunks + "\n") {
		switch sign := line[0]; {
		case sign == '@' && deleted:
			number = 1
		case sign == '@':
			_, after, _ := strings.Cut(line, " +")
			_, _ = fmt.Sscanf(after, "%d", &number) // Git wrote the header.
		case sign == '+' || sign == ' ' || sign == '-' && deleted:
			fmt.Fprintf(&numbered, "%d ", number)
			number++
		}
		numbered.WriteString(line)
	}
	return header, numbered.String()
}
