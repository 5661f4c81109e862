package verify

import (
	"context"
	"runtime"
	"time"

	"github.com/errand/errand/run/internal/parallel"
	"github.com/errand/errand/run/verify/checkfiles"
	"github.com/errand/errand/run/workspace/copies"
)

const (
	// coresForTwo leaves each run two cores, so that a test with a time limit does not fail for the other's load.
	coresForTwo = 4
	// worthACopy is how long a check must take for a second copy of the tree to save time.
	worthACopy = 2 * time.Second
)

// sideRun is the old form of the tests, running beside the check of the changes as they are.
type sideRun struct {
	stop   context.CancelFunc
	done   chan struct{}
	result *result
	err    error
}

// canRunTwo reports whether two runs of the check could not meet: each has its own network, temp folder and path.
func (t *cleanTree) canRunTwo() bool {
	allowed := t.options.Permissions
	shares := allowed.AllowNetwork || len(allowed.AllowHosts)+len(allowed.AllowPorts)+len(allowed.AllowWrite) > 0
	return t.level == "namespaces" && !shares && !t.stopped && !t.spoiled &&
		!t.setUpAgain && t.took >= worthACopy && runtime.GOMAXPROCS(0) >= coresForTwo
}

// startOldForm starts the run of the old tests, if it is sure to be needed and the other run has yet to be made.
func (p *proof) startOldForm(ctx context.Context) {
	if p.clean == nil || !p.clean.canRunTwo() || !p.review.Has(checkfiles.Edited) || p.suite.OnlyLints {
		return
	}
	overrides := p.review.PutBack(checkfiles.Any)
	if _, known := p.ran.Load(DigestOf(p.set)); known || p.isAsFound(overrides) {
		return
	}
	source := p.clean.source
	source.Copies = func() *copies.Pool { return p.clean.snapshot.Copies(copies.Options{}) }
	second, err := openCleanTree(ctx, source, p.spec, &Earlier{installed: p.clean.earlier.installed})
	if err != nil {
		return // The runs then take turns.
	}
	second.caches = p.clean.caches
	ctx, stop := context.WithCancel(ctx)
	side, try := &sideRun{stop: stop, done: make(chan struct{})}, p.forNames(trial{changes: p.set, overrides: overrides, model: p.Tree})
	go func() {
		defer close(side.done)
		defer second.close()
		defer parallel.Recover(&side.err)
		side.result, side.err = second.runOnce(ctx, try)
	}()
	p.side = side
}

// take waits for the run.
func (s *sideRun) take(context.Context, trial) (*result, error) {
	<-s.done
	return s.result, s.err
}

// end stops the run, if there is one.
func (s *sideRun) end() {
	if s != nil {
		s.stop()
		<-s.done
	}
}
