package retry

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/errand/errand/providers"
)

// Gate holds back every request to a model while one of them waits out a rate limit.
// The zero Gate is open.
type Gate struct {
	mutex  sync.Mutex
	closed map[string]closure
}

type closure struct {
	until time.Time
	cause *providers.Error
}

func (g *Gate) close(model string, delay time.Duration, cause *providers.Error) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.closed == nil {
		g.closed = map[string]closure{}
	}
	if until := time.Now().Add(delay); until.After(g.closed[model].until) {
		g.closed[model] = closure{until, cause}
	}
}

// Refusing returns how long the gate stays closed to some model, if that is too long for a request to wait. Otherwise it returns 0.
func (g *Gate) Refusing() (longest time.Duration) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	for _, closed := range g.closed {
		if delay := time.Until(closed.until); delay > maxWait {
			longest = max(longest, delay)
		}
	}
	return longest
}

func (g *Gate) wait(ctx context.Context, model string) error {
	for {
		g.mutex.Lock()
		closed := g.closed[model]
		g.mutex.Unlock()
		delay := time.Until(closed.until)
		if delay <= 0 {
			return nil
		}
		if delay > maxWait {
			return final(closed.cause, "it asks for a wait of %s", delay.Round(time.Second))
		}
		if !fits(ctx, delay) {
			return final(closed.cause, "a wait of %s would pass the run's time limit", delay.Round(time.Millisecond))
		}
		// Those who wait leave at different times, or they would hit the limit again together.
		if err := sleep(ctx, delay+rand.N(delay/5+1)); err != nil {
			return err
		}
	}
}
