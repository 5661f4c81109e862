package loop

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/schemas"
)

// nearShare is the share of a budget after which the model is told what is left.
const nearShare = 0.8

// Budget counts what a run spends against its limits. Every attempt of a run shares one.
type Budget struct {
	Limits  schemas.Limits
	Started time.Time
	Usage   *schemas.Usage
	// OnCost, if set, gets the cost so far before each step, and may end the run.
	OnCost func(spent float64) error
	// InputPrice is what a token costs that the current model has not been sent before, or 0.
	InputPrice float64

	lastCost float64
	lastSize int
	slowest  time.Duration // reply
	warned   map[string]bool
}

// gauge is one budget's state.
type gauge struct {
	code, unit  string
	limit, used float64
	// next is what the next step is expected to use, and after is what must then be left for another.
	next, after float64
}

// outlook is what the budgets allow of the next step.
type outlook struct {
	spent  *schemas.Error // it may not start
	last   *schemas.Error // it is for wrapping up, and this is why
	notice string
}

func (b *Budget) gauges(contextSize int) []gauge {
	tokens := float64(contextSize)
	price := b.lastCost + float64(max(0, contextSize-b.lastSize))*b.InputPrice
	return []gauge{
		{"max_steps", "steps", float64(b.Limits.MaxSteps), float64(b.Usage.Steps), 1, 1},
		{"max_tool_calls", "tool calls", float64(b.Limits.MaxToolCalls), float64(b.Usage.ToolCalls), 0, 1},
		{"max_tokens", "tokens", float64(b.Limits.MaxTokens), float64(b.Usage.InputTokens + b.Usage.OutputTokens), tokens, tokens * 1.1},
		{"max_cost", "US dollars", b.Limits.MaxCost, b.cost(), price, price * 1.1},
		{"timeout", "seconds", time.Duration(b.Limits.Timeout).Seconds(), time.Since(b.Started).Seconds(), 0, b.reserve().Seconds()},
	}
}

func (b *Budget) cost() float64 { return *cmp.Or(b.Usage.CostUSD, new(0.0)) }

func (b *Budget) look(contextSize int) (view outlook) {
	for _, g := range b.gauges(contextSize) {
		switch {
		case g.limit == 0:
		case g.used+g.next > g.limit:
			return outlook{spent: g.exhausted()}
		case view.last != nil:
		case g.used+g.next+g.after > g.limit:
			view.last = g.exhausted()
			view.notice = prompt("budget_last", view.last.Message)
		case g.used >= g.limit*nearShare && !b.warned[g.code]:
			if b.warned == nil {
				b.warned = map[string]bool{}
			}
			b.warned[g.code] = true
			view.notice = prompt("budget_near", g.amount(g.limit-g.used))
		}
	}
	if b.OnCost != nil {
		view.spent = schemas.AsError(b.OnCost(b.cost()))
	}
	return view
}

// affords reports whether a request of that size, which is not a step, may be sent.
func (b *Budget) affords(tokens int) bool {
	over := slices.ContainsFunc(b.gauges(tokens), func(g gauge) bool { return g.limit > 0 && g.used+g.next > g.limit })
	return !over && (b.OnCost == nil || b.OnCost(b.cost()) == nil)
}

// overspent returns the budget that a reply went past. Only its provider knows a reply's size beforehand.
func (b *Budget) overspent() *schemas.Error {
	for _, g := range b.gauges(0) {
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
	flag := map[string]string{
		"max_steps": "--max-steps", "max_tool_calls": "--max-tool-calls", "max_tokens": "--max-tokens",
		"max_cost": "--max-cost", "timeout": "--timeout",
	}[g.code]
	return schemas.Fail(schemas.BudgetExhausted, g.code, "the budget of %s is spent", g.amount(g.limit)).
		Fix("raise %s", flag)
}

// Context returns a context that ends with the time budget, and has that outcome as its cause.
func (b *Budget) Context(ctx context.Context) (context.Context, context.CancelFunc) {
	return b.until(ctx, 0)
}

// toolContext ends early enough for the model to wrap up after a tool that ran too long.
func (b *Budget) toolContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return b.until(ctx, b.reserve())
}

func (b *Budget) until(ctx context.Context, reserve time.Duration) (context.Context, context.CancelFunc) {
	limit := time.Duration(b.Limits.Timeout)
	if limit == 0 {
		return context.WithCancel(ctx)
	}
	outcome := gauge{code: "timeout", unit: "seconds", limit: limit.Seconds()}.exhausted()
	return context.WithDeadlineCause(ctx, b.Started.Add(limit-reserve), outcome)
}

// reserve is the time kept for the last step.
func (b *Budget) reserve() time.Duration {
	limit := time.Duration(b.Limits.Timeout)
	return min(max(2*b.slowest, min(limit/20, time.Minute)), limit/5)
}

func (b *Budget) callsLeft() int {
	if b.Limits.MaxToolCalls == 0 {
		return math.MaxInt
	}
	return max(0, b.Limits.MaxToolCalls-b.Usage.ToolCalls)
}

func (b *Budget) step(reply *providers.Reply, took time.Duration) {
	b.Usage.Steps++
	b.slowest = max(b.slowest, took)
	if reply.Usage.CostUSD != nil {
		b.lastCost, b.lastSize = *reply.Usage.CostUSD, reply.Usage.InputTokens
	}
}
