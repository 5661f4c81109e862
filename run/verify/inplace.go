package verify

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"

	"github.com/errand/errand/run/verify/runners"
)

var errInPlace = errors.New("nothing can be put back in the model's own tree")

// inPlace runs the check in the model's own tree, for --quick-verify and for a workspace that is too large to copy.
type inPlace struct{ *Rules }

func (p inPlace) run(ctx context.Context, try trial) (*result, error) {
	if len(try.overrides) > 0 {
		return nil, errInPlace
	}
	w := try.model.Workspace
	hooks, err := w.TempDir()
	if err == nil {
		hooks, err = os.MkdirTemp(hooks, "runners-")
	}
	if err = cmp.Or(err, runners.Install(hooks)); err != nil {
		return nil, notRun(ctx, err)
	}
	outcome, err := (&execution{trial: try, spec: p.spec, suite: p.suite, w: w, reader: w, hooks: hooks}).run(ctx, "")
	if err = cmp.Or(err, w.Quiesce()); err != nil {
		return nil, err
	}
	// The command ran the model's code, so what it changed is looked at too.
	after, err := p.allChanges(ctx, try.model)
	if err != nil {
		return nil, err
	}
	own := pathsOf(try.changes.Files)
	outcome.touched = without(pathsOf(after.Files), func(path string) bool {
		_, isOwn := slices.BinarySearch(own, path)
		return isOwn
	})
	return outcome, nil
}
