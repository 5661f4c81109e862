package eval

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/schemas"
)

// Summary returns how the evaluation stands, as if stop had ended it. It may be called at any time.
func (e *Evaluation) Summary(stop error) *schemas.EvalSummary {
	e.mu.Lock()
	defer e.mu.Unlock()
	s := &schemas.EvalSummary{
		SchemaVersion: 1, Tasks: len(e.tasks), Usage: e.usage, Warnings: append([]string{}, e.warnings...),
		Variants: []schemas.EvalVariant{}, Comparisons: []schemas.EvalComparison{},
	}
	s.Usage.ByModel = maps.Clone(s.Usage.ByModel)
	for id := range e.due {
		if _, done := e.scores[id]; !done {
			s.NotRun++
		}
	}
	if stop == nil && s.NotRun > 0 {
		stop = schemas.Fail(schemas.Incomplete, "tasks_failed", "%d of %d runs ended without a grade", s.NotRun, len(e.due)).
			Fix("their results in %s say why; the same command makes only those again", e.options.Dir)
	}
	s.Ending = schemas.EndingOf(stop)
	byVariant := map[string][]score{}
	for _, id := range slices.Sorted(maps.Keys(e.scores)) {
		byVariant[e.scores[id].ID] = append(byVariant[e.scores[id].ID], e.scores[id])
	}
	for i, v := range e.variants {
		s.Variants = append(s.Variants, measure(v, byVariant[v.ID]))
		for _, earlier := range e.variants[:i] {
			s.Comparisons = append(s.Comparisons, e.compare(earlier, v, sharesOf(byVariant[earlier.ID]), sharesOf(byVariant[v.ID])))
		}
	}
	return s
}

// sharesOf returns for each task the share of its runs that were solved.
func sharesOf(scores []score) map[string]float64 {
	shares, runs := map[string]float64{}, map[string]float64{}
	for _, got := range scores {
		if runs[got.Task]++; got.Solved {
			shares[got.Task]++
		}
	}
	for task, count := range runs {
		shares[task] /= count
	}
	return shares
}

func measure(v variant, scores []score) schemas.EvalVariant {
	shares := sharesOf(scores)
	m := schemas.EvalVariant{ID: v.ID, Model: v.Model, Flags: v.Flags, Runs: len(scores), Tasks: len(shares), Interval: [2]float64{0, 1}}
	total, times := schemas.Tokens{CostUSD: new(0.0)}, []int64{}
	for _, got := range scores {
		total, times = total.Plus(schemas.Tokens{CostUSD: got.cost}), append(times, got.WorkMS)
		if got.Solved {
			m.Solved++
		} else if got.completed {
			m.WronglyCompleted++
		}
	}
	m.CostUSD = total.CostUSD
	if m.CostUSD != nil && m.Solved > 0 {
		m.CostPerSolvedUSD = new(*m.CostUSD / float64(m.Solved))
	}
	if m.Runs == 0 {
		return m
	}
	for _, share := range slices.Sorted(maps.Values(shares)) {
		m.Share += share
	}
	m.Share /= float64(m.Tasks)
	slices.Sort(times)
	m.Interval, m.MedianMS = wilson(m.Share, m.Tasks), (times[(m.Runs-1)/2]+times[m.Runs/2])/2
	return m
}

// wilson returns the 95% interval of a share. Runs of one task tend to end alike, so n counts tasks and not runs.
func wilson(share float64, n int) [2]float64 {
	const z = 1.959964
	weight := z * z / float64(n)
	middle, half := (share+weight/2)/(1+weight), math.Sqrt(weight*share*(1-share)+weight*weight/4)/(1+weight)
	return [2]float64{max(0, min(share, middle-half)), min(1, max(share, middle+half))}
}

// signTest returns how likely a fair coin is to fall at least this unevenly, either way.
func signTest(wins, losses int) float64 {
	n, tail := wins+losses, 0.0
	logFactorial := func(k int) float64 {
		value, _ := math.Lgamma(float64(k + 1))
		return value
	}
	for k := range min(wins, losses) + 1 {
		tail += math.Exp(logFactorial(n) - logFactorial(k) - logFactorial(n-k) - float64(n)*math.Ln2)
	}
	return min(1, 2*tail)
}

func (e *Evaluation) compare(a, b variant, ofA, ofB map[string]float64) schemas.EvalComparison {
	c := schemas.EvalComparison{A: a.ID, B: b.ID}
	for task, share := range ofA {
		if other, both := ofB[task]; both && share > other {
			c.AWins++
		} else if both && share < other {
			c.BWins++
		}
	}
	c.P = signTest(c.AWins, c.BWins)
	c.Distinct = c.P < 0.05
	first, second, wins, losses := e.nameOf(a), e.nameOf(b), c.AWins, c.BWins
	if losses > wins {
		first, second, wins, losses = second, first, losses, wins
	}
	finding := first + " and " + second + " cannot be told apart"
	if c.Distinct {
		finding = first + " solves more than " + second
	}
	c.Summary = fmt.Sprintf("%s: the first did better on %s and worse on %d (p = %.2g)", finding, text.Count(wins, "task"), losses, c.P)
	return c
}

func (e *Evaluation) nameOf(v variant) string {
	if slices.ContainsFunc(e.variants, func(other variant) bool { return other.Model == v.Model && other.ID != v.ID }) {
		return fmt.Sprintf("%s (%.6s)", v.Model, v.ID)
	}
	return v.Model
}
