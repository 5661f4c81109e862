package batches

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
)

const (
	defaultPollDelay = time.Second
	// The longest wait between two polls is this many times the first.
	pollGrowthLimit = 30
	// maxBatchAge is a little more than the 24 hours after which the API ends a batch.
	maxBatchAge = 25 * time.Hour
	// maxMisses is how many polls in a row may find no batch, which takes about twelve minutes.
	// The API sometimes answers 404 for one that exists.
	maxMisses = 30
)

var (
	errGone    = errors.New("the provider has no result for the request")
	errMissing = errors.New("the provider does not know the batch")
)

// batch is one that has been submitted. Whoever holds the turn polls for all who wait.
type batch struct {
	id   string
	turn chan struct{}
	// results is nil until the batch has ended. Each is removed when it is taken.
	results map[string]result
	misses  int
}

type result struct {
	Type    string
	Message json.RawMessage
	Error   json.RawMessage
}

func (b *batch) await(ctx context.Context, api *api, customID string, firstDelay time.Duration) (result, error) {
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return result{}, context.Cause(ctx)
	}
	if b.results == nil {
		if err := b.poll(ctx, api, cmp.Or(firstDelay, defaultPollDelay)); err != nil {
			return result{}, err
		}
	}
	own, found := b.results[customID]
	delete(b.results, customID)
	if !found {
		return own, errGone
	}
	return own, nil
}

// failure returns nil for a result that has a message. No other is paid for.
func (r result) failure() error {
	switch r.Type {
	case "succeeded":
		return nil
	case "errored":
		return wire.StreamError(r.Error)
	}
	// An expired request may be sent again, but one that a person cancelled was meant to stop.
	return &providers.Error{
		Failure: providers.Unavailable, Retryable: r.Type == "expired", Message: fmt.Sprintf("the request in a batch ended as %.40q", r.Type),
	}
}

// poll outlasts any failure that may pass, because giving up would have the request sent and paid for again.
func (b *batch) poll(ctx context.Context, api *api, first time.Duration) error {
	ctx, cancel := context.WithTimeoutCause(ctx, maxBatchAge,
		&providers.Error{Failure: providers.Stalled, Message: fmt.Sprintf("the batch %s did not end within %s", b.id, maxBatchAge)})
	defer cancel()
	for delay := first; ; delay = min(delay*3/2, pollGrowthLimit*first) {
		results, err := api.resultsOf(ctx, b.id)
		failure, _ := errors.AsType[*providers.Error](err)
		missed := failure != nil && failure.HTTPStatus == http.StatusNotFound
		if b.misses++; !missed {
			b.misses = 0
		}
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case b.misses >= maxMisses:
			return errMissing
		case err != nil && !missed && (failure == nil || !failure.Retryable):
			return err
		case results != nil:
			b.results = results
			return nil
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
}
