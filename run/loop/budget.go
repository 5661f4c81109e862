package loop

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/errand/errand/schemas"
)

// Budget counts what a run spends against its limits. Every attempt of a run shares one, and may do so from its own goroutine.
type Budget struct {
	*account
	// own is what was spent through this Budget and its parts.
	own    schemas.Usage
	parent *Budget
}

type account struct {
	Limits  schemas.Limits
	Started time.Time
	// OnCost, if set, gets the cost so far before each request, and may end the run.
	OnCost func(spent float64) error

	mu    sync.Mutex
	usage *schemas.Usage // It is that of the whole run.
	// asking counts the steps that have been allowed and have no reply yet.
	asking  int
	slowest time.Duration // The slowest reply so far took this long.
}

// NewBudget returns a budget of which nothing is spent.
func NewBudget(limits schemas.Limits, started time.Time, onCost func(float64) error) *Budget {
	b := &Budget{account: &account{Limits: limits, Started: started, OnCost: onCost}, own: schemas.NewResult().Usage}
	b.usage = &b.own
	return b
}

// Part returns a budget that draws on the same limits, and whose Usage is only what is spent through it.
func (b *Budget) Part() *Budget {
	return &Budget{account: b.account, own: schemas.NewResult().Usage, parent: b}
}

// count needs b.mu.
func (b *Budget) count(add func(*schemas.Usage)) {
	for part := b; part != nil; part = part.parent {
		add(&part.own)
	}
}

// Usage returns what has been spent.
func (b *Budget) Usage() schemas.Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	usage := b.own
	usage.ByModel = maps.Clone(usage.ByModel)
	return usage
}

// Spend counts the tokens of one request.
func (b *Budget) Spend(model string, tokens schemas.Tokens) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.count(func(usage *schemas.Usage) { usage.Spend(model, tokens) })
}

// TakeCall counts a tool call, unless the budget of calls is spent.
func (b *Budget) TakeCall() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if most := b.Limits.MaxToolCalls; most > 0 && b.usage.ToolCalls >= most {
		return false
	}
	b.count(func(usage *schemas.Usage) { usage.ToolCalls++ })
	return true
}

func (b *Budget) callsLeft() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.Limits.MaxToolCalls == 0 {
		return math.MaxInt
	}
	return max(0, b.Limits.MaxToolCalls-b.usage.ToolCalls)
}

func (b *Budget) stepsLeft() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return cmp.Or(b.Limits.MaxSteps, math.MaxInt) - b.usage.Steps
}

// forecast is what the next request is expected to use.
type forecast struct{ tokens, cost float64 }

// gauge is the state of one limit.
type gauge struct {
	code, unit  string
	limit, used float64
	// next is what the next step is expected to use, and after is what must then be left for another.
	next, after float64
}

// gauges needs b.mu.
func (b *Budget) gauges(next forecast) []gauge {
	limits, usage := b.Limits, b.usage
	// The requests that other attempts are waiting for are taken to be as large as this one.
	next.tokens, next.cost = next.tokens*float64(1+b.asking), next.cost*float64(1+b.asking)
	return []gauge{
		{"max_steps", "steps", float64(limits.MaxSteps), float64(usage.Steps + b.asking), 1, 1},
		{"max_tool_calls", "tool calls", float64(limits.MaxToolCalls), float64(usage.ToolCalls), 0, 1},
		{"max_tokens", "tokens", float64(limits.MaxTokens), float64(usage.InputTokens + usage.OutputTokens), next.tokens, next.tokens * 1.1},
		{"max_cost", "US dollars", limits.MaxCost, *cmp.Or(usage.CostUSD, new(0.0)), next.cost, next.cost * 1.1},
		{"timeout", "seconds", time.Duration(limits.Timeout).Seconds(), time.Since(b.Started).Seconds(), 0, b.wrapUpTime().Seconds()},
	}
}

// step is leave to ask the model once.
type step struct {
	number int
	// gauges show the limits as they stood before it.
	gauges []gauge
}

// beginStep reserves a step, so that attempts that ask at once cannot pass the limit together. It must be followed by endStep.
func (b *Budget) beginStep(next forecast) (step, error) {
	b.mu.Lock()
	gauges := b.gauges(next)
	if spent := firstTooSmall(gauges); spent != nil {
		b.mu.Unlock()
		return step{}, spent
	}
	b.asking++
	allowed := step{b.usage.Steps + b.asking, gauges}
	b.mu.Unlock()
	if err := b.reportCost(); err != nil {
		b.endStep(false, 0)
		return step{}, err
	}
	return allowed, nil
}

// endStep counts a step if it had a reply, and otherwise gives it back.
func (b *Budget) endStep(replied bool, took time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.asking--; replied {
		b.count(func(usage *schemas.Usage) { usage.Steps++ })
		b.slowest = max(b.slowest, took)
	}
}

// AffordsInput reports whether a request that is not a step may be sent, if it has that many tokens at that price each.
func (b *Budget) AffordsInput(tokens int, price float64) bool {
	return b.affords(forecast{tokens: float64(tokens), cost: float64(tokens) * price})
}

// affords reports whether a request that is not a step may be sent.
func (b *Budget) affords(next forecast) bool {
	b.mu.Lock()
	gauges := b.gauges(next)
	b.mu.Unlock()
	return firstTooSmall(gauges) == nil && b.reportCost() == nil
}

func firstTooSmall(gauges []gauge) *schemas.Error {
	for _, g := range gauges {
		if g.limit > 0 && g.used+g.next > g.limit {
			return g.exhausted()
		}
	}
	return nil
}

// reportCost is called without b.mu, because OnCost may wait.
func (b *Budget) reportCost() error {
	if b.OnCost == nil {
		return nil
	}
	b.mu.Lock()
	spent := *cmp.Or(b.usage.CostUSD, new(0.0))
	b.mu.Unlock()
	return b.OnCost(spent)
}

// overspent returns the limit that a reply went past. Only its provider knows a reply's size beforehand.
func (b *Budget) overspent() *schemas.Error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, g := range b.gauges(forecast{}) {
		if g.limit > 0 && g.used > g.limit {
			return g.exhausted()
		}
	}
	return nil
}

func (g gauge) amount(value float64) string {
	if value == 1 {
		return "1 " + strings.TrimSuffix(g.unit, "s")
	}
	if value < 100 && value != math.Trunc(value) {
		return fmt.Sprintf("%.3g %s", value, g.unit)
	}
	return fmt.Sprintf("%.0f %s", value, g.unit)
}

func (g gauge) exhausted() *schemas.Error {
	return schemas.Fail(schemas.BudgetExhausted, g.code, "the budget of %s is spent", g.amount(g.limit))
}

// Context returns a context that ends with the time budget, and has that outcome as its cause.
func (b *Budget) Context(ctx context.Context) (context.Context, context.CancelFunc) {
	return b.until(ctx, 0)
}

// toolContext ends early enough for the model to wrap up after a tool that ran too long.
func (b *Budget) toolContext(ctx context.Context) (context.Context, context.CancelFunc) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.until(ctx, b.wrapUpTime())
}

func (b *Budget) until(ctx context.Context, early time.Duration) (context.Context, context.CancelFunc) {
	limit := time.Duration(b.Limits.Timeout)
	if limit == 0 {
		return context.WithCancel(ctx)
	}
	outcome := gauge{code: "timeout", unit: "seconds", limit: limit.Seconds()}.exhausted()
	return context.WithDeadlineCause(ctx, b.Started.Add(limit-early), outcome)
}

// wrapUpTime is the time kept for the last step. It needs b.mu.
func (b *Budget) wrapUpTime() time.Duration {
	limit := time.Duration(b.Limits.Timeout)
	return min(max(2*b.slowest, min(limit/20, time.Minute)), limit/5)
}
