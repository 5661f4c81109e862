package undo

import (
	"context"
	"errors"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/workspace/changes"
)

// DeleteSession deletes a session with its undo data, and the copies that no workspace can use any more.
func DeleteSession(ctx context.Context, store *persist.Store, settings *config.Settings, id string) error {
	err := store.EachChanges(ctx, id, func(body []byte) {
		if set, err := Decode(settings, body); err == nil {
			_ = set.RemoveBeside() // What stays expires in time.
		}
	})
	if dir := settings.InConfigDir(spec.UndoName); dir != "" {
		changes.Sweep(dir)
	}
	return errors.Join(err, store.Delete(ctx, id))
}

// Prune deletes all but the newest keep sessions of the workspace dir.
func Prune(ctx context.Context, store *persist.Store, settings *config.Settings, dir string, keep int) error {
	old, err := store.Surplus(ctx, dir, keep)
	for _, session := range old {
		err = errors.Join(err, DeleteSession(ctx, store, settings, session.ID))
	}
	return err
}
