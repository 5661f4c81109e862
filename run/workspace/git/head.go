package git

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/errand/errand/run/internal/files"
)

// Commit returns the id of the commit that is checked out, or "".
func (r Repository) Commit() string {
	if r.Dir == "" {
		return ""
	}
	id := r.headID()
	if UsesReftable(r.Common) {
		id, _ = ask(context.Background(), r.Dir, "", "rev-parse", "-q", "--verify", "HEAD")
	}
	id = strings.TrimSpace(id)
	if !isID(id) {
		return ""
	}
	return id
}

func (r Repository) headID() string {
	head := strings.TrimSpace(ReadFile(r.Dir, "HEAD"))
	branch, symbolic := strings.CutPrefix(head, "ref: ")
	if !symbolic {
		return head
	}
	if id := strings.TrimSpace(files.ReadText(filepath.Join(r.Common, branch), maxRefBytes)); id != "" {
		return id
	}
	for line := range strings.Lines(ReadFile(r.Common, "packed-refs")) {
		if id, name, ok := packedRef(line); ok && name == branch {
			return id
		}
	}
	return ""
}
