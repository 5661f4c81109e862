// Package batches sends requests through Anthropic's Message Batches API, which is slower and half the price.
package batches

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
)

const (
	// A batch is submitted once no request has joined it for quietTime, and after maxGatherTime at the latest.
	quietTime, maxGatherTime = time.Second, 10 * time.Second
	// maxBatchBytes is well under the API's limit of 256 MB.
	maxBatchBytes = 100 << 20
	submitTimeout = 10 * time.Minute
)

// Pool gathers the requests that are made at about the same time into one batch. The zero value is ready to use.
type Pool struct {
	mu sync.Mutex
	// gathering holds the batch that each account's requests can still join.
	gathering map[string]*gathering
	submitted map[string]*batch
}

// Client sends one run's requests to one account.
type Client struct {
	Pool    *Pool
	Journal *Journal
	// Account is the same for clients whose endpoints have the same address and credentials.
	Account  string
	Endpoint *wire.Endpoint
	// PollDelay is the first wait before asking whether a batch has ended. It then grows.
	PollDelay time.Duration
}

// gathering is a batch that has not been submitted.
type gathering struct {
	requests []*request
	bytes    int
	opened   time.Time
	timer    *time.Timer
}

type request struct {
	CustomID string          `json:"custom_id"`
	Params   json.RawMessage `json:"params"`

	ctx     context.Context
	key     string
	journal *Journal
	// submitted is closed once batchID or err is set.
	submitted chan struct{}
	batchID   string
	err       error
}

// Send returns the message that answers the parameters of a request. It takes one that an earlier, unfinished
// run had submitted, if there is one. warn is told of anything that may make a request be paid for twice.
func (c *Client) Send(ctx context.Context, header http.Header, params []byte, warn func(string)) (json.RawMessage, error) {
	api, key := &api{endpoint: *c.Endpoint, header: header}, keyOf(c.Account, params)
	// A profile's patch is meant for one request, and not for the list of them.
	api.endpoint.Patch = nil
	if c.Endpoint.Patch != nil {
		var err error
		if params, err = c.Endpoint.Patch(params); err != nil {
			return nil, err
		}
	}
	for {
		earlier, found := c.Journal.take(key)
		if !found {
			break
		}
		if message, err := c.recover(ctx, api, earlier, warn); !errors.Is(err, errGone) {
			return message, err
		}
	}
	r := &request{CustomID: rand.Text(), Params: params, ctx: ctx, key: key, journal: c.Journal, submitted: make(chan struct{})}
	c.Pool.add(c.Account, api, r)
	select {
	case <-r.submitted:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if err := c.Journal.takeFailure(); err != nil {
		warn("a submitted request could not be noted, so it would be paid for again after a kill: " + err.Error())
	}
	if r.err != nil {
		return nil, r.err
	}
	own, err := c.Pool.batch(r.batchID).await(ctx, api, r.CustomID, c.PollDelay)
	if errors.Is(err, errGone) {
		err = &providers.Error{Failure: providers.BadReply, Retryable: true, Message: "the batch " + r.batchID + " has no result for the request"}
	} else if errors.Is(err, errMissing) { // Another try would be paid for as well.
		err = &providers.Error{Failure: providers.Unavailable,
			Message: "the provider accepted the batch " + r.batchID + ", and no longer knows it",
			Hint:    "look for it in the provider's console before you run the task again"}
	}
	return own.Message, cmp.Or(err, own.failure())
}

// recover returns the message for a request that was submitted before, or errGone if there is none.
func (c *Client) recover(ctx context.Context, api *api, earlier entry, warn func(string)) (json.RawMessage, error) {
	candidates := []string{earlier.Batch}
	if earlier.Batch == "" {
		var err error
		if candidates, err = api.createdNear(ctx, earlier.At, earlier.Count); err != nil {
			return nil, err
		}
	}
	for _, id := range candidates {
		own, err := c.Pool.batch(id).await(ctx, api, earlier.CustomID, c.PollDelay)
		switch {
		case err == nil && own.failure() != nil:
			return nil, errGone // Its cause may have passed since.
		case errors.Is(err, errMissing):
			warn("the provider no longer knows the batch " + id + ", so a request in it is sent and paid for again")
		case !errors.Is(err, errGone):
			return own.Message, err
		}
	}
	return nil, errGone
}

func (p *Pool) add(account string, api *api, r *request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	g := p.gathering[account]
	if g == nil || g.bytes+len(r.Params) > maxBatchBytes || time.Since(g.opened) > maxGatherTime || !g.timer.Stop() {
		g = &gathering{opened: time.Now()}
		g.timer = time.AfterFunc(quietTime, func() { p.submit(account, api, g) })
	}
	if p.gathering == nil {
		p.gathering = map[string]*gathering{}
	}
	p.gathering[account], g.requests, g.bytes = g, append(g.requests, r), g.bytes+len(r.Params)
	g.timer.Reset(quietTime)
}

// submit belongs to no one run, so that the end of one does not fail the others.
func (p *Pool) submit(account string, api *api, g *gathering) {
	p.mu.Lock()
	if p.gathering[account] == g {
		delete(p.gathering, account)
	}
	requests := slices.DeleteFunc(g.requests, func(r *request) bool { return r.ctx.Err() != nil })
	p.mu.Unlock()
	if len(requests) == 0 {
		return
	}
	// Each request is noted before it is sent, because the process may die before the batch's id comes back.
	started := time.Now()
	for _, r := range requests {
		r.journal.note(entry{Key: r.key, CustomID: r.CustomID, At: started, Count: len(requests)}, false)
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), submitTimeout,
		&providers.Error{Failure: providers.Stalled, Retryable: true, Message: "the batch was not accepted within " + submitTimeout.String()})
	defer cancel()
	id, err := api.create(ctx, requests)
	// Without an answer from the API itself, the batch may exist all the same, and a retry must look for it first.
	failure, _ := errors.AsType[*providers.Error](err)
	unanswered := failure != nil && !failure.Unreached &&
		slices.Contains([]int{0, http.StatusInternalServerError, http.StatusBadGateway, http.StatusGatewayTimeout}, failure.HTTPStatus)
	for _, r := range requests {
		noted := entry{Key: r.key, CustomID: r.CustomID, At: started, Count: len(requests), Batch: id, Refused: err != nil && !unanswered}
		r.journal.note(noted, unanswered)
		r.batchID, r.err = id, err
		if failure != nil {
			r.err = new(*failure) // Each caller may change its own.
		}
		close(r.submitted)
	}
}

func (p *Pool) batch(id string) *batch {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.submitted == nil {
		p.submitted = map[string]*batch{}
	}
	if p.submitted[id] == nil {
		p.submitted[id] = &batch{id: id, turn: make(chan struct{}, 1)}
	}
	return p.submitted[id]
}
