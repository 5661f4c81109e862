// Package keepalive keeps a prompt in the provider's cache while a long command or check runs.
package keepalive

import (
	"context"
	"sync"
	"time"

	"github.com/errand/errand/providers"
)

const (
	// margin is how long before the cache would expire it is read.
	margin = 30 * time.Second
	// Each read costs a tenth of the prompt's price and writing it again 1.25 times, so more reads would save nothing.
	maxReads = 10
)

// Keeper is a model that asks again for its latest conversation, with no reply, whenever the cache is about to expire.
// It takes one request at a time, and must be stopped.
type Keeper struct {
	Model providers.Model
	// Life is how long the provider keeps a prompt after it was last used.
	Life time.Duration
	// Affords reports whether the budget allows for reading that many tokens.
	Affords func(tokens int) bool
	// OnRead is given the reply to each read, which holds only usage.
	OnRead func(*providers.Reply)

	cancel  context.CancelFunc
	reading sync.WaitGroup
}

// Generate implements providers.Model.
func (k *Keeper) Generate(ctx context.Context, request *providers.Request, progress providers.Notify) (*providers.Reply, error) {
	k.Stop()
	started := time.Now()
	reply, err := k.Model.Generate(ctx, request, progress)
	// A request without tools, such as one for a summary, is not continued.
	if err == nil && len(request.Tools) > 0 && reply.Usage.CacheReadTokens+reply.Usage.CacheWriteTokens > 0 {
		again, tokens := *request, reply.Usage.InputTokens
		again.OnlyCache = true
		ctx, k.cancel = context.WithCancel(ctx)
		k.reading.Go(func() { k.keep(ctx, &again, tokens, started) })
	}
	return reply, err
}

func (k *Keeper) keep(ctx context.Context, request *providers.Request, tokens int, used time.Time) {
	for range maxReads {
		select {
		case <-time.After(time.Until(used.Add(k.Life - margin))):
		case <-ctx.Done():
			return
		}
		// After a slow reply, or on a machine that slept, the cache has expired already.
		if time.Now().Round(0).Sub(used.Round(0)) >= k.Life || !k.Affords(tokens) {
			return
		}
		used = time.Now()
		limited, cancel := context.WithTimeout(ctx, margin)
		reply, err := k.Model.Generate(limited, request, func(providers.Progress) {})
		if cancel(); err != nil {
			return
		}
		if k.OnRead(reply); reply.Usage.CacheReadTokens < tokens/2 {
			return // The provider does not keep this prompt, so each read would cost the full price.
		}
	}
}

// Stop ends the reads, and waits for one that is in flight.
func (k *Keeper) Stop() {
	if k.cancel != nil {
		k.cancel()
	}
	k.reading.Wait()
}
