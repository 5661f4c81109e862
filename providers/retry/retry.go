// Package retry sends a failed request again. It is the only layer that waits between tries.
package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/errand/errand/providers"
)

const (
	defaultDelay = 500 * time.Millisecond
	// The longest delay of our own choosing, as a multiple of the first.
	growthLimit = 60
	// maxWait is the longest delay that a provider can ask for and get.
	maxWait = 5 * time.Minute
)

// Policy says how to wait between tries.
type Policy struct {
	// Delay is the first delay, which then doubles; 0 is half a second.
	Delay time.Duration
	// Gate, if set, is shared with other models that should slow down together.
	Gate *Gate
	// CanWait is for a cheaper tier, which often has no room for some minutes.
	CanWait bool
}

// retries is how often a failure is worth another try. A limit per minute needs a minute to pass,
// a stall has already cost minutes, and a server that was never reached is most often a wrong address.
func (p Policy) retries(failure *providers.Error, answeredBefore bool) int {
	switch {
	case p.CanWait && (failure.Failure == providers.RateLimit || failure.Failure == providers.Unavailable):
		return 60
	case failure.Failure == providers.RateLimit:
		return 7
	case failure.Failure == providers.Stalled || failure.Unreached && !answeredBefore:
		return 2
	}
	return 5
}

// New returns model with retries.
func New(model providers.Model, name string, policy Policy) providers.Model {
	first := cmp.Or(policy.Delay, defaultDelay)
	gate := cmp.Or(policy.Gate, &Gate{})
	var answered atomic.Bool
	return providers.ModelFunc(func(ctx context.Context, request *providers.Request, progress providers.Notify) (*providers.Reply, error) {
		delays := backoff.ExponentialBackOff{InitialInterval: first, MaxInterval: growthLimit * first, Multiplier: 2, RandomizationFactor: 0.2}
		for attempt := 1; ; attempt++ {
			if err := gate.wait(ctx, name); err != nil {
				return nil, err
			}
			reply, err := model.Generate(ctx, request, progress)
			if err == nil {
				answered.Store(true)
				return reply, nil
			}
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			failure, ok := errors.AsType[*providers.Error](err)
			if !ok || !failure.Retryable {
				return nil, err
			}
			if attempt > policy.retries(failure, answered.Load()) {
				return nil, final(failure, "gave up after %d tries", attempt)
			}
			delay := delays.NextBackOff()
			if failure.RetryAfter > 0 {
				delay = max(failure.RetryAfter, first/5)
			}
			if failure.Failure == providers.RateLimit || delay > maxWait {
				gate.close(name, delay, failure)
			}
			if delay > maxWait {
				return nil, final(failure, "it asks for a wait of %s", delay.Round(time.Second))
			}
			if !fits(ctx, delay) {
				return nil, final(failure, "a retry in %s would pass the run's time limit", delay.Round(time.Millisecond))
			}
			progress(providers.Progress{Retry: &providers.Retry{Attempt: attempt, Delay: delay, Cause: failure}})
			if err := sleep(ctx, delay); err != nil {
				return nil, err
			}
		}
	})
}

// final returns the failure with the reason why it is not tried again.
func final(failure *providers.Error, format string, args ...any) *providers.Error {
	last := *failure
	last.Message += " (" + fmt.Sprintf(format, args...) + ")"
	return &last
}

func fits(ctx context.Context, delay time.Duration) bool {
	deadline, bounded := ctx.Deadline()
	return !bounded || delay < time.Until(deadline)
}

func sleep(ctx context.Context, delay time.Duration) error {
	select {
	case <-time.After(delay):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
