package batch

import (
	"fmt"
	"strings"
	"time"

	"github.com/errand/errand/schemas"
)

// Progress is how far this run has come. It leaves out the tasks that earlier runs completed.
type Progress struct {
	// Started is zero while the lines are being checked.
	Started             time.Time
	Total, Done, Failed int
	// CostUSD is nil if a price is unknown.
	CostUSD *float64
}

// Progress may be called at any time.
func (b *Batch) Progress() (progress Progress) {
	b.tally.update(func() { progress = b.tally.progress })
	return progress
}

func (l *tally) count(result *schemas.Result) Progress {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.summary.Usage.Add(result.Usage)
	l.progress.CostUSD = l.summary.Usage.CostUSD
	if l.progress.Done++; result.Error != nil {
		l.progress.Failed++
	}
	return l.progress
}

// Figures gives the failures, cost, rate and time left, as they stand at now.
func (p Progress) Figures(now time.Time) string {
	var figures []string
	if p.Failed > 0 {
		figures = append(figures, fmt.Sprintf("%d failed", p.Failed))
	}
	if p.CostUSD == nil {
		figures = append(figures, "cost unknown")
	} else {
		figures = append(figures, fmt.Sprintf("$%.4f", *p.CostUSD))
	}
	if elapsed := now.Sub(p.Started); p.Done > 0 && elapsed > 0 {
		rate, unit := float64(p.Done)/elapsed.Seconds(), "s"
		if rate < 1 {
			rate, unit = rate*60, "min"
		}
		left := elapsed / time.Duration(p.Done) * time.Duration(p.Total-p.Done)
		figures = append(figures, fmt.Sprintf("%.1f/%s", rate, unit), left.Round(time.Second).String()+" left")
	}
	return strings.Join(figures, ", ")
}

// Bar returns a progress bar that is narrower than a terminal of that many columns.
func (p Progress) Bar(now time.Time, columns int) string {
	const narrowest, widest = 10, 40
	text := fmt.Sprintf("%d/%d, %s", p.Done, p.Total, p.Figures(now))
	if p.Started.IsZero() {
		text = "checking the tasks"
	} else if width := min(columns-len(text)-len("[]  "), widest); width >= narrowest {
		filled := width * p.Done / max(p.Total, 1)
		text = "[" + strings.Repeat("#", filled) + strings.Repeat("-", width-filled) + "] " + text
	}
	return text[:max(0, min(len(text), columns-1))]
}
