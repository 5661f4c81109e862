// Package undo keeps what a run changed, and takes it back later.
package undo

import (
	"context"
	"strings"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

// Past is what an earlier run changed.
type Past struct {
	*changes.Set
	Session persist.Session

	store *persist.Store
	id    int64
}

// Last returns the newest changes that have not been undone: of the session that ref names,
// or with no ref, of any session in the workspace.
func Last(ctx context.Context, store *persist.Store, settings *config.Settings, ref string) (_ *Past, err error) {
	dir := settings.Dir
	past := &Past{store: store}
	if ref != "" {
		if past.Session, err = store.Find(ctx, ref, dir); err != nil {
			return nil, err
		}
	}
	last, err := store.LastChanges(ctx, past.Session.ID, dir)
	if err != nil {
		return nil, err
	}
	if past.Session, err = store.Find(ctx, last.Session, dir); err != nil {
		return nil, err
	}
	past.id, past.Session.Cwd = last.ID, last.Dir
	if past.Set, err = Decode(settings, last.Body); err != nil {
		return nil, schemas.Setup("store", "cannot read the stored changes: %v", err)
	}
	return past, nil
}

// Same reports whether both are the changes of one run.
func (p *Past) Same(other *Past) bool { return p.id == other.id }

// Check fails if a file has been edited since the run.
func (p *Past) Check() error {
	if edited := p.Conflicts(p.Session.Cwd); len(edited) > 0 {
		return schemas.Fail(schemas.Blocked, "edited_since", "nothing was undone, because these files have changed since the run: %s", strings.Join(edited, ", ")).
			Fix("put them back as the run left them, or see its changes with errand review and revert by hand")
	}
	return nil
}

// Undo puts every file back as that run found it. If Check fails, it touches none.
func (p *Past) Undo(ctx context.Context) error {
	if err := p.Check(); err != nil {
		return err
	}
	if err := p.Revert(p.Session.Cwd); err != nil {
		return schemas.Setup("rollback_failed", "cannot restore the files: %v", err)
	}
	return p.store.DropChanges(ctx, p.id)
}
