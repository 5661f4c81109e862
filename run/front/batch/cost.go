package batch

import (
	"cmp"
	"context"
	"sync"

	"github.com/errand/errand/providers/vendors"
	"github.com/errand/errand/schemas"
)

// The sizes to reckon with for a model whose profile has none.
const (
	assumedWindow = 200_000
	assumedOutput = 32_000
	// rounding is less than any price, and more than the error of a sum of them.
	rounding = 1e-9
)

// costLimit keeps a batch within --max-total-cost. A reply's cost is known only when it arrives, so requests
// fly together only while there is money for the most that each could cost. After that they go one at a time.
type costLimit struct {
	limit float64 // 0 for none

	mu      sync.Mutex
	changed chan struct{} // closed and replaced when a wait may be over
	spent   float64
	// highestPossible is the most that a request can cost by its model's prices and sizes, and highestSeen the most that one has.
	highestPossible, highestSeen float64
	replied                      bool
	tasks, requests              int // in flight
}

func newCostLimit(limit float64) *costLimit {
	return &costLimit{limit: limit, changed: make(chan struct{})}
}

// allowFor notes a model that a task may ask.
func (c *costLimit) allowFor(model *vendors.Connection) error {
	if c.limit == 0 {
		return nil
	}
	profile := &model.Profile
	if !model.Priced {
		return schemas.Setup("unpriced_model", "--max-total-cost cannot hold, because the price of %s is not known", profile.Name()).
			Fix("%sgive its profile input_cost_per_million and output_cost_per_million, or use --max-tokens", model.DidYouMean())
	}
	price := func(perMillion *float64) float64 { return *cmp.Or(perMillion, new(0.0)) / 1e6 }
	input := float64(cmp.Or(profile.ContextWindow, assumedWindow)) *
		max(price(profile.InputCostPerMillion), price(profile.CacheWriteCostPerMillion))
	output := float64(cmp.Or(profile.GenerationParams.MaxGenerationTokens, profile.MaxOutput, assumedOutput)) *
		price(profile.OutputCostPerMillion)
	c.highestPossible = max(c.highestPossible, input+output)
	return nil
}

// addEarlier notes what a task spent in an earlier run.
func (c *costLimit) addEarlier(usage schemas.Usage) {
	if cost := usage.CostUSD; cost != nil {
		c.spent, c.highestSeen = c.spent+*cost, max(c.highestSeen, *cost/float64(max(usage.Steps, 1)))
	}
}

// admit waits until there is money for one more besides those that inFlight counts, and counts it.
// counted says whether the task is among them. A task never waits for itself, since a request that failed is not reported.
func (c *costLimit) admit(ctx context.Context, inFlight *int, counted *bool) error {
	for {
		c.mu.Lock()
		others := *inFlight
		if *counted {
			others--
		}
		left, alone, changed := c.limit-c.spent+rounding, others == 0, c.changed
		admitted := c.limit == 0 || alone && left > 2*rounding && left >= c.highestSeen ||
			c.replied && left >= float64(others+1)*max(c.highestPossible, c.highestSeen)
		if admitted {
			*inFlight, *counted = others+1, true
		}
		c.mu.Unlock()
		switch {
		case admitted:
			return nil
		case alone:
			return schemas.Fail(schemas.BudgetExhausted, "max_total_cost", "the batch's budget of %g US dollars is spent", c.limit).
				Fix("run it again with a higher --max-total-cost, which also counts the earlier results")
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (c *costLimit) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if change(); c.limit > 0 {
		close(c.changed)
		c.changed = make(chan struct{})
	}
}

// taskCost is one task's share of a costLimit. A task counts as one request, because its sub-tasks take turns under a limit.
type taskCost struct {
	total  *costLimit
	asking bool
}

// open waits until a task may start. Starting only those that can go on keeps the limit from cutting many short.
func (c *costLimit) open(ctx context.Context) (*taskCost, error) {
	return &taskCost{total: c}, c.admit(ctx, &c.tasks, new(false))
}

// ask waits until the task may send a request.
func (t *taskCost) ask(ctx context.Context) error {
	c := t.total
	c.update(t.endRequest)
	return c.admit(ctx, &c.requests, &t.asking)
}

// pay notes the cost of a reply.
func (t *taskCost) pay(cost float64) {
	c := t.total
	c.update(func() {
		t.endRequest()
		c.spent, c.highestSeen, c.replied = c.spent+cost, max(c.highestSeen, cost), true
	})
}

func (t *taskCost) endRequest() {
	if t.asking {
		t.asking = false
		t.total.requests--
	}
}

func (t *taskCost) close() {
	t.total.update(func() {
		t.endRequest()
		t.total.tasks--
	})
}
