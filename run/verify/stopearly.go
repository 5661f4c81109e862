package verify

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/errand/errand/run/verify/runners"
)

// lookEvery is the least time between two looks at the runners' reports.
const lookEvery = 25 * time.Millisecond

var errFailureSeen = errors.New("a test has failed")

// runPartsUntil is runParts, and ends the check as soon as a test that the trial's stopAt accepts has failed.
// That works with every runner that reports as it goes, and needs no flag of the runner's.
func (e *execution) runPartsUntil(ctx context.Context, watch *runners.Watch) error {
	if e.stopAt == nil {
		return e.runParts(ctx, watch)
	}
	running, stop := context.WithCancelCause(ctx)
	var looking sync.WaitGroup
	looking.Go(func() {
		for pause := lookEvery; ; {
			select {
			case <-running.Done():
				return
			case <-time.After(pause):
			}
			began := time.Now()
			// As after a timeout, a test that has only started has not failed.
			if slices.ContainsFunc(watch.Read(runners.End{TimedOut: true}).With(runners.Failed), e.stopAt) {
				stop(errFailureSeen)
			}
			pause = max(lookEvery, 20*time.Since(began)) // Long reports must not slow the tests.
		}
	})
	err := e.runParts(running, watch)
	stop(nil)
	looking.Wait()
	if errors.Is(err, errFailureSeen) {
		e.result.ExitCode = 1
		return nil
	}
	return err
}
