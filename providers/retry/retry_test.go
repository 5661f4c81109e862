package retry

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand/errand/providers"
)

// failing fails a number of times, and then answers.
func failing(times int, failure providers.Error) providers.Model {
	return providers.ModelFunc(func(context.Context, *providers.Request, func(providers.Progress)) (*providers.Reply, error) {
		if times--; times >= 0 {
			return nil, &failure
		}
		return &providers.Reply{}, nil
	})
}

func limited(wait time.Duration) providers.Error {
	return providers.Error{Failure: providers.RateLimit, Retryable: true, RetryAfter: wait}
}

func TestBounds(t *testing.T) {
	for name, test := range map[string]struct {
		failure        providers.Error
		times, retries int
		deadline, most time.Duration
		want           string
	}{
		"bad key":     {providers.Error{Failure: providers.Auth, Message: "no"}, 99, 0, time.Hour, 0, "no"},
		"outage":      {providers.Error{Failure: providers.Unavailable, Retryable: true}, 99, 5, time.Hour, 19 * time.Second, "after 6 tries"},
		"unreachable": {providers.Error{Failure: providers.Network, Unreached: true, Retryable: true}, 99, 2, time.Hour, 2 * time.Second, "after 3 tries"},
		"a day":       {limited(24 * time.Hour), 99, 0, 100 * time.Hour, 0, "wait of 24h"},
		"deadline":    {limited(48 * time.Second), 99, 1, time.Minute, 48 * time.Second, "retry in 48s"},
		"passing":     {limited(time.Second), 2, 2, time.Hour, 2 * time.Second, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), test.deadline)
			defer cancel()
			start, retries := time.Now(), 0
			_, err := New(failing(test.times, test.failure), "m", Policy{}).Generate(ctx, &providers.Request{}, func(providers.Progress) { retries++ })
			if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) || retries != test.retries || time.Since(start) > test.most {
				t.Errorf("%s: got %v after %d retries and %s", name, err, retries, time.Since(start))
			}
		})
	}
}

func TestGateHoldsOthersOfTheSameModel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy, start := Policy{Gate: &Gate{}}, time.Now()
		ask := func(name string, failures int) time.Duration {
			if _, err := New(failing(failures, limited(time.Minute)), name, policy).Generate(t.Context(), &providers.Request{}, func(providers.Progress) {}); err != nil {
				t.Error(err)
			}
			return time.Since(start)
		}
		first := make(chan time.Duration)
		go func() { first <- ask("m", 1) }()
		synctest.Wait()
		if other, same := ask("other", 0), ask("m", 0); other != 0 || same < time.Minute {
			t.Errorf("another model waited %s, and the same one %s", other, same)
		}
		<-first
	})
}
