package undo

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

// Owner names a run in its record, so that it can be undone even if it is killed. session is its id in the store at storePath.
func Owner(storePath, session string) string { return session + " " + files.Real(storePath) }

// Recover stores the changes of each run in the workspace dir that was killed, so that they are undone in their turn.
// open gives the store at storePath, and is called only if there is such a run.
func Recover(
	ctx context.Context, settings *config.Settings, dir, storePath string, open func(context.Context) (*persist.Store, error),
) (err error) {
	records := settings.InConfigDir(spec.UndoName)
	if records == "" {
		return nil
	}
	for _, killed := range changes.Abandoned(records, dir) {
		session, path, readable := strings.Cut(killed.Owner(), " ")
		ours := !readable || path == files.Real(storePath)
		if ours && err == nil {
			err = storeKilled(ctx, settings, killed, session, dir, open)
		}
		if !ours || err != nil {
			killed.Leave()
		}
		killed.Close()
	}
	if err != nil {
		return schemas.Setup("store", "cannot recover the changes of a run that was killed: %v", err).
			Fix("put that right, or give up undoing that run by removing its folder in %s", filepath.Join(records, "runs"))
	}
	return nil
}

func storeKilled(
	ctx context.Context, settings *config.Settings, killed *changes.Tracker,
	session, dir string, open func(context.Context) (*persist.Store, error),
) error {
	set, err := killed.Changes(ctx)
	if err != nil || !set.Undoable() {
		return err
	}
	body, err := encode(settings, set, true) // Nothing is known here about which files hold secrets.
	if err != nil {
		return err
	}
	store, err := open(ctx)
	if err != nil {
		return err
	}
	return store.AddChanges(ctx, session, dir, body)
}
