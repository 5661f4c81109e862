package loop

import (
	"slices"

	"github.com/errand/errand/schemas"
)

// nearShare is the share of a budget after which the model is told what is left.
const nearShare = 0.8

// spending is what one loop knows of its own use of the budget.
type spending struct {
	// The last request had this cost, for this many tokens of input.
	lastCost float64
	lastSize int
	// warned lists the limits that the model has been told are near.
	warned []string
}

// forecast expects a request to cost as much as the last one, plus the full price of the tokens that are new.
func (l *Loop) forecast(tokens int) forecast {
	return forecast{float64(tokens), l.spending.lastCost + float64(max(0, tokens-l.spending.lastSize))*l.InputPrice}
}

// warnOfLimits tells the model of a limit that is near. If this is the last step that fits, it returns that limit.
func (l *Loop) warnOfLimits(gauges []gauge) (last *schemas.Error) {
	notice := ""
	for _, g := range gauges {
		switch {
		case g.limit == 0 || last != nil:
		case g.used+g.next+g.after > g.limit:
			last = g.exhausted()
			notice = prompt("budget_last", last.Message)
		case g.used >= g.limit*nearShare && !slices.Contains(l.spending.warned, g.code):
			l.spending.warned = append(l.spending.warned, g.code)
			notice = prompt("budget_near", g.amount(g.limit-g.used))
		}
	}
	l.tell(notice)
	return last
}

func (l *Loop) spend(model string, usage schemas.Tokens) {
	l.Budget.Spend(model, usage)
	l.Emit(schemas.Event{Type: schemas.UsageReported, Model: model, Usage: &usage})
}
