package attempt

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"

	"github.com/errand/errand/run/output/findings"
	"github.com/errand/errand/run/prompt"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/schemas"
)

var findingsSchema = schemas.Committed("findings")

// AskForFindings makes findings the turn's output. Their lines must be in source, or with nil in the attempt's tree.
func (t *Turn) AskForFindings(source findings.Source) {
	var schema bytes.Buffer
	_ = json.Compact(&schema, schemas.Source("findings")) // The schema is errand's own.
	t.Output, t.Notes = findingsSchema(), append(t.Notes, findings.Note(), prompt.OutputNote(schema.Bytes()))
	t.checkOutput = func(ctx context.Context, a Attempt, output json.RawMessage) (json.RawMessage, error) {
		w, read := a.Tree.Workspace, source
		if read == nil {
			read = func(ctx context.Context, path string) ([]byte, error) {
				content, err := w.ReadFile(ctx, path, findings.MaxFileBytes)
				if errors.Is(err, fs.ErrNotExist) { // The fault may be that it was deleted.
					if was, failure := git.Command(ctx, w.Dir(), "cat-file", "blob", "HEAD:./"+path).Output(); failure == nil {
						return was, nil
					}
				}
				return content, err
			}
		}
		return a.Output.Findings.Check(ctx, output, w.Dir(), read)
	}
}
