package report

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"reflect"
	"slices"

	"github.com/errand/errand/schemas"
)

// The plot's area, in the units of its viewBox.
const plotLeft, plotWidth, plotTop, plotHeight = 60.0, 600.0, 20.0, 260.0

type variantView struct {
	schemas.EvalVariant
	// Differences are the flags that some other variant has otherwise.
	Differences             []string
	Percent, Range          string
	Cost, CostForEachSolved schemas.Tokens
	// Plotted is false without a price or a run. Y is the share's place, and Low and High its interval's.
	Plotted         bool
	X, Y, Low, High float64
}

type tick struct {
	At    float64
	Label string
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

func heightOf(share float64) float64 { return math.Round(plotTop + plotHeight*(1-share)) }

// Eval writes the report of an evaluation.
func Eval(w io.Writer, summary *schemas.EvalSummary) error {
	view := struct {
		*schemas.EvalSummary
		Rows           []variantView
		XTicks, YTicks []tick
	}{EvalSummary: summary}
	costOfRun := func(v schemas.EvalVariant) float64 { return *v.CostUSD / float64(v.Runs) }
	step := 0.0001 // It grows by 1, 2, 5, 10 until five of it cover every cost.
	for _, v := range summary.Variants {
		row := variantView{
			EvalVariant: v, Differences: differences(v, summary.Variants), Plotted: v.CostUSD != nil && v.Runs > 0,
			Percent: percent(v.Share), Range: percent(v.Interval[0]) + " to " + percent(v.Interval[1]),
			Cost: schemas.Tokens{CostUSD: v.CostUSD}, CostForEachSolved: schemas.Tokens{CostUSD: v.CostPerSolvedUSD},
			Y: heightOf(v.Share), Low: heightOf(v.Interval[0]), High: heightOf(v.Interval[1]),
		}
		for row.Plotted && 5*step < costOfRun(v) {
			step *= 2
			if fmt.Sprintf("%.0e", step)[0] == '4' {
				step *= 1.25
			}
		}
		view.Rows = append(view.Rows, row)
	}
	for i, row := range view.Rows {
		if row.Plotted {
			view.Rows[i].X = math.Round(plotLeft + plotWidth*costOfRun(row.EvalVariant)/(5*step))
		}
	}
	for i := range 6 {
		part := float64(i) / 5
		view.XTicks = append(view.XTicks, tick{plotLeft + plotWidth*part, fmt.Sprintf("$%.4g", step*float64(i))})
		view.YTicks = append(view.YTicks, tick{heightOf(part), percent(part)})
	}
	return render(w, "eval.html", view, unmasked)
}

func differences(v schemas.EvalVariant, all []schemas.EvalVariant) (flags []string) {
	for _, key := range slices.Sorted(maps.Keys(v.Flags)) {
		if slices.ContainsFunc(all, func(other schemas.EvalVariant) bool { return !reflect.DeepEqual(other.Flags[key], v.Flags[key]) }) {
			value, isText := v.Flags[key].(string)
			if !isText {
				encoded, _ := json.Marshal(v.Flags[key])
				value = string(encoded)
			}
			flags = append(flags, key+": "+value)
		}
	}
	return flags
}
