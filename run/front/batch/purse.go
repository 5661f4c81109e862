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

// purse keeps a batch within --max-total-cost. A reply's cost is known only when it arrives, so requests
// fly together only while there is money for the most that each could cost. After that they go one at a time.
type purse struct {
	limit float64 // 0 for none

	mu      sync.Mutex
	changed chan struct{} // closed and replaced when a wait may be over
	spent   float64
	// worst is the most that a request can cost by its model's prices and sizes, and dearest the most that one has.
	worst, dearest  float64
	replied         bool
	tasks, requests int // in flight
}

func newPurse(limit float64) *purse { return &purse{limit: limit, changed: make(chan struct{})} }

// allowFor notes a model that a task may ask.
func (p *purse) allowFor(model *vendors.Connection) error {
	if p.limit == 0 {
		return nil
	}
	profile := &model.Profile
	if !model.Priced {
		return schemas.Setup("unpriced_model", "--max-total-cost cannot hold, because the price of %s is not known", profile.Name()).
			Fix("give its profile input_cost_per_million and output_cost_per_million, or use --max-tokens")
	}
	price := func(perMillion *float64) float64 { return *cmp.Or(perMillion, new(0.0)) / 1e6 }
	input := float64(cmp.Or(profile.ContextWindow, assumedWindow)) * max(price(profile.InputCostPerMillion), price(profile.CacheWriteCostPerMillion))
	output := float64(cmp.Or(profile.GenerationParams.MaxGenerationTokens, profile.MaxOutput, assumedOutput)) * price(profile.OutputCostPerMillion)
	p.worst = max(p.worst, input+output)
	return nil
}

// recall notes what a task spent in an earlier run.
func (p *purse) recall(usage schemas.Usage) {
	if cost := usage.CostUSD; cost != nil {
		p.spent, p.dearest = p.spent+*cost, max(p.dearest, *cost/float64(max(usage.Steps, 1)))
	}
}

// admit waits until there is money for one more besides those that inFlight counts, and counts it.
func (p *purse) admit(ctx context.Context, inFlight *int) error {
	for {
		p.mu.Lock()
		left, alone, changed := p.limit-p.spent+rounding, *inFlight == 0, p.changed
		admitted := p.limit == 0 || alone && left > 2*rounding && left >= p.dearest ||
			p.replied && left >= float64(*inFlight+1)*max(p.worst, p.dearest)
		if admitted {
			*inFlight++
		}
		p.mu.Unlock()
		switch {
		case admitted:
			return nil
		case alone:
			return schemas.Fail(schemas.BudgetExhausted, "max_total_cost", "the batch's budget of %g US dollars is spent", p.limit).
				Fix("run it again with a higher --max-total-cost, which also counts the results that --out already has")
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (p *purse) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if change(); p.limit > 0 {
		close(p.changed)
		p.changed = make(chan struct{})
	}
}

// tab is one task's use of the purse. A task has one request in flight at a time.
type tab struct {
	purse  *purse
	asking bool
}

// open waits until a task may start. Starting only those that can go on keeps the limit from cutting many short.
func (p *purse) open(ctx context.Context) (*tab, error) {
	return &tab{purse: p}, p.admit(ctx, &p.tasks)
}

// ask waits until the task may send a request.
func (t *tab) ask(ctx context.Context) error {
	p := t.purse
	p.update(t.settle)
	err := p.admit(ctx, &p.requests)
	p.update(func() { t.asking = err == nil })
	return err
}

// pay notes the cost of a reply.
func (t *tab) pay(cost float64) {
	p := t.purse
	p.update(func() {
		t.settle()
		p.spent, p.dearest, p.replied = p.spent+cost, max(p.dearest, cost), true
	})
}

func (t *tab) settle() {
	if t.asking {
		t.asking = false
		t.purse.requests--
	}
}

func (t *tab) close() {
	t.purse.update(func() {
		t.settle()
		t.purse.tasks--
	})
}
