package catalog

import (
	"slices"
	"time"
)

// Price is a set of rates and the conditions under which they apply.
type Price struct {
	// From is the first day, as YYYY-MM-DD.
	From string `json:"from,omitempty"`
	// Hours, if set, are the only times of the week.
	Hours []Hours `json:"hours,omitempty"`
	// Above is the size of a prompt, in tokens, that must be exceeded.
	Above int `json:"above,omitempty"`

	// The rates are in US dollars for a million tokens, and nil if unknown.
	Input      *float64 `json:"input,omitempty"`
	Output     *float64 `json:"output,omitempty"`
	CacheRead  *float64 `json:"cache_read,omitempty"`
	CacheWrite *float64 `json:"cache_write,omitempty"`
}

// Hours is a part of a day in UTC. It runs past midnight unless Start is before End.
type Hours struct {
	// Start and End are written HH:MM.
	Start string `json:"start"`
	End   string `json:"end"`
	// Weekdays count from 1 for Monday. None means every day.
	Weekdays []int `json:"weekdays,omitempty"`
}

func (h Hours) include(now time.Time) bool {
	if weekday := (int(now.Weekday())+6)%7 + 1; len(h.Weekdays) > 0 && !slices.Contains(h.Weekdays, weekday) {
		return false
	}
	clock := now.Format("15:04")
	if h.Start < h.End {
		return h.Start <= clock && clock < h.End
	}
	return h.Start <= clock || clock < h.End
}

func (p *Price) appliesAt(now time.Time) bool {
	now = now.UTC()
	return p.From <= now.Format(time.DateOnly) &&
		(len(p.Hours) == 0 || slices.ContainsFunc(p.Hours, func(hours Hours) bool { return hours.include(now) }))
}

// PriceAt returns the price of a request with a prompt of that many tokens. Its rates are nil if it is unknown.
func (e *Entry) PriceAt(now time.Time, promptTokens int) Price {
	for _, price := range slices.Backward(e.Prices) {
		if price.appliesAt(now) && (price.Above == 0 || promptTokens > price.Above) {
			return price
		}
	}
	return Price{}
}

// PriceRisesAbove returns the size of the largest prompt that gets the lowest rates, or 0 if every prompt does.
func (e *Entry) PriceRisesAbove(now time.Time) (tokens int) {
	for _, price := range slices.Backward(e.Prices) {
		if price.appliesAt(now) {
			if price.Above == 0 {
				break
			}
			tokens = price.Above
		}
	}
	return tokens
}
