package report

import (
	"cmp"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/schemas"
)

// An overview counts every task, but lists only so many.
const (
	maxTaskRows  = 1000 // of those that completed, and again of the others
	maxCostliest = 10
	maxRowBytes  = 300
	maxCauseRows = 50
)

type overview struct {
	Tasks, Completed, Files int
	Usage                   schemas.Usage
	Failed, Done, Costliest []taskRow

	outcomes    map[outcome]int
	first, last time.Time
}

type outcome struct {
	Status schemas.Status
	Code   string
}

type outcomeRow struct {
	outcome
	Tasks int
}

type taskRow struct {
	ID, Detail string
	Status     schemas.Status
	Files      int
	Tokens     schemas.Tokens
	DurationMS int64
}

// Batch writes an overview of a batch. It reads the results once and holds on to none.
func Batch(w io.Writer, results iter.Seq[*schemas.Result]) error {
	view := &overview{Usage: schemas.NewResult().Usage, outcomes: map[outcome]int{}}
	for result := range results {
		view.add(result)
	}
	return render(w, "batch.html", view, unmasked)
}

func (o *overview) add(result *schemas.Result) {
	o.Tasks++
	o.Files += len(result.Changes)
	o.Usage.Add(result.Usage)
	if started := result.Run.StartedAt; !started.IsZero() && (o.first.IsZero() || started.Before(o.first)) {
		o.first = started
	}
	if result.Run.FinishedAt.After(o.last) {
		o.last = result.Run.FinishedAt
	}
	row := taskRow{
		Detail: result.Answer, Status: result.Status, Files: len(result.Changes), Tokens: result.Usage.Tokens, DurationMS: result.Run.DurationMS,
	}
	ending := outcome{Status: result.Status}
	if result.ID != nil {
		row.ID = *result.ID
	}
	if result.Error != nil {
		row.Detail = result.Error.Message
		if len(o.outcomes) < maxCauseRows {
			ending.Code = result.Error.Code
		}
	}
	row.Detail = strings.Clone(text.Clip(row.Detail, maxRowBytes))
	o.outcomes[ending]++
	rows := &o.Failed
	if result.Status == schemas.Completed {
		o.Completed++
		rows = &o.Done
	}
	if len(*rows) < maxTaskRows {
		*rows = append(*rows, row)
	}
	if usd := row.Tokens.CostUSD; usd != nil && *usd > 0 {
		o.Costliest = append(o.Costliest, row)
		slices.SortStableFunc(o.Costliest, func(a, b taskRow) int { return cmp.Compare(*b.Tokens.CostUSD, *a.Tokens.CostUSD) })
		o.Costliest = o.Costliest[:min(len(o.Costliest), maxCostliest)]
	}
}

// NotCompleted counts the tasks with any other status.
func (o *overview) NotCompleted() int { return o.Tasks - o.Completed }

// ElapsedMS runs from the first task's start to the last one's end.
func (o *overview) ElapsedMS() int64 { return max(0, o.last.Sub(o.first).Milliseconds()) }

// Outcomes lists how tasks ended, most common first.
func (o *overview) Outcomes() (rows []outcomeRow) {
	for ending, tasks := range o.outcomes {
		rows = append(rows, outcomeRow{ending, tasks})
	}
	slices.SortFunc(rows, func(a, b outcomeRow) int {
		return cmp.Or(b.Tasks-a.Tasks, cmp.Compare(a.Status, b.Status), cmp.Compare(a.Code, b.Code))
	})
	return rows
}
