package trace

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	sendEvery = 5 * time.Second
	// With content, a request of this many spans stays below the 4 MiB that gRPC servers take.
	spansInRequest = 100
	maxQueued      = 100_000
)

// queue exports finished spans in the background, so that a run never waits for the collector before its end.
type queue struct {
	collector *collector
	resource  attributes
	cancel    context.CancelFunc
	closing   chan struct{}
	closed    chan struct{}

	mu    sync.Mutex
	spans []message
	err   error
}

func newQueue(to *collector, resource attributes) *queue {
	ctx, cancel := context.WithCancel(context.Background())
	q := &queue{collector: to, resource: resource, cancel: cancel, closing: make(chan struct{}), closed: make(chan struct{})}
	go func() {
		defer close(q.closed)
		for last := false; !last; q.send(ctx) {
			select {
			case <-time.After(sendEvery):
			case <-q.closing:
				last = true
			}
		}
	}()
	return q
}

func (q *queue) add(span message) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.spans) < maxQueued {
		q.spans = append(q.spans, span)
	} else {
		q.err = fmt.Errorf("more than %d spans were waiting", maxQueued)
	}
}

// send exports what is waiting. After a failure the spans wait on, in case the collector comes back.
func (q *queue) send(ctx context.Context) {
	for {
		q.mu.Lock()
		next := q.spans[:min(len(q.spans), spansInRequest)]
		q.mu.Unlock()
		if len(next) == 0 || q.collector.export(ctx, exportRequest(q.resource, next)) != nil {
			return
		}
		q.mu.Lock()
		q.spans = q.spans[len(next):]
		q.mu.Unlock()
	}
}

// close waits up to limit for the last spans to go, and says why if any did not.
func (q *queue) close(limit time.Duration) error {
	close(q.closing)
	defer q.cancel()
	defer time.AfterFunc(limit, q.cancel).Stop()
	<-q.closed
	if last := q.collector.failed.Load(); len(q.spans) > 0 && last != nil {
		return cmp.Or(q.err, last.err)
	}
	return q.err
}
