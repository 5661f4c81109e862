package run

import (
	"cmp"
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

// LastChanges returns the newest changes that have not been undone: of the session that ref names,
// or with no ref, of any session in the workspace.
func LastChanges(ctx context.Context, store *persist.Store, settings *config.Settings, ref string) (_ *Past, err error) {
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
	if past.Set, err = decodeChanges(settings, last.Body); err != nil {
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

// Undo takes back the changes of the session's latest run that has any, and lists them.
func (s *Session) Undo(ctx context.Context) ([]schemas.Change, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.journal == nil {
		return nil, schemas.Setup("no_changes", "this session is not stored, so it has nothing to undo")
	}
	s.opened()
	store, err := s.journal.Store(ctx)
	if err != nil {
		return nil, err
	}
	past, err := LastChanges(ctx, store, s.settings, s.id())
	if err != nil {
		return nil, err
	}
	undone := past.List()
	if err := cmp.Or(s.workspace.Quiesce(), past.Undo(ctx)); err != nil {
		return nil, err
	}
	s.builtIn.Reverted()
	s.state.Undone, s.state.Unchecked = true, max(0, s.state.Unchecked-1)
	return undone, nil
}
