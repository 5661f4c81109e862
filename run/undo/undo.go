// Package undo keeps what a run changed, and takes it back later.
package undo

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

	settings *config.Settings
	store    *persist.Store
	id       int64
}

// Last returns the newest changes that have not been undone: of the session that ref names,
// or with no ref, of any session in the workspace.
func Last(ctx context.Context, store *persist.Store, settings *config.Settings, ref string) (_ *Past, err error) {
	dir := settings.Dir
	past := &Past{settings: settings, store: store}
	if ref != "" {
		if past.Session, err = store.Find(ctx, ref, dir); err != nil {
			return nil, err
		}
	}
	opened := func(context.Context) (*persist.Store, error) { return store, nil }
	if err := Recover(ctx, settings, cmp.Or(past.Session.Cwd, dir), store.Path(), opened); err != nil {
		return nil, err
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
		return nil, schemas.Setup("store", "cannot read the stored changes: %v", err).Fix("%s", past.wayPast())
	}
	if ref == "" && unstoredSince(settings, dir, past.Taken()) {
		return nil, schemas.Setup("no_changes", "nothing was undone, because the latest run to change %s had --no-session", dir).
			Fix("to take back the stored run before it, run: errand undo %s", past.Session.ID)
	}
	return past, nil
}

// Same reports whether both are the changes of one run.
func (p *Past) Same(other *Past) bool { return p.id == other.id }

// Check fails if a file has been edited since the run.
func (p *Past) Check() error {
	if edited := p.Conflicts(p.Session.Cwd); len(edited) > 0 {
		return schemas.Fail(schemas.Blocked, "edited_since", "nothing was undone, because these files have changed since the run: %s",
			strings.Join(edited, ", ")).
			Fix("put them back as the run left them, or see its changes with errand review and revert by hand")
	}
	return nil
}

// Undo puts every file back as that run found it. If Check fails, it touches none. If it fails or is cut short, it can be run again.
func (p *Past) Undo(ctx context.Context) (Outcome, error) {
	if err := p.Check(); err != nil {
		return Outcome{}, err
	}
	outcome, err := Revert(p.settings, p.Session.Cwd, p.Set)
	if err != nil {
		said := strings.Join(append([]string{err.Error()}, outcome.Notes()...), "; ")
		return outcome, schemas.Setup("rollback_failed", "the undo is incomplete: %s", said).Fix("put that right and undo again; %s", p.wayPast())
	}
	if err := p.store.DropChanges(ctx, p.id); err != nil {
		return outcome, err
	}
	_ = p.RemoveBeside() // What stays expires in time.
	return outcome, nil
}

func (p *Past) wayPast() string {
	return "to reach earlier runs without undoing this one, run: errand session delete " + p.Session.ID
}
